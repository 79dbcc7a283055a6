"""Records that confluent-kafka's serializers framed, on a real schema registry."""

import base64
import importlib
import itertools
import json
import subprocess
import sys
from decimal import Decimal

import pytest
import trustme
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import SerializationContext

from stream_rating import TryAgain
from stream_rating.config import Deployment
from stream_rating.contract.errors import Refused
from stream_rating.formats import protobuf
from stream_rating.formats.avro_output import as_in_json
from stream_rating.formats.schema_registry import SchemaRegistry
from stream_rating.local.broker import free_port
from tests.support import as_bytes, cli, jsonl, until
from tests.support.feeds import match, mixed
from tests.support.schema_registry import Registry

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
PROTO = """syntax = "proto3";
import "google/protobuf/timestamp.proto";
message Other { bool nothing = 1; }
message Game { string id = 1; int64 winner = 2; string loser = 3; google.protobuf.Timestamp time = 4; double weight = 5; }
"""


@pytest.fixture(scope="module")
def registry(kafka_jars, tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as running:
        running.client = SchemaRegistryClient({"url": running.url})
        yield running


def avro(registry, topic, record, *more_fields):
    finisher = [{"name": "driver", "type": "string"}, {"name": "place", "type": "int"}]
    fields = [
        {"name": "race_id", "type": "string"},
        {"name": "ended", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "finishers", "type": {"type": "array", "items": {"type": "record", "name": "F", "fields": finisher}}},
    ]
    schema = json.dumps({"type": "record", "name": "Race", "fields": [*fields, *more_fields]})
    return AvroSerializer(registry.client, schema, conf=BY_TOPIC)(record, SerializationContext(topic, "value"))


def race(name, **more):
    finishers = [{"driver": driver, "place": place} for driver, place in (("x", 2), ("y", 1), ("z", 3))]
    return {"race_id": name, "ended": 1767225600000, "finishers": finishers} | more


def test_avro_evolves_and_an_outage_makes_the_shard_wait(app, registry):
    app.cluster.create(source := f"races-{app.name}", 1)
    first, known = (avro(registry, source, race(name)) for name in ("r1", "r2"))
    evolved = avro(registry, source, race("r3", series="cup"), {"name": "series", "type": "string", "default": ""})
    app.cluster.produce(source, [first, first[:9], b"\0\0\0\x77\x77?", b"\0\xff\xff\xff\xff"])
    flags = ("--source", source, "--schema-registry", registry.url, "--transform", "examples.avro_results:to_events")
    worker = app.start("--partitions", 1, *flags)
    assert [(each["ranks"], each["time"]) for each in app.outcomes(1)] == [([2, 1, 3], "2026-01-01T00:00:00Z")]
    assert [each["reason"] for each in app.refusals(3)] == ["invalid-record", "unknown-schema", "unknown-schema"]
    with registry.frozen():
        waits = worker.metric("input_waits_total")
        app.cluster.produce(source, [known, evolved])
        until(lambda: worker.metric("input_waits_total") > waits + 5)
        assert len(app.cluster.read(app.rejects)) == 3
    assert [(each["pool"], each["id"]) for each in app.outcomes(3)] == [("races", "r1"), ("races", "r2"), ("cup", "r3")]
    assert worker.metric("shard_reopens_total") == 0


def test_a_registry_that_is_down_or_misnamed_refuses_no_record(registry):
    for url in (f"http://127.0.0.1:{free_port()}", registry.url + "/misspelt"):
        with pytest.raises(TryAgain, match="Cannot use the schema registry"):
            SchemaRegistry(Deployment(schema_registry=url)).as_json(b"\0\0\0\0\1x")


def test_a_registry_with_its_own_authority_and_a_password_that_rotates(registry, tmp_path):
    record, authority = avro(registry, "guarded", race("r1")), trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    (password := tmp_path / "password").write_text("old\n")
    with registry.behind_a_proxy(authority.issue_cert("127.0.0.1"), "rater:n:ew") as url:
        given = {"schema_registry": url, "schema_registry_username": "rater", "schema_registry_password_file": password}
        with pytest.raises(TryAgain, match="CERTIFICATE_VERIFY_FAILED"):
            SchemaRegistry(Deployment(**given)).as_json(record)
        reader = SchemaRegistry(Deployment(**given, schema_registry_ca=ca))
        with pytest.raises(TryAgain, match="HTTP 401"):
            reader.as_json(record)
        password.write_text("n:ew\n")
        assert json.loads(reader.as_json(record))["race_id"] == "r1"


@pytest.mark.parametrize(
    ("kind", "name", "inner", "outer", "body"),
    [
        (
            "AVRO",
            "Side",
            '{"type":"record","name":"Side","fields":[{"name":"id","type":"string"}]}',
            '{"type":"record","name":"Duel","fields":[{"name":"won","type":"Side"}]}',
            b"\6ann",
        ),
        (
            "PROTOBUF",
            "common/side.proto",
            'syntax = "proto3"; message Side { string id = 1; }',
            'syntax = "proto3"; import "common/side.proto"; message Duel { Side won = 1; }',
            b"\0\n\5\n\3ann",
        ),
    ],
    ids=["avro", "protobuf"],
)
def test_a_schema_may_refer_to_another(registry, kind, name, inner, outer, body):
    registry.client.register_schema(f"side-{kind}", Schema(inner, kind))
    references = [SchemaReference(name, f"side-{kind}", 1)]
    number = registry.client.register_schema(f"duel-{kind}", Schema(outer, kind, references))
    reader = SchemaRegistry(Deployment(schema_registry=registry.url))
    assert json.loads(reader.as_json(b"\0" + number.to_bytes(4) + body)) == {"won": {"id": "ann"}}


def test_protobuf_and_json_schema_are_hinted_at_resent_and_read(app, registry, tmp_path, monkeypatch):
    (tmp_path / "game.proto").write_text(PROTO)
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", "game.proto"], cwd=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    game = importlib.import_module("game_pb2").Game(id="p", winner=7, loser="bob", time={"seconds": 1767225600})
    number = registry.client.register_schema(f"{app.name}-value", Schema(PROTO, "PROTOBUF"))
    proto = b"\0" + number.to_bytes(4) + b"\2\2" + game.SerializeToString()  # one index: the file's second message
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Game", "type": "object"}
    as_json = JSONSerializer(json.dumps(schema), registry.client, conf=BY_TOPIC)
    framed = [as_json({"id": name, "winner": "a", "loser": "b"}, SerializationContext(name, "value")) for name in "jk"]

    worker = app.start("--partitions", 1).ready()
    app.send([proto, framed[0]])
    assert all("--schema-registry" in each["message"] for each in app.refusals(2))
    worker.stop()
    app.start("--schema-registry", registry.url).ready()
    cli("rejects", *app.flags, "--resend", "--schema-registry", registry.url)
    app.send([framed[1], match(1)])
    first, *others = app.outcomes(4)
    assert (first["time"], [each["player"] for each in first["changes"]]) == ("2026-01-01T00:00:00Z", ["7", "bob"])
    assert (first["changes"][0]["delta"] > 0, [each["id"] for each in others]) == (True, ["j", "k", "m1"])


def test_avro_output_holds_what_json_does_and_history_reads_it(app, registry, tmp_path):
    app.cluster.create(source := f"none-{app.name}", 1)
    flags = ("--schema-registry", registry.url, "--output-format", "avro", "--ratings-topic", "--source", source)
    worker = app.start("--partitions", 1, *flags, "--database", f"sqlite:///{tmp_path}/history.db").ready()
    values = [value for _, value in itertools.islice(mixed(7, ["a", "b"]), 500)]
    app.send(values := [*values, as_bytes(match(10**6, "c", context={"map": "dust"}, meta={"x": [1]}))])
    rated = cli("rate", "-", "--events", "-", stdin=jsonl(filter(None, values)), status=None)
    expected = list(map(json.loads, rated.stdout.splitlines()))
    reader = SchemaRegistry(Deployment(schema_registry=registry.url))
    assert [
        as_in_json(json.loads(reader.as_json(each))) for each in app.wait_for(app.changes, len(expected))
    ] == expected
    rating = AvroDeserializer(registry.client)(app.cluster.read(app.ratings)[-1].value())
    assert (rating["pool"], rating["games"]) == ("c", 1)
    until(lambda: worker.request("/v1/pools/c/matches/m1000000")[0] == 200)
    assert json.loads(worker.request("/v1/pools/c/matches/m1000000")[1])["meta"] == {"x": [1]}


def test_debeziums_types_in_avro(registry):
    fields = [
        {"name": "day", "type": ["null", {"type": "int", "connect.name": "io.debezium.time.Date"}]},
        {"name": "at", "type": {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}},
        {"name": "teams", "type": {"type": "string", "connect.name": "io.debezium.data.Json"}},
        {"name": "id", "type": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 0}},
    ]
    row = {"day": 20454, "at": 1767225600 * 10**6, "teams": '[["a"]]', "id": Decimal(2**60 + 1)}
    sides = [{"name": "before", "type": ["null", {"type": "record", "name": "Value", "fields": fields}]}]
    schema = {"type": "record", "name": "Envelope", "fields": [*sides, {"name": "after", "type": ["null", "Value"]}]}
    serialize = AvroSerializer(registry.client, json.dumps(schema), conf=BY_TOPIC)
    framed = serialize({"before": None, "after": row}, SerializationContext("rows", "value"))
    read = json.loads(SchemaRegistry(Deployment(schema_registry=registry.url)).as_json(framed, "rows"))["after"]
    assert read == {"day": "2026-01-01T00:00:00Z", "at": "2026-01-01T00:00:00Z", "teams": [["a"]], "id": 2**60 + 1}


@pytest.mark.parametrize("is_serialized", [False, True])
def test_protobuf_with_a_map_and_confluents_decimal_as_text_or_as_confluents_registry_gives_it(is_serialized):
    text = """syntax = "proto3"; import "confluent/type/decimal.proto";
        message Game { map<string, string> context = 1; confluent.type.Decimal stake = 2; }
        message Hosted { int32 home = 1; }"""
    if is_serialized:
        text = base64.b64encode(protobuf._compiled({protobuf._MAIN: text}).file[-1].SerializeToString()).decode()
    read = protobuf.protobuf_reader(text, {}, with_defaults=False)
    assert json.loads(read(b"\0\0\0\0\1\0\n\6\n\1a\x12\1b")) == {"context": {"a": "b"}}
    with pytest.raises(Refused, match="declare `home` as optional"):
        read(b"\0\0\0\0\1\2\2")
