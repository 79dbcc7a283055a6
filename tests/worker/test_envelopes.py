import base64
import json

import pytest

from stream_rating import Rater
from stream_rating.contract.events import FOREIGN
from stream_rating.formats.transform import Transform, relay
from stream_rating.worker.log import Fetched
from tests.support import as_bytes
from tests.support.stored import TOPICS, copy_of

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


def in_its_types_pool(data, attributes):
    return [json.loads(data) | {"pool": attributes["type"]}]


def decimal_key(number):
    column = {
        "field": "id",
        "type": "bytes",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "0"},
    }
    return {
        "schema": {"type": "struct", "fields": [column]},
        "payload": {"id": base64.b64encode(number.to_bytes(8)).decode()},
    }


def relayed(transform, value, key=None, headers=()):
    copies, step = relay([Fetched("t", 0, 0, 0, as_bytes(key), as_bytes(value), headers)], transform.events_of)
    assert step.taken == 1
    return [copies[at].value for at, _ in step.forwards], [each.reason for _, each in step.refusals]


def read(envelope, value, key=None, headers=(), function=None, **settings):
    values, reasons = relayed(Transform(function, envelope, **settings), value, key, headers)
    return [{name: own for name, own in json.loads(each).items() if name != FOREIGN} for each in values], reasons


def rated(transform, records, rater=None):
    """Each record is a value and a key. They are rated in one batch."""
    values = [each for record in records for each in relayed(transform, *record)[0]]
    return (rater or Rater()).rate_many(list(map(json.loads, values)))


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
        ("cloudevents", CLOUD | {"data": GAME, "source": "/eu"}, {}, [NAMED | {"id": "/eu#e1"}]),
        ("cloudevents", CLOUD | {"data": GAME}, {"types": ["game.e*"]}, [NAMED]),
        ("cloudevents", CLOUD | {"data": GAME}, {"types": ["game.started"]}, []),
        ("cloudevents", CLOUD | {"data": GAME}, {"function": in_its_types_pool}, [NAMED | {"pool": "game.ended"}]),
        ("debezium", GAME | {"time": 1767225600 * 10**6}, {}, [GAME | {"time": TIME}]),
        ("debezium", GAME | {"time": {"$date": {"$numberLong": "1767225600000"}}}, {}, [GAME | {"time": TIME}]),
        ("debezium", {"teams": '[["a"],["b"]]', "ranks": "[1,2]"}, {}, [{"teams": [["a"], ["b"]], "ranks": [1, 2]}]),
        ("debezium", GAME, {"key": decimal_key(2**60 + 1)}, [GAME | {"id": str(2**60 + 1)}]),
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
        ("debezium", GAME | {"time": 20454}, "invalid-time"),
        ("debezium", {"teams": "__debezium_unavailable_value", "ranks": [1, 2]}, "invalid-record"),
    ],
    ids=range(8),
)
def test_a_bad_envelope_is_refused(envelope, value, reason):
    assert read(envelope, value) == ([], [reason])


def test_a_parameter_with_a_default_is_left_alone():
    assert read(None, GAME, "k", function=lambda data, key="mine": [GAME | {"id": key}])[0] == [GAME | {"id": "mine"}]


def test_a_row_counts_once_and_a_changed_result_amends_it():
    lost = {"winner": "bob", "loser": "ann"}
    rows = [GAME, GAME | {"meta": "seen"}, lost, lost, GAME]
    result = rated(Transform(None, "debezium"), [(row, {"match_id": 7}) for row in rows], rater := Rater(rule="elo"))
    assert [(each.type, each.id) for each in result.outcomes] == [("match", "7"), ("amend", "7"), ("amend", "7")]
    assert (rater.player("ann").rating, rater.player("ann").games) == (pytest.approx(1516), 1)


def test_changes_that_a_connector_sends_again_change_nothing():
    results = [GAME, {"winner": "bob", "loser": "ann"}, GAME | {"draw": True}]
    changes = [({"op": "u", "after": row, "source": {"ts_ms": at}}, {"id": 7}) for at, row in enumerate(results, 1)]
    assert len(rated(Transform(None, "debezium"), changes * 2).outcomes) == 3


def by_mode(data):
    row = json.loads(data)
    return [GAME | {"pool": row["mode"]}] if row["winner"] else []


@pytest.mark.parametrize(
    ("function", "before", "after"),
    [
        (None, GAME | {"pool": None}, GAME | {"pool": "b"}),
        (None, {"pool": "lobby"}, GAME | {"pool": "b"}),
        (by_mode, GAME | {"mode": "a"}, GAME | {"mode": "b"}),
    ],
)
def test_a_row_that_moves_to_another_pool_counts_only_there(function, before, after):
    changes = [{"op": "c", "after": before}, {"op": "u", "before": before, "after": after}]
    result = rated(Transform(function, "debezium"), [(each, {"id": 7}) for each in changes], rater := Rater())
    assert ([pool for pool in rater.pools if rater.player("ann", pool=pool).games], result.refusals) == (["b"], [])


def test_a_delete_that_the_transform_passes_over_still_voids():
    changes = [{"op": "c", "after": GAME | {"mode": None}}, {"op": "d", "before": {"winner": ""}}, None]
    result = rated(Transform(by_mode, "debezium", voids_deletes=True), [(each, {"id": 7}) for each in changes])
    assert [each.type for each in result.outcomes] == ["match", "void"]


def test_an_operators_amendment_stands_until_the_rows_result_changes():
    transform, rater = Transform(None, "debezium"), Rater()
    rated(transform, [({"op": "c", "after": GAME}, {"id": 7})], rater)
    rater.rate_many([{"type": "amend", "id": "7", "winner": "bob", "loser": "ann"}])
    rows = [{"op": op, "after": GAME} for op in "cru"] + [{"op": "u", "after": GAME | {"draw": True}}] * 2
    assert [each.ranks for each in rated(transform, [(row, {"id": 7}) for row in rows], rater).outcomes] == [[1, 1]]


@pytest.mark.parametrize("voids", [False, True])
@pytest.mark.parametrize(
    "deletion", [[{"op": "d", "before": GAME, "after": None}, None], [None], [GAME | {"__deleted": "true"}]]
)
def test_a_delete_voids_only_if_a_setting_says_so(deletion, voids):
    result = rated(Transform(None, "debezium", voids_deletes=voids), [(row, {"id": 7}) for row in (GAME, *deletion)])
    assert ([each.type for each in result.outcomes], result.refusals) == (["match", "void"][: 1 + voids], [])


def test_an_update_of_an_old_row_that_the_pool_has_forgotten_is_refused():
    rows = [({"op": "c", "after": GAME | {"time": f"2026-01-{day:02}"}}, {"id": day}) for day in range(1, 9)]
    result = rated(
        Transform(None, "debezium"), [*rows, (rows[0][0] | {"op": "u"}, {"id": 1})], rater := Rater(id_window=4)
    )
    assert (len(result.refusals), rater.player("ann").games) == (1, 8)


def test_cloud_events_of_two_sources_both_count_and_one_from_before_the_upgrade_does_not_again(tmp_path):
    records = [(CLOUD | {"data": GAME, "source": source},) for source in ("/eu", "/us", "/eu")]
    assert len(rated(Transform(None, "cloudevents"), records).outcomes) == 2
    sent = next(json.loads(value) for *_, value in TOPICS["stored.matches"]["records"] if b'"e15"' in value)
    envelope = CLOUD | {"id": sent.pop("id"), "source": "/eu", "data": sent}
    upgraded = Rater.load(copy_of("backup.state", tmp_path))
    result = rated(Transform(None, "cloudevents"), [(envelope,), (envelope | {"id": "new"},)], upgraded)
    assert [each.id for each in result.outcomes] == ["/eu#new"]
