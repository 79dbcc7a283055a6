"""The last stage: outcomes and refusals as JSON.

orjson writes what is sent at once: replies, listings and generated events. msgspec writes the records that wait for a commit.
It is several times as fast there, since outcomes are typed structs, and since each result of orjson's holds on to kilobytes.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import orjson

from stream_rating.contract.errors import UNREAD, Refused
from stream_rating.contract.events import MAX_RECORD_BYTES

_encoder = msgspec.json.Encoder()
encode_outcome, encode_outcomes, encode_record = _encoder.encode, _encoder.encode_lines, _encoder.encode
_CUT_TO_BYTES = 64 * 1024
_MAX_REFUSAL_BYTES = 3 * MAX_RECORD_BYTES


def to_json(value: Any) -> bytes:
    """Users' own JSON, such as `meta`, must come as a `msgspec.Raw`, since orjson refuses integers over 64 bits."""
    return orjson.dumps(value, _for_orjson, orjson.OPT_UTC_Z)


def _for_orjson(value: Any) -> Any:
    return orjson.Fragment(bytes(value)) if isinstance(value, msgspec.Raw) else msgspec.structs.asdict(value)


def to_json_lines(values: Iterable[Any]) -> bytes:
    lines = bytearray()
    for value in values:
        lines += to_json(value) + b"\n"
    return bytes(lines)


def encode_refusal(refusal: Refused, source: Mapping[str, object], value: bytes | None, room: int = 2**20) -> bytes:
    """Bytes that are not UTF-8 are written as `\\xff`. A record past the size limit is cut, and marked `truncated`."""
    fields = {"v": 1, "reason": refusal.reason, "message": refusal.message, "source": source}
    if value is None:
        return encode_record(fields | {"record": None})
    if len(value) <= MAX_RECORD_BYTES:
        is_foreign = refusal.reason in UNREAD or (value[:1] == b"\0" and "topic" in source)  # perhaps framed
        if is_foreign and value.decode(errors="ignore").encode() != value:
            fields["record_base64"] = value  # since escapes cannot be told from a backslash that was sent
        whole = encode_record(fields | {"record": value.decode(errors="backslashreplace")})
        if len(whole) <= min(room, _MAX_REFUSAL_BYTES):  # escapes can make it six times as long
            return whole
    fields.pop("record_base64", None)
    kept = value[: min(_CUT_TO_BYTES, room // 12)]
    return encode_record(fields | {"record": kept.decode(errors="backslashreplace"), "truncated": True})
