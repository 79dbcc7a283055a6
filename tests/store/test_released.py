"""Files that earlier releases wrote open whole, and go on. They were written once, and every later release must read them."""

import json
import math

import msgspec
import pytest

from stream_rating import Rater
from stream_rating.store.restore import Restore
from tests.support import ROOT, cli, jsonl
from tests.support.feeds import match
from tests.support.models import ratings
from tests.support.stored import EXPECTED, TOPICS, as_released, copy_of


def boards_of(rater):
    return {pool: as_released(json.loads(msgspec.json.encode(rater.leaderboard(pool)))) for pool in rater.pools}


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_file_of_each_format_goes_on_much_as_it_would_have(name):
    """Each change starts from the stored rating. The rule has changed since, so it ends only near where it would have."""
    folder = ROOT / "tests" / "stored"
    rater = Rater.load(folder / f"{name}.state")
    expected = json.loads((folder / f"{name}.json").read_text())
    assert {pool: ratings(rater, pool) for pool in rater.pools} == expected["ratings"]
    assert rater.rate(expected["repeat"]) is None
    for event, afters in expected["next"]:
        stored = {(pool, player): rating for pool in rater.pools for player, rating in ratings(rater, pool).items()}
        outcome = rater.rate(event)
        assert all(each.before == stored.get((outcome.pool, each.player), 1500) for each in outcome.changes)
        assert [change.after for change in outcome.changes] == pytest.approx(afters, abs=10)


@pytest.mark.parametrize("name", ["file", "backup"])
def test_every_standing_outlasts_the_migration(name, tmp_path):
    state = copy_of(f"{name}.state", tmp_path)
    assert boards_of(Rater.load(state)) == EXPECTED[name]
    Rater.load(state).save(tmp_path / "migrated")
    assert boards_of(Rater.load(tmp_path / "migrated")) == EXPECTED[name]


def test_no_event_that_an_earlier_release_rated_counts_again(tmp_path):
    state = copy_of("backup.state", tmp_path)
    matches = [value for *_, value in TOPICS["stored.matches"]["records"] if b'"type"' not in value]
    rater = Rater.load(state)
    rated = [event for event in map(json.loads, matches) if rater._shard.registry.has_rated(event["pool"], event["id"])]
    assert len(rated) > 150
    assert cli("rate", "-", "--state", state, "--events", "-", stdin=jsonl(rated), status=None).stdout == b""
    assert boards_of(Rater.load(state)) == EXPECTED["backup"]


def test_a_state_with_ratings_that_are_not_finite_is_mended(tmp_path, caplog):
    rater = Rater.load(copy_of("nan.state", tmp_path))
    assert "lad" in caplog.text
    for pool in ("lad", "other"):
        assert rater.rate(match(9, pool, winner="u22", loser="p1")).changes[0].delta > 0
        assert all(map(math.isfinite, ratings(rater, pool).values()))


def test_a_migration_may_stop_after_any_row():
    """Until its cursor is committed the old rows count, and whatever it wrote is written again or deleted."""

    def opened(logs):
        restore = Restore()
        for changelog, rows in logs.items():
            restore.load(changelog, rows)
        rater = Rater()
        rater._shard = restore.finish()
        return rater

    old = {
        changelog: [
            (key, value) for at, *_, key, value in TOPICS[f"stored-{changelog}-changelog"]["records"] if at == 0
        ]
        for changelog in ("theta", "phi")
    }
    expected = boards_of(opened(old))
    logs = {changelog: list(rows) for changelog, rows in old.items()}
    parts = list(opened(old)._shard.changed_rows())
    assert len(parts) > 5
    for rows in parts:
        logs["theta"] += rows.theta
        logs["phi"] += rows.phi
        assert boards_of(opened(logs)) == expected
    live = {key for rows in logs.values() for key, value in dict(rows).items() if value}
    assert {key for key in live if not key.startswith(b"/3/")} <= {b"B", b"C", b"settings"}
