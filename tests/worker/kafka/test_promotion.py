"""Following, comparing and promoting, with input arriving all the while on a topic that is not keyed by pool."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import as_bytes, cli, jsonl, until
from tests.support.apps import Feed, assert_goes_on, board_of, documented, settings_file
from tests.support.cluster import App
from tests.support.feeds import match


def promote(app, **options):
    return cli("promote", app.name, "--broker", app.cluster.address, **options)


def test_the_documented_change_of_a_fixed_setting_and_of_the_shards(app, new):
    feed = Feed(app)
    database = f"sqlite:///{app.folder}/history.db"
    old = app.start("--partitions", 2, provisional_games=3, database=database).ready()
    feed.send(1500)
    follower = new.start("--follow", app.name, "--partitions", 8, "--preset", "ladder", database=database)
    feed.during(follower.ready)
    assert follower.metric("following") == 1
    until(lambda: follower.metric("matches_total") > 1000)
    second, compared, _ = feed.during(lambda: documented("Change a live app", app, new))
    second.kill()
    assert compared.stdout.decode().startswith(f"{new.name} predicts")
    assert "on the same" in compared.stdout.decode()
    feed.send(500)
    assert_goes_on(new, feed.sent, *settings_file(app, preset="ladder", provisional_games=3), after=[app])
    assert follower.metric("shards") == 8
    until(lambda: old.request("/v1/pools/pool-0/leaderboard")[0] == 410)
    until(lambda: "is retired" in old.log.read_text())
    for number, named in enumerate((app, new)):
        answer = cli("send", "-", "--wait", *named.flags, stdin=as_bytes(match(number, "later")))
        assert f"p{number} +" in answer.stdout.decode()
    assert [each["epoch"] for each in new.outcomes(1) if each["pool"] == "later"] == [2, 2]
    assert "promoted already" in promote(new).stderr


def test_a_kill_at_each_step_of_a_promotion_and_a_frozen_worker_that_wakes(app, new):
    feed = Feed(app)
    old = app.start("--partitions", 2).ready()
    feed.send(1000)

    def killed_before(step):
        promote(new, command=(sys.executable, "-m", "tests.support.sabotage", f"before-{step}"), status=9)

    def work():
        follower = new.start("--follow", app.name, "--partitions", 3).ready()
        killed_before("_fence")
        old.process.send_signal(signal.SIGSTOP)
        app.start().kill()
        killed_before("taking_over")
        follower.kill()
        killed_before("wait_for_shards")
        new.start("--follow", app.name)
        promote(new)
        old.process.send_signal(signal.SIGCONT)
        until(lambda: old.metric("retired"))

    feed.during(work)
    feed.send(300)
    assert_goes_on(new, feed.sent, after=[app])


@pytest.mark.long
def test_of_two_promotions_at_once_one_is_refused(app, new):
    feed = Feed(app)
    app.start("--partitions", 2).ready()
    feed.send(1000)
    with App(app.cluster, app.folder) as rival, ThreadPoolExecutor() as threads:
        for worker in [each.start("--follow", app.name, drift_per_game=9) for each in (new, rival)]:
            worker.ready()
        results = feed.during(lambda: list(threads.map(lambda each: promote(each, status=None), (new, rival))))
        assert sorted(each.returncode for each in results) == [0, 2]
        feed.send(300)
        assert_goes_on(
            rival if results[0].returncode else new, feed.sent, *settings_file(app, drift_per_game=9), after=[app]
        )
        assert {each.outcomes(1)[0]["epoch"] for each in (new, rival)} == {2, 3}


def test_seeds_go_before_a_backlog_that_is_older(app):
    app.cluster.create(source := f"games-{app.name}", 3)
    matches = [match(n, "abc"[n % 3]) for n in range(900)]
    for number in range(3):
        app.cluster.produce(source, matches[number::3], partition=number, timestamp=1_767_225_600_000)
    seeds = [{"type": "seed", "pool": "abc"[n % 3], "player": f"p{n // 3}", "rating": 1900} for n in range(900)]
    cli("send", "-", *app.flags, stdin=jsonl(seeds))
    app.start("--source", source).ready()
    app.outcomes(1800)
    assert not app.cluster.read(app.rejects)
    assert min(board_of(app)[pool, "p1"][0] for pool in "abc") > 1900
    late = cli("send", "-", *app.flags, stdin=jsonl(seeds), status=1)
    assert "refused" in late.stderr
