import itertools
import json
import math
import re
import subprocess
import threading
import urllib.parse
import urllib.request
from contextlib import contextmanager

from stream_rating.local.broker import free_port
from tests.support import ROOT, program, until
from tests.support.chaos import POOLS
from tests.support.cluster import share_out
from tests.support.feeds import mixed

DASHBOARDS = [json.loads(path.read_text()) for path in (ROOT / "deploy/grafana/dashboards").iterdir()]


def filled_in(query):
    chosen = {"$namespace": "games", "$job": "ratings", "$pool": ".*", "$__rate_interval": "20s"}
    return re.sub(r"\$\w+", lambda found: chosen[found[0]], query)


def dashboard_queries():
    """Each panel's, and for each variable one that counts its values."""
    for dashboard in DASHBOARDS:
        for panel in dashboard["panels"]:
            yield from (filled_in(target["expr"]) for target in panel["targets"])
        for variable in dashboard["templating"]["list"]:
            if variable["type"] == "query":
                series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled_in(variable["query"])).groups()
                yield f'count(label_replace({series}, "job", "found", "{label}", ".+") unless on (job) up)'


@contextmanager
def prometheus(folder, workers):
    targets, address = [f"127.0.0.1:{worker.port}" for worker in workers], f"127.0.0.1:{free_port()}"
    job = {
        "job_name": "ratings",
        "scrape_interval": "1s",
        "static_configs": [{"targets": targets, "labels": {"namespace": "games"}}],
    }
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))

    def values(query):
        try:
            with urllib.request.urlopen(
                f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
            ) as reply:
                return [float(each["value"][1]) for each in json.load(reply)["data"]["result"]]
        except OSError:
            return []

    with subprocess.Popen([program("prometheus"), f"--web.listen-address={address}", "--config.file=prometheus.yml",
                           "--storage.tsdb.path=data", "--log.level=warn"], cwd=folder) as process:  # fmt: skip
        try:
            yield values
        finally:
            process.kill()


@contextmanager
def load(app):
    done, feed, producer = threading.Event(), mixed(3, POOLS, moderated=True), app.cluster.producer()

    def run():
        while not done.wait(0.1):
            app.send([value for _, value in itertools.islice(feed, 50)], producer=producer)

    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_every_dashboard_query_has_an_answer_and_a_moved_pool_counts_once(app, tmp_path):
    first, second = app.start("--ranks"), app.start("--ranks")
    share_out(first, second, shards=4)
    with prometheus(tmp_path, app.workers) as values:
        with load(app):
            queries = list(dashboard_queries())
            assert len(queries) > 25
            for query in queries:
                print(query)
                until(lambda query=query: (found := values(query)) and all(map(math.isfinite, found)))
            assert values("up") == [1, 1]
        assert not [each for each in first.samples() if each.name.endswith("_created")]
        lint = subprocess.run(
            [program("promtool"), "check", "metrics"], input=first.request("/metrics")[1], capture_output=True
        )
        assert (lint.returncode, lint.stdout + lint.stderr) == (0, b"")

        def counted_once():
            matches = sum(json.loads(each.value())["type"] == "match" for each in app.cluster.read(app.changes))
            return values("sum(stream_rating_pool_matches_total)") == [matches]

        until(counted_once)
        first.stop()
        share_out(second, shards=4)
        share_out(second, app.start(), shards=4)  # Prometheus does not scrape this one
        kept = {each.labels["pool"] for each in second.samples() if "pool" in each.labels}
        moved = until(lambda: {each.labels["pool"] for each in app.workers[2].samples() if "pool" in each.labels})
        assert kept
        assert not kept & moved
        app.workers[2].stop()
        until(counted_once)
        assert values("count by (pool) (stream_rating_pool_players)") == [1] * len(POOLS)
