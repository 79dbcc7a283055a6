"""How a record travels through the routed topic: with a header that says where it first arrived."""

import msgspec

from stream_rating.formats.envelopes import TRACE_HEADERS
from stream_rating.pipeline.encode import encode_record
from stream_rating.store.schema import Forwarded
from stream_rating.worker.log import RECEIPT, Fetched, Headers, Message

_ORIGIN = "stream-rating-origin"
_TRACE_BYTES = 512  # of one header, as W3C asks us to carry
_read_origin = msgspec.json.Decoder(tuple[str, int, int, int]).decode


def as_forwarded(record: Fetched | Forwarded, pool: str) -> Message:
    origin = encode_record((record.topic, record.partition, record.offset, record.timestamp))
    headers = record.headers
    passed_on = [*trace_of(headers), *(each for each in headers if each[0] == RECEIPT)] if headers else []
    return pool.encode(), record.value, [(_ORIGIN, origin), *passed_on]


def trace_of(headers: Headers) -> Headers:
    """The headers of W3C's trace context."""
    found = {name: value for name, value in headers if name in TRACE_HEADERS and len(value or b"") <= _TRACE_BYTES}
    return list(found.items())


def as_it_arrived(record: Fetched) -> Fetched:
    """Undoes the forwarding of a record, and notes its offset in the routed topic."""
    headers = dict(record.headers)
    try:
        origin = _read_origin(headers.pop(_ORIGIN, None) or b"")
    except (msgspec.DecodeError, ValueError):  # someone else wrote to our topic
        origin = record.topic, record.partition, record.offset, record.timestamp
    return Fetched(*origin, record.key, record.value, tuple(headers.items()), record.offset)
