"""From the first release's live changelogs."""

import itertools

from tests.support import as_bytes, cli, jsonl, until
from tests.support.cluster import by_pool, share_out
from tests.support.documented import run_documented
from tests.support.feeds import match, mixed
from tests.support.release import assert_alike, released

POOLS = [f"pool-{n}" for n in range(8)]


def assert_as_the_release(app, values):
    done = cli("rate", "-", "--events", "-", stdin=jsonl(values), command=released(), status=None)
    published = by_pool(app.wait_for(app.changes, len(expected := done.stdout.splitlines())))
    for pool, wanted in by_pool(expected).items():
        assert_alike(published.pop(pool), wanted)
    assert not published


def test_a_migration_that_is_killed_half_way_is_taken_up_by_either_release(app):
    values = [value for _, value in itertools.islice(mixed(3, POOLS), 3000)]
    values[1000:1000] = [as_bytes(match(n, "large", winner=f"w{n}", loser=f"l{n}", id=None)) for n in range(2000)]
    old = app.start("--partitions", 1, command=released()).ready()
    app.send(values[:3500])
    assert_as_the_release(app, values[:3500])
    old.kill()
    for start, command in ((3500, {"command": released()}), (4000, {})):
        assert app.start(sabotage="migration").process.wait(90) == 9
        assert any(each.key().startswith(b"/") for each in app.cluster.read(app.theta))
        worker = app.start(**command)
        app.send(values[start : start + 500])
        assert_as_the_release(app, values[: start + 500])
        worker.stop()
    _, backup = run_documented("operations.md", "Upgrade", {"ladder": app}, app.folder)
    assert "Wrote 9 pools" in backup.stderr
    app.send(values[4500:])
    assert_as_the_release(app, values)
    rows = {each.key(): each.value() for topic in (app.theta, app.phi) for each in app.cluster.read(topic)}
    assert {key for key, value in rows.items() if value and not key.startswith(b"/")} == {b"C", b"settings"}


def test_an_old_and_a_new_worker_share_a_group(app):
    feed, sent = mixed(5, POOLS), []

    def send(count):
        for pool, value in itertools.islice(feed, count):
            producer.produce(app.matches, value, partition=int(pool[-1]) % 4)
            sent.append(value)
        producer.flush()

    producer, old = app.cluster.producer(), app.start("--partitions", 4, command=released()).ready()
    send(1000)
    new = app.start()
    until(lambda: send(20) or new.metric("matches_total"))
    share_out(old, new, shards=4)
    send(1000)
    assert_as_the_release(app, sent)
    assert [each.request("/v1/pools")[1].count(b'"pool":') for each in (old, new)] == [8, 8]
    new.kill()
    assert "has format 2" in old.failure()  # a migrated shard came back to it
    send(1000)
    app.start()
    assert_as_the_release(app, sent)
