import base64
import json

import pytest

from stream_rating.formats.transform import Transform, relay
from stream_rating.worker.log import Fetched
from tests.support import as_bytes

GAME = {"winner": "ann", "loser": "bob"}
TIME = "2026-01-01T00:00:00Z"
CLOUD = {"specversion": "1.0", "type": "game.ended", "id": "e1", "time": TIME}
NAMED = GAME | {"id": "e1", "time": TIME}
FIELDS = [
    {"field": "time", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
    {"field": "weight", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "1"}},
]
ROW = {"type": "struct", "fields": FIELDS}
TYPED = GAME | {"time": 1767225600 * 10**6, "weight": "BQ=="}


def read(envelope, value, key=None, headers=(), function=None):
    record = Fetched("t", 0, 0, 0, as_bytes(key), as_bytes(value), headers)
    copies, step = relay([record], lambda _: Transform(function, envelope))
    assert step.taken == 1
    return [json.loads(copies[at].value) for at, _ in step.forwards], [each.reason for _, each in step.refusals]


@pytest.mark.parametrize(
    ("envelope", "value", "more", "events"),
    [
        ("cloudevents", CLOUD | {"data": GAME}, {}, [NAMED]),
        ("cloudevents", CLOUD | {"data_base64": base64.b64encode(as_bytes(GAME)).decode()}, {}, [NAMED]),
        ("cloudevents", GAME, {"headers": [(f"ce_{name}", text.encode()) for name, text in CLOUD.items()]}, [NAMED]),
        ("cloudevents", CLOUD | {"data": GAME | {"id": "own"}}, {}, [NAMED | {"id": "own"}]),
        ("cloudevents", CLOUD | {"data": GAME}, {"function": lambda _: [GAME] * 2}, [NAMED, NAMED | {"id": "e1-1"}]),
        ("cloudevents", CLOUD, {}, []),
        ("connect", {"schema": ROW, "payload": TYPED}, {}, [GAME | {"time": TIME, "weight": 0.5}]),
        ("connect", {"schema": None, "payload": None}, {}, []),
        ("connect", GAME | {"__deleted": "true"}, {}, []),
        ("connect", {"op": "d", "before": GAME, "after": None}, {}, []),
        ("debezium", {"op": "r", "after": json.dumps(GAME)}, {"key": {"a": 1, "b": "x"}}, [GAME | {"id": "1/x"}]),
        ("debezium", GAME | {"__op": "d"}, {}, []),
        ("debezium", {"op": "t", "source": {}}, {}, []),
        ("debezium", None, {}, []),
    ],
)  # fmt: skip
def test_an_envelope_gives_its_event(envelope, value, more, events):
    assert read(envelope, value, **more) == (events, [])


@pytest.mark.parametrize(
    ("envelope", "value", "reason"),
    [
        ("cloudevents", GAME, "invalid-record"),
        ("cloudevents", CLOUD | {"data_base64": "?"}, "invalid-record"),
        ("cloudevents", CLOUD | {"data": {"type": "void"}}, "missing-field"),  # the envelope's id names no match
        ("debezium", {"op": "u", "after": GAME}, "invalid-record"),
        ("debezium", b"[" * 100_000, "invalid-record"),
        ("connect", {"schema": ROW, "payload": [1]}, "invalid-record"),
    ],
    ids=range(6),
)
def test_a_bad_envelope_is_refused(envelope, value, reason):
    assert read(envelope, value) == ([], [reason])


def test_a_parameter_with_a_default_is_left_alone():
    assert read(None, GAME, "k", function=lambda data, key="mine": [GAME | {"id": key}])[0] == [GAME | {"id": "mine"}]
