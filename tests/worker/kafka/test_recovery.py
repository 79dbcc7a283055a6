"""Backups, restores and rebuilds, by the commands in docs/operations.md, through disasters."""

import itertools
import sys

import pytest

from tests.support import as_bytes, cli, jsonl
from tests.support.apps import Feed, assert_goes_on, documented
from tests.support.chaos import POOLS, assert_equals_rate
from tests.support.cluster import App, Cluster
from tests.support.documented import run_documented
from tests.support.feeds import match, mixed


@pytest.mark.long
def test_deleted_changelogs_with_records_in_flight_and_a_kill_in_each_command(app, new):
    feed, file = Feed(app, undos=False), app.folder / "ladder.db"
    doomed = app.start("--partitions", 4, sabotage="replay").ready()
    feed.send(3000)
    assert doomed.process.wait(60) == 9
    app.start(sabotage="hang").ready().kill()  # which aborts what was left open

    def killed(command, *flags):
        cli(command, file, *flags, command=(sys.executable, "-m", "tests.support.sabotage", command), status=9)

    killed("backup", *app.flags)
    assert not file.exists()
    assert "were being forwarded" in documented("Back up", app, new)[0].stderr
    for topic in (app.theta, app.phi, app.routed, app.journal):
        app.cluster.delete(topic)
    killed("restore", *new.flags)
    assert "has not finished" in new.start().failure()
    feed.send(1000)
    documented("Restore", app, new)
    assert_goes_on(new, feed.sent)
    assert "exists already" in cli("restore", file, *new.flags, status=2).stderr


@pytest.mark.long
def test_a_rebuild_is_the_same_ladder_though_the_source_has_expired(app, new):
    app.cluster.create(source := f"games-{app.name}", 3)
    feed = Feed(app, source, 3)
    app.start("--partitions", 2, "--source", source).ready()
    feed.send(6000)
    assert_equals_rate(app, feed.sent)
    for partition in range(3):
        app.cluster.trim(source, partition)
    flags = ("--rebuild-from", app.name, "--partitions", 5)
    assert feed.during(lambda: new.start(*flags, sabotage="replay").process.wait(60)) == 9
    feed.during(lambda: new.start(*flags).ready())
    assert_equals_rate(app, feed.sent)
    assert_goes_on(new, feed.sent, after=[app])
    assert len(new.cluster.read(new.changes)) == len(app.cluster.read(app.changes))
    stored = sum(len(each.value()) for each in app.cluster.read(app.journal))
    assert stored < sum(map(len, feed.sent))
    assert "has run already" in app.start("--rebuild-from", new.name).failure()


def test_a_trimmed_journal_is_followed_from_the_state_and_goes_on_from_the_backup(app, new):
    values = [as_bytes(match(n, "abc"[n % 3], winner="ann" if n < 9 else "bob")) for n in range(600)]
    app.start("--partitions", 2).ready()
    for start in (0, 150):
        app.send(values[start : start + 150], partition=0)
        app.outcomes(start + 150)
    cli("backup", app.folder / "ladder.db", "--trim-journal", *app.flags)
    with App(app.cluster, app.folder) as other:
        assert "needs the whole journal" in other.start("--follow", app.name, "--rule", "elo").failure()
        other.start("--follow", app.name).ready()
        app.send(values[300:], partition=0)
        assert_goes_on(other, values, after=[app])
    app.workers[0].kill()
    app.cluster.delete(app.theta)
    app.cluster.trim(app.matches, 0)
    documented("If the input is lost too", app, new)
    assert_goes_on(new, values, after=[app])


def test_a_restore_beside_the_live_app_has_an_epoch_of_its_own_and_publishes_everyone(app, new):
    feed = Feed(app, undos=False)
    app.start("--partitions", 2).ready()
    feed.send(1500)
    feed.during(lambda: cli("backup", app.folder / "ladder.db", *app.flags))
    assert "Epoch 1 is taken" in cli("restore", app.folder / "ladder.db", "--epoch", 1, *new.flags, status=2).stderr
    *_, worker = documented("Restore", app, new)
    feed.during(worker.ready)
    feed.send(500)
    assert_goes_on(new, feed.sent)
    assert_goes_on(new, feed.sent, after=[app])
    with App(app.cluster, app.folder) as third:
        command = "restore", app.folder / "ladder.db", *third.flags
        assert "Epoch 2 is taken" in cli(*command, "--epoch", 2, status=2).stderr
        assert "epoch 3" in cli(*command).stderr


@pytest.mark.long
def test_a_move_to_a_second_cluster_whose_offsets_differ(app, tmp_path):
    values, noon_ms = [as_bytes(match(n, "abc"[n % 3])) for n in range(400)], 1_767_614_400_000
    app.start("--partitions", 2).ready()
    app.send(values[:300], partition=0)
    app.outcomes(300)
    with Cluster(tmp_path / "other") as cluster, App(cluster, tmp_path / "other", name=app.name) as moved:
        cluster.create(moved.matches, 2, retention_ms=-1)
        moved.send([match(n, "old") for n in range(200)], partition=0, timestamp=noon_ms - 1)
        moved.send(values[250:], partition=0, timestamp=noon_ms)
        cli("backup", tmp_path / "first.db", *app.flags)
        assert "--resume-at" in cli("restore", tmp_path / "first.db", *moved.flags, status=2).stderr
        apps = {"ladder": app, "ladder --broker OTHER:PORT": moved}
        run_documented("operations.md", "On another cluster", apps, tmp_path)
        assert_goes_on(moved, values)


def test_history_that_was_rated_offline_goes_live(app):
    values = [value for _, value in itertools.islice(mixed(3, POOLS), 4000)]
    cli("rate", "-", "--state", state := app.folder / "state", stdin=jsonl(values[:3000]), status=1)
    cli("restore", state, *app.flags, "--partitions", 3)
    app.start()
    app.send(values[3000:], partition=0)
    assert_goes_on(app, values)


def test_an_input_that_was_made_anew_is_never_read_from_the_old_ones_offsets(app, new):
    values = [as_bytes(match(n, "abc"[n % 3])) for n in range(300)]
    worker = app.start("--partitions", 1).ready()
    app.send(values[:50])
    app.outcomes(50)
    cli("backup", file := app.folder / "ladder.db", *app.flags)
    app.send(values[50:100])
    app.outcomes(100)
    worker.stop()
    app.cluster.delete(app.matches)
    assert "read from its start" in cli("restore", file, *new.flags).stderr
    app.cluster.create(app.matches, 1)
    app.send(values[100:])
    assert "made anew" in app.start().failure()
    new.start("--rebuild-from", app.name)
    assert_goes_on(new, values, after=[app])


@pytest.mark.parametrize("erases", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_follower_that_starts_from_the_state_is_given_the_whole_journal(app, new, erases):
    values = [as_bytes(match(n, "abcde"[n % 5])) for n in range(300)]
    worker = app.start("--partitions", 2).ready()
    app.send(values[:100], partition=0)
    app.outcomes(100)
    worker.stop()
    worker = app.start("--ranks")  # so that no replay would give the same records
    app.send(values[100:200], partition=0)
    app.outcomes(200)
    follower = new.start("--follow", app.name, "--partitions", 3).ready()
    if erases:
        app.send([match(999, "a", winner="ann", loser="bob")], partition=0)
        new.outcomes(1)
        assert "Copying the first 200 events" in cli("erase", "ann", *app.flags, status=None).stderr
    assert ("Copying the first 200" in cli("promote", new.name, "--broker", app.cluster.address).stderr) != erases
    app.send(values[200:], partition=0)
    new.outcomes(100)
    for each in (worker, follower):
        each.stop()
    app.cluster.delete(app.journal)
    with App(app.cluster, app.folder) as third:
        third.start("--rebuild-from", new.name, "--rule", "elo", "--partitions", 2)
        if erases:
            assert not any(b'"ann"' in value for value in third.wait_for(third.changes, 302))
        else:
            assert_goes_on(third, values, "--rule", "elo", "--ranks")
