"""The output as other people's tools see it."""

import itertools
import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from stream_rating.local.broker import java
from tests.support import ROOT, program, until
from tests.support.chaos import assert_equals_rate
from tests.support.cluster import App
from tests.support.feeds import GARBAGE, mixed

SCHEMAS = ROOT / "docs/schemas"
STOCK_FAUST = """
import sys, faust
broker, topic = sys.argv[1:]
app = faust.App(topic + "-reader", broker="kafka://" + broker, processing_guarantee="exactly_once", web_enabled=False)

@app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw", key_type=bytes, value_type=bytes))
async def show(changes):
    async for change in changes:
        with open("seen", "ab") as file:
            file.write(change + b"\\n")

sys.argv[1:] = ["worker"]
app.main()
"""


@pytest.fixture(scope="module")
def rated(cluster, tmp_path_factory):
    """A changes topic that begins with an aborted record."""
    with App(cluster, tmp_path_factory.mktemp("downstream")) as app:
        worker = app.start("--partitions", 1, "--ratings-topic").ready()
        producer = cluster.producer(transactional_id=f"other-{app.name}")
        producer.init_transactions()
        producer.begin_transaction()
        cluster.produce(app.changes, [b"aborted"], producer)
        producer.abort_transaction()
        app.send(values := [value for _, value in itertools.islice(mixed(7, ["a", "b"]), 800)])
        app.expected = assert_equals_rate(app, values)
        worker.stop()
        yield app


def test_real_records_fit_the_schemas_that_the_asyncapi_document_names(rated):
    channels = yaml.safe_load((SCHEMAS / "asyncapi.yaml").read_text())["channels"]
    assert len(channels) == 4
    refused = {*GARBAGE, *(each["record"].encode() for each in rated.refusals(1) if each["reason"] == "unknown-field")}
    for channel in channels.values():
        (message,) = channel["messages"].values()
        schema = json.loads((SCHEMAS / message["payload"]["$ref"]).read_text())
        jsonschema.Draft7Validator.check_schema(schema)
        validator, records = (
            jsonschema.Draft7Validator(schema),
            rated.cluster.read(channel["address"].format(app=rated.name)),
        )
        values = [json.loads(each.value()) for each in records if each.value() and each.value() not in refused]
        assert values
        for value in values:
            validator.validate(value)
            assert value.keys() <= schema.get("properties", value).keys()
        assert not validator.is_valid({"v": 1, "type": "seed"})


def test_kcat(rated):
    command = [program("kcat"), "-C", "-e", "-q", "-b", rated.cluster.address, "-t", rated.changes]
    assert subprocess.check_output(command, timeout=60).splitlines() == rated.expected


def test_the_java_console_consumer_needs_its_setting(rated):
    command = java("org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", rated.cluster.address)
    command += [
        "--topic",
        rated.changes,
        "--partition",
        "0",
        "--offset",
        "earliest",
        "--max-messages",
        str(len(rated.expected)),
    ]
    assert (
        subprocess.check_output([*command, "--isolation-level", "read_committed"], timeout=90).splitlines()
        == rated.expected
    )
    assert subprocess.check_output(command, timeout=90).startswith(b"aborted")


def test_a_stock_faust_agent(rated, tmp_path):
    (tmp_path / "reader.py").write_text(STOCK_FAUST)
    (seen := tmp_path / "seen").touch()
    with subprocess.Popen([sys.executable, "reader.py", rated.cluster.address, rated.changes], cwd=tmp_path) as process:
        try:
            until(lambda: seen.read_bytes().count(b"\n") >= len(rated.expected))
        finally:
            process.kill()
    assert seen.read_bytes().splitlines() == rated.expected
