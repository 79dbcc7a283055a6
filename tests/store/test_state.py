"""Properties of the ledger and of the stored rows, under every model."""

import itertools
import shutil
import sqlite3

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_rating import Rater, RatingError
from stream_rating.contract.settings import Models
from stream_rating.pipeline.core import Sent
from stream_rating.pipeline.encode import encode_outcomes
from stream_rating.pool.board import Board
from stream_rating.store import save
from stream_rating.store.restore import Restore
from stream_rating.store.schema import CHANGELOGS
from stream_rating.store.shard import Shard
from tests.support.feeds import match, mixed
from tests.support.models import EVERY_MODEL

SMALL_WINDOWS = {"id_window": 70, "void_reach": 20}


@pytest.fixture(autouse=True)
def little_slack(monkeypatch):
    """So that small states have their segments retired too."""
    monkeypatch.setattr(save, "SLACK", 10)


def drive(models, values, cuts, compact):
    """Rates in batches, restoring from the rows alone after each."""
    shard, outcomes, logs = Shard.empty(models), [], {table: [] for table in CHANGELOGS}
    for start, end in itertools.pairwise([0, *sorted(cuts), len(values)]):
        lines = list(map(Sent, values[start:end]))
        while lines or shard.job:
            shard.is_exact = True
            step = shard.run(lines, outcomes.extend)
            lines, restore = lines[step.taken :], Restore()
            for rows in shard.changed_rows():
                for table, changed in zip(CHANGELOGS, rows, strict=True):
                    logs[table] += changed
            for table, log in logs.items():
                for piece in [[row for row in dict(log).items() if row[1]]] if compact else [log[:50], log[50:]]:
                    restore.load(table, piece)
            shard = restore.finish()
    pools = shard.registry.pools.values()
    return outcomes, [
        (board := Board.of(shard.registry, pool, with_hidden=True)).standings(board.order) for pool in pools
    ]


@pytest.mark.parametrize("model", EVERY_MODEL, ids=str)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), cuts=st.lists(st.integers(0, 500), min_size=1, max_size=5), compact=st.booleans())
def test_the_ledger_adds_up_and_batching_changes_no_byte(model, seed, cuts, compact):
    models = Models(**model, **SMALL_WINDOWS)
    values = [value for _, value in itertools.islice(mixed(seed, ["a", "b"], players=14, moderated=True), 500)]
    (outcomes, boards), again = (drive(models, values, each, compact) for each in ([], cuts))
    assert (encode_outcomes(again[0]), again[1]) == (encode_outcomes(outcomes), boards)
    latest, seq = {}, {"a": 0, "b": 0}
    for outcome in outcomes:
        seq[outcome.pool] += 1
        assert outcome.seq == seq[outcome.pool]
        latest.pop((outcome.pool, outcome.player), None)
        for change in outcome.changes:
            assert change.before == latest.get((outcome.pool, change.player), 1500)
            assert change.before + change.drift + change.delta == pytest.approx(change.after, abs=1e-6)
            latest[outcome.pool, change.player] = change.after
        if model.get("restriction") == "zero-sum" and outcome.type in ("match", "void"):
            assert sum(change.after - change.before for change in outcome.changes) == pytest.approx(0, abs=1e-6)
    assert len(outcomes) > 100


def test_the_window_holds_exactly_its_last_ids():
    rater = Rater(id_window=100)
    rater.rate_many(map(match, range(1000)))
    assert rater.rate_many(map(match, range(900, 1000))).duplicates == 100
    assert rater.rate(match(899))


@pytest.mark.long
def test_by_default_a_million_ids_outlive_a_restart(tmp_path):
    rater = Rater()
    for start in range(0, 1_000_000, 10_000):
        rater.rate_many({"id": n, "winner": "a", "loser": "b", "draw": True} for n in range(start, start + 10_000))
    rater.save(tmp_path / "state")
    assert Rater.load(tmp_path / "state").rate(id=0, winner="a", loser="b", draw=True) is None


@pytest.fixture
def saved(tmp_path):
    rater = Rater()
    rater.rate_many(map(match, range(200)))
    rater.save(tmp_path / "state")
    return tmp_path / "state"


def test_the_loss_of_any_row_is_noticed(saved, tmp_path):
    with sqlite3.connect(saved) as database:
        rows = [(table, key) for table in CHANGELOGS for (key,) in database.execute(f"SELECT key FROM {table}")]
    assert len(rows) >= 10
    for table, key in rows:
        with sqlite3.connect(copy := shutil.copy(saved, tmp_path / "copy")) as database:
            database.execute(f"DELETE FROM {table} WHERE key = ?", [key])
        with pytest.raises(RatingError, match="is damaged"):
            Rater.load(copy)


def test_a_later_format_is_named(saved):
    with sqlite3.connect(saved) as database:
        database.execute("UPDATE theta SET value = ? WHERE key = ?", [b'{"format":4}', b"C"])
    with pytest.raises(RatingError, match="format 4"):
        Rater.load(saved)


@pytest.mark.parametrize("change", [{"restriction": "zero-sum"}, {"preset": "static"}, {"initial": 0}, {"epoch": 2}])
def test_settings_that_the_state_cannot_honour_are_refused(saved, change):
    with pytest.raises(RatingError, match=f"stored with {next(iter(change))}"):
        Rater.load(saved, **change)


def test_a_pool_named_by_a_number_and_numpy_settings_survive_a_save(tmp_path):
    rater = Rater(initial=np.float64(1000), provisional_games=np.int64(1), pools={7: {"rule": "elo"}})
    assert rater.rate(match(1, pool=7)).changes[0].after == 1016
    rater.save(tmp_path / "state")
    assert Rater.load(tmp_path / "state").rate(match(2, pool=7)) == rater.rate(match(2, pool=7))
