"""Outcomes and refusals as bytes."""

from collections.abc import Mapping

import msgspec

from stream_rating.contract.errors import Refused
from stream_rating.contract.events import MAX_RECORD_BYTES
from stream_rating.contract.outcomes import Outcome

_encoder = msgspec.json.Encoder()
encode = _encoder.encode
encode_lines = _encoder.encode_lines
decode = msgspec.json.Decoder(Outcome).decode
_CUT_TO_BYTES = 64 * 1024
_MAX_REFUSAL_BYTES = 3 * MAX_RECORD_BYTES


def encode_refusal(refusal: Refused, source: Mapping[str, object], value: bytes | None, room: int = 2**20) -> bytes:
    """Bytes that are not UTF-8 are written as `\\xff`. A record past the size limit is cut, and marked `truncated`."""
    fields = {"v": 1, "reason": refusal.reason, "message": refusal.message, "source": source}
    if value is None:
        return encode(fields | {"record": None})
    if len(value) <= MAX_RECORD_BYTES:
        whole = encode(fields | {"record": value.decode(errors="backslashreplace")})
        if len(whole) <= min(room, _MAX_REFUSAL_BYTES):  # escapes can make it six times as long
            return whole
    kept = value[: min(_CUT_TO_BYTES, room // 12)]
    return encode(fields | {"record": kept.decode(errors="backslashreplace"), "truncated": True})
