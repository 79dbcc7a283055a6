"""What the history database does when a rebuild or a restore shares it."""

import msgspec
import pytest
import sqlalchemy as sql

from stream_rating import Rater
from stream_rating.worker.history import soundness, store, tables
from stream_rating.worker.history.reader import PoolHistory
from tests.support.feeds import match

SOURCE = soundness.Source("changes", "changes", 1, "ours")


@pytest.fixture
def engine(tmp_path):
    soundness.prepare(engine := tables.connect(f"sqlite:///{tmp_path}/db"), SOURCE)
    yield engine
    engine.dispose()


def keep(engine, events, skip=0, **settings):
    store.store(engine, SOURCE, {}, msgspec.to_builtins(Rater(**settings).rate_many(events).outcomes[skip:]))


def test_a_replayed_erasure_leaves_what_the_live_epoch_has_had_since_and_a_new_one_reaches_it(engine):
    events = [match(1), {"type": "drop", "id": "d"}, match(2, winner="old"), match(3)]
    keep(engine, events)
    keep(
        engine,
        [
            *events,
            {"type": "merge", "id": 1, "player": "old", "into": "new", "rename": True},
            {"type": "forget", "player": "new"},
        ],
        epoch=2,
    )
    with engine.connect() as database:
        assert [each["player"] for each in PoolHistory(database, "default", 1).match("m2")["changes"]] == ["q2"]


def test_two_apps_that_write_the_same_records_store_each_once(engine):
    events = [match(0), {"type": "drop", "id": "c"}, match(1), {"type": "drop", "id": "d"}, *map(match, range(2, 6))]
    keep(engine, events[:6])
    keep(engine, events)
    with engine.connect() as database:
        assert database.scalars(sql.select(tables.events.c.id).order_by("seq")).all() == [
            "c",
            "d",
            "m2",
            "m3",
            "m4",
            "m5",
        ]


def test_history_goes_on_across_a_restore_without_what_the_old_app_wrote_after_the_backup(engine):
    keep(engine, [match(1, winner="ann"), match(2, winner="ann")])
    records = msgspec.to_builtins(Rater(epoch=2).rate_many([match(n, winner="ann") for n in (1, 7, 3)]).outcomes[1:])
    records[0] |= {"type": "snapshot", "id": None, "continues": 1, "changes": []}
    store.store(engine, SOURCE, {}, records)
    with engine.connect() as database:
        found = PoolHistory(database, "default", 2).changes_of("ann", 10, 0, None)["changes"]
    assert [each["id"] for each in found] == ["m3", "m1"]


def test_a_final_board_has_those_whose_matches_were_rated_offline(engine):
    keep(engine, [match(1), match(2), {"type": "season", "id": "s", "carry": 0.5}], skip=1)
    with engine.connect() as database:
        board = PoolHistory(database, "default", 1).final_board("s", 100, 0, True, "")["players"]
    assert {each["player"]: round(each["rating"]) for each in board} == {"p1": 1538, "p2": 1538, "q1": 1462, "q2": 1462}


def test_paging_loses_no_line_of_a_record_that_has_two_merged_accounts(engine):
    events = [match(1, winner="ann", loser="alt"), match(2, winner="ann")]
    keep(engine, [*events, {"type": "merge", "id": 1, "player": "alt", "into": "ann"}])
    found = []
    page = {"next": 99}
    with engine.connect() as database:
        while page["next"]:
            page = PoolHistory(database, "default", 1).changes_of("ann", 1, 0, page["next"])
            found += [(each["seq"], each["player"]) for each in page["changes"]]
    assert found == [(3, "ann"), (2, "ann"), (1, "ann"), (1, "alt")]


def test_a_refund_lists_only_the_players_own_matches(engine):
    events = [match(1, winner="cheat", loser="ann"), match(2, winner="cheat", loser="bob")]
    keep(engine, [*events, {"type": "refund", "id": 1, "player": "cheat"}])
    with engine.connect() as database:
        assert PoolHistory(database, "default", 1).changes_of("bob", 1, 0, None)["changes"][0]["matches"] == ["m2"]
