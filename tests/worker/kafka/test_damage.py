"""What time and operators do to a deployment."""

import signal
import subprocess

import pytest

from stream_rating.local.broker import java
from tests.support import as_bytes, until
from tests.support.chaos import assert_equals_rate
from tests.support.cluster import App, Cluster
from tests.support.feeds import match


def test_a_shard_carries_on_after_its_transactional_id_has_expired(kafka_jars, tmp_path):
    expiry = {"transactional.id.expiration.ms": 1000, "transaction.remove.expired.transaction.cleanup.interval.ms": 200}
    listing = java("org.apache.kafka.tools.TransactionsCommand", "--bootstrap-server")
    with Cluster(tmp_path, properties=expiry) as cluster, App(cluster, tmp_path) as app:
        worker = app.start("--partitions", 1, session=60).ready()
        values = [as_bytes(match(n)) for n in range(6)]
        app.send(values[:3])
        app.outcomes(3)
        worker.process.send_signal(signal.SIGSTOP)  # or its pulse would keep the id alive
        until(lambda: app.name not in subprocess.check_output([*listing, cluster.address, "list"], text=True))
        worker.process.send_signal(signal.SIGCONT)
        app.send(values[3:])
        assert_equals_rate(app, values)
        assert worker.metric("shard_reopens_total") >= 1


def delete_one(app):
    app.cluster.delete(app.phi)


def delete_both(app):
    app.cluster.delete(app.theta)
    app.cluster.delete(app.phi)


def delete_both_and_the_group(app):
    delete_both(app)
    app.cluster.admin.delete_consumer_groups([app.name])[app.name].result()


def cut_short(app):
    app.cluster.alter(app.theta, cleanup_policy="delete")
    first_player = next(record for record in app.cluster.read(app.theta) if record.key().startswith(b"/3/players/"))
    app.cluster.trim(app.theta, 0, first_player.offset() + 1)
    app.cluster.alter(app.theta, cleanup_policy="compact")


@pytest.mark.parametrize("damage", [delete_one, delete_both, delete_both_and_the_group, cut_short])
def test_a_damaged_changelog_stops_the_worker(app, damage):
    worker = app.start("--partitions", 1)
    worker.ready()
    app.send([match(1)])
    app.outcomes(1)
    worker.stop()
    damage(app)
    app.send([match(2)])
    assert "deleted or cut short" in app.start().failure()
    assert len(app.cluster.read(app.changes)) == 1


def test_so_does_one_that_is_deleted_while_in_use(app):
    worker = app.start("--partitions", 1).ready()
    app.cluster.delete(app.theta)
    app.send([match(1)])
    assert "was deleted" in worker.failure()
    assert app.theta not in app.cluster.topics()
    assert not app.cluster.read(app.changes)
