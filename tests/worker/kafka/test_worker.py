import gzip
import itertools
import json
import math
import time
from typing import get_args

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from stream_rating.contract.settings import Rule
from stream_rating.worker.kafka.topics import home_of
from tests.support import HISTORIES, as_bytes, cli, data, until
from tests.support.chaos import assert_equals_rate
from tests.support.cluster import by_pool, share_out
from tests.support.feeds import GARBAGE, match, mixed


def test_real_histories_give_the_bytes_of_rate(app):
    files = [data(f"{name}.jsonl.gz") for name in HISTORIES]
    share_out(app.start(session=10), app.start(session=10), shards=4)
    cli("send", *files, *app.flags)
    lines = [line for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
    assert len(assert_equals_rate(app, lines)) == len(lines) == 210_059
    assert sum(worker.metric("forwards_total") for worker in app.workers) == 0


def test_any_producer_works_and_no_pool_is_split(app):
    app.start("--partitions", 3).ready()
    styles = [("none", "random", None), ("gzip", "consistent", "x"), ("snappy", "murmur2", "a"), ("lz4", "fnv1a", "y")]
    for n, (compression, partitioner, key) in enumerate([*styles, ("zstd", "consistent_random", None)]):
        producer = app.cluster.producer(
            compression_type=compression, partitioner=partitioner, sticky_partitioning_linger_ms=0
        )
        app.send([match(100 * n + k, pool="abc"[k % 3]) for k in range(90)], producer=producer, key=key)
    for values in by_pool(app.wait_for(app.changes, 450)).values():
        assert [json.loads(value)["seq"] for value in values] == list(range(1, 151))
    assert all(each.partition() == home_of(each.key().decode(), 3) for each in app.cluster.read(app.changes))


def test_no_record_stalls_a_shard(app):
    worker = app.start("--partitions", 1).ready()
    app.cluster.alter(app.matches, message_timestamp_after_max_ms=2**63 - 1)
    bad = [*GARBAGE, None, b"", b"\0" * 250_000, b" " * 1_500_000]
    app.send(bad)
    app.send([match(1)], headers=[(b"\xff\xfe", b"a header whose name is not UTF-8")], timestamp=2**62)
    assert app.outcomes(1)[0]["id"] == "m1"
    refusals = app.refusals(len(bad))
    assert [each["source"]["offset"] for each in refusals] == list(range(len(bad)))
    assert [each["reason"] for each in refusals[-4:]] == ["empty", "empty", "invalid-json", "too-large"]
    until(lambda: worker.metric("refusals_total") == len(bad))
    assert worker.metric("shard_reopens_total") == 0


def test_ids_outlive_a_restart_and_settings_cannot_change_silently(app):
    worker = app.start("--partitions", 2).ready()
    app.send([match(1), match(1)], key="default")
    app.outcomes(1)
    worker.stop()
    assert "restriction = participants" in app.start("--restriction", "zero-sum").failure()
    assert "has 2 partitions, not 3" in app.start("--partitions", 3).failure()
    worker = app.start(provisional_games=1).ready()
    app.send([match(1), match(1, winner="q1", loser="p1"), match(2)], key="default")
    assert [(each["id"], each["changes"][0]["provisional"]) for each in app.outcomes(3)] == [
        ("m1", True),
        (None, False),  # a snapshot, since the setting has changed who is provisional
        ("m2", False),
    ]
    assert [each["reason"] for each in app.refusals(1)] == ["conflict"]
    assert "provisional_games from 10 to 1" in worker.log.read_text()


def test_the_input_may_gain_partitions_but_the_changelogs_may_not(app):
    worker = app.start("--partitions", 2).ready()
    app.cluster.admin.create_partitions([NewPartitions(app.matches, 5)])[app.matches].result()
    until(lambda: len(app.cluster.topics()[app.matches].partitions) == 5)
    for partition in range(5):
        app.send([match(partition)], partition=partition)
    assert [each["seq"] for each in app.outcomes(5)] == [1, 2, 3, 4, 5]
    app.cluster.admin.create_partitions([NewPartitions(app.phi, 3)])[app.phi].result()
    assert "must all have 2 partitions" in worker.failure()


def test_a_dead_workers_shards_are_taken_over_and_kept_ones_stay_open(app):
    first, second = app.start(session=None), app.start(session=None)
    share_out(first, second, shards=4)
    opened = second.metric("recovery_seconds_count")
    first.kill()
    share_out(second, shards=4)
    assert second.metric("recovery_seconds_count") == opened + 2


def test_metrics_count_what_was_committed(app):
    worker = app.start("--partitions", 1, metric_pools=2).ready()
    odd = 'a"b\\c\n'
    app.send([*map(match, range(1, 21)), match(1), match(0), b"x", match(1, odd), match(2, odd), match(1, "rare")])
    ours = [each for each in app.outcomes(24) if each["pool"] == "default"]
    until(lambda: worker.metric("pool_matches_total") == 23 and worker.metric("lag_records") == 0)
    counts = [worker.metric(name) for name in ("matches_total", "duplicates_total", "late_events_total", "pools")]
    assert counts == [24, 1, 1, 3]
    assert worker.metric("refusals_total", reason="invalid-json") == 1
    assert worker.metric("delay_seconds_count") == 26
    assert {each.labels["pool"] for each in worker.samples() if "pool" in each.labels} == {"default", odd}
    latest = {change["player"]: change for each in ours for change in each["changes"]}.values()
    expected = {
        "players": 12,
        "mean_rating_points": sum(each["after"] for each in latest) / 12,
        "mean_sigma_points": sum(each["sigma"] for each in latest) / 12,
        "phi_trace": sum(each["sigma"] ** 2 for each in latest),
        "log_loss": -sum(math.log(each["expected"][0]) for each in ours) / 21,
        "brier_score": sum(each["expected"][1] ** 2 for each in ours) / 21,
        "coin_brier_score": 0.25,
        "step_points": sum(abs(change["delta"]) for each in ours for change in each["changes"]) / 42,
    }
    assert {name: worker.metric(f"pool_{name}", pool="default") for name in expected} == pytest.approx(
        expected, rel=2e-3
    )
    group = app.cluster.consumer(app.name)
    until(lambda: group.committed([TopicPartition(app.matches, 0)], 30)[0].offset == 26)


def test_a_stuck_worker_is_unhealthy(app):
    worker = app.start("--partitions", 1, sabotage="hang", stuck_after=8).ready()
    assert worker.request("/healthz")[0] == 200
    app.send([match(1)])
    until(lambda: worker.request("/healthz")[0] == 503)


def test_a_worker_is_not_ready_until_it_has_restored(app):
    worker = app.start("--partitions", 1)
    assert until(lambda: worker.request("/readyz")[0]) == 503
    assert worker.ready().metric("recovery_seconds_count") == 1


def test_a_bug_in_the_agent_stops_the_worker_and_loses_nothing(app):
    broken = app.start("--partitions", 1, sabotage="bug").ready()
    app.send([match(1)])
    assert broken.process.wait(60) == 1
    app.start()
    assert_equals_rate(app, [as_bytes(match(1))])


def test_send_reports_bad_lines_and_the_worker_takes_the_records_time(app):
    began = time.gmtime()
    done = cli("send", "-", *app.flags, "--partitions", 2, stdin=b'{"winner":1,"loser":2}\n\n{"winner":1}\n', status=1)
    assert "line 3: too-few-teams" in done.stderr
    assert app.cluster.config(app.matches)["retention.ms"] == "-1"
    assert app.start().ready().metric("shards") == 2
    assert app.outcomes(1)[0]["time"] >= time.strftime("%Y-%m-%dT%H:%M", began)
    assert app.refusals(1)[0]["record"] == '{"winner":1}'


def test_every_rule_runs_in_the_worker_and_survives_a_restore(app):
    (config := app.folder / "rules.toml").write_text(
        "".join(f'[pools.{rule}]\nrule = "{rule}"\n' for rule in get_args(Rule))
    )
    values = [value for _, value in itertools.islice(mixed(4, get_args(Rule)), 2000)]
    values += [as_bytes(match(n, "optimal", winner=f"w{n}", loser=f"l{n}")) for n in range(260)]  # past the limit
    worker = app.start("--config", config, "--partitions", 2).ready()
    app.send(values[:1000], partition=0)
    app.outcomes(500)
    worker.kill()
    app.send(values[1000:], partition=0)
    app.start("--config", config)
    assert_equals_rate(app, values, "--config", config)
    assert "pool-full" in {each["reason"] for each in app.refusals(1)}
