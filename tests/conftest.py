import os
from typing import get_args

import pytest
from hypothesis import HealthCheck, settings

from stream_rating.contract.settings import Models, Rule
from stream_rating.local.jars import NoBroker, jar_folder
from stream_rating.pipeline.warm import warm_up
from tests.support import need
from tests.support.cluster import App, Cluster
from tests.support.disks import SmallDisk

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that take many minutes")


def pytest_sessionstart(session):
    for name in [name for name in os.environ if name.startswith("STREAM_RATING_")]:
        del os.environ[name]
    # Once, and not in every process that the tests start.
    warm_up(Models(pools={rule: {"rule": rule} for rule in get_args(Rule)} | {"arena": {"preset": "static"}}))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "kafka_jars" in getattr(item, "fixturenames", ()):
            item.add_marker("slow")
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(scope="session")
def kafka_jars():
    try:
        jar_folder()
    except NoBroker as cause:
        need(f"real Kafka ({cause})")


@pytest.fixture(scope="session")
def cluster(kafka_jars, tmp_path_factory):
    """Shared, so no test may stop it."""
    with Cluster(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def small_disk():
    with SmallDisk() as disk:
        yield disk


@pytest.fixture
def app(cluster, tmp_path):
    with App(cluster, tmp_path) as made:
        yield made
