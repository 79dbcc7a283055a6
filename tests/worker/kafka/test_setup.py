"""Settings that belong to the app, and what a worker says at start."""

import json

from tests.support import cli, until
from tests.support.chaos import POOLS
from tests.support.cluster import share_out
from tests.support.feeds import match


def test_workers_that_disagree_give_no_pool_two_meanings_and_stop_nobody(app):
    first = app.start("--partitions", 2, "--preset", "static").ready()
    assert "preset = static" in app.start("--preset", "ladder").failure()  # before there is any pool
    app.send([match(1, pool) for pool in POOLS])
    app.outcomes(8)
    (config := app.folder / "pools.toml").write_text('preset = "static"\n[pools.pool-0]\nrule = "elo"')
    assert "'pool-0' was stored with rule" in app.start("--config", config).failure()
    config.write_text(
        'preset = "static"\nprovisional_games = 1\nallowed_pools = ["pool-*"]\n[pools.sqad]\nrule = "elo"'
    )
    second = app.start("--config", config)
    share_out(first, second, shards=2)

    def settings():
        models = [json.loads(first.request(f"/v1/pools/{pool}")[1]).get("model", {}) for pool in POOLS]
        return {(each.get("preset"), each.get("provisional_games")) for each in models}

    until(lambda: settings() == {("static", 1)})
    app.send([match(1, "other")])
    assert app.refusals(1)[0]["reason"] == "unknown-pool"
    until(lambda: any("['sqad']" in each.log.read_text() for each in (first, second)))
    assert first.metric("shard_reopens_total") == 0


def test_topics_that_break_a_promise_draw_warnings_and_send_notices_no_worker(app):
    app.cluster.create(app.matches, 1, cleanup_policy="compact,delete")
    app.cluster.create(app.journal, 1, retention_ms=1_000_000)
    app.cluster.create(app.changes, 1, max_message_bytes=50_000)
    line = b'{"winner":1,"loser":2}'
    assert "no worker" in cli("send", "-", *app.flags, stdin=line).stderr
    log = app.start().ready().log.read_text()
    for topic, fault in [
        (app.matches, "has one partition"),
        (app.matches, "is compacted"),
        (app.journal, "deletes old"),
        (app.changes, "takes records"),
    ]:
        assert f"{topic} {fault}" in log
    assert "no worker" not in cli("send", "-", *app.flags, stdin=line).stderr
