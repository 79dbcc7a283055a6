"""An app that an earlier release left in Kafka and in its history database opens whole, and goes on."""

import json

import pytest

from tests.support import cli, until
from tests.support.cluster import App
from tests.support.documented import run_documented
from tests.support.feeds import match
from tests.support.stored import EXPECTED, TOPICS, as_released, copy_of, fill_topics


@pytest.fixture(scope="module")
def stored(cluster, tmp_path_factory):
    """Tests may run in any order, so none may send it a record of a pool that it had."""
    if "stored.matches" not in cluster.topics():
        fill_topics(cluster)
    with App(cluster, tmp_path_factory.mktemp("stored"), name="stored") as app:
        yield app


def get(worker, path):
    return json.loads(worker.request(path)[1])


def boards_of(worker):
    return {
        pool: as_released(get(worker, f"/v1/pools/{pool}/leaderboard").get("players", ()))
        for pool in EXPECTED["boards"]
    }


def test_a_migration_that_is_killed_half_way_loses_nothing(stored):
    assert stored.start(sabotage="migration").process.wait(90) == 9
    assert any(each.key().startswith(b"/3/") for each in stored.cluster.read(stored.theta))
    database = f"sqlite:///{copy_of('history.db', stored.folder)}"
    worker = stored.start("--ratings-topic", database=database).ready()
    assert boards_of(worker) == EXPECTED["boards"]
    changes = until(lambda: get(worker, "/v1/pools/old/players/ann/history").get("changes"), 30)  # once it is migrated
    expected = EXPECTED["history"]["changes"]
    assert [{name: each[name] for name in old} for each, old in zip(changes, expected, strict=True)] == expected

    published = len(TOPICS["stored.changes"]["records"])
    repeats = [value for *_, value in TOPICS["stored.matches"]["records"] if b'"old"' in value and b'"a1"' in value]
    stored.send([*repeats, match(1, "later")], partition=0)
    assert "later" in {each["pool"] for each in stored.outcomes(published + 1)}
    until(lambda: worker.request("/v1/pools/later/matches/m1")[0] == 200)
    assert (len(stored.cluster.read(stored.changes)), boards_of(worker)) == (published + 1, EXPECTED["boards"])
    worker.stop()

    _, backup = run_documented("operations.md", "Upgrade", {"ladder": stored}, stored.folder)
    assert "Wrote 5 pools" in backup.stderr
    rows = {each.key(): each.value() for topic in (stored.theta, stored.phi) for each in stored.cluster.read(topic)}
    assert {key for key, value in rows.items() if value and not key.startswith(b"/3/")} == {b"C", b"settings"}
    copy = {each.key(): each.value() for each in stored.cluster.read(stored.ratings)}
    assert all("hidden" in json.loads(value) for value in copy.values() if value)


@pytest.mark.parametrize("from_a_backup", [False, True])
def test_an_old_journal_is_replayed_with_the_meaning_that_it_had(stored, app, from_a_backup):
    """The Elo pools are compared, since the tuning of the others has changed."""
    if from_a_backup:
        cli("restore", copy_of("backup.state", app.folder), *app.flags)
    (app.folder / "settings.toml").write_text('[pools.elo]\nrule = "elo"\n[pools.old]\nrule = "elo"\n')
    worker = app.start("--rebuild-from", "stored", "--config", app.folder / "settings.toml").ready()

    def summary(board):
        return {each["player"]: (round(each["rating"], 6), each["games"]) for each in board or ()}

    for pool in ("old", "elo"):
        until(lambda pool=pool: summary(boards_of(worker)[pool]) == summary(EXPECTED["boards"][pool]), 30)
    assert worker.request("/v1/pools/gone")[0] == 404
