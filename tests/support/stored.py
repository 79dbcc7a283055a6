"""What earlier releases stored. tests/stored/README.md says what each file holds."""

import gzip
import itertools
import json
import shutil

import msgspec

from tests.support import ROOT

FOLDER = ROOT / "tests" / "stored" / "app"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
TOPICS = msgspec.msgpack.decode(gzip.decompress((FOLDER / "topics.msgpack.gz").read_bytes()))


def as_released(board):
    """Without the fields that standings have gained since."""
    known = EXPECTED["boards"]["old"][0].keys()
    return [{name: value for name, value in row.items() if name in known} for row in board]


def copy_of(name, folder):
    return shutil.copy(FOLDER / name, folder / name)


def fill_topics(cluster):
    """Gives a cluster the app `stored`."""
    producer = cluster.producer()
    for topic, stored in TOPICS.items():
        policy = "compact" if topic.endswith(("changelog", "settings", "ratings")) else "delete"
        cluster.create(topic, stored["partitions"], retention_ms=-1, cleanup_policy=policy, max_message_bytes=2**21)
        if topic == "stored.changes":
            _produce_at_their_offsets(cluster, topic, stored["records"])
        else:
            _produce(producer, topic, stored["records"])


def _produce(producer, topic, records):
    for partition, _, timestamp, key, value in records:
        producer.produce(topic, value, key, partition=partition, timestamp=timestamp)
    assert producer.flush(60) == 0


def _produce_at_their_offsets(cluster, topic, records):
    """The history tables hold offsets. Each gap between those was left by the end of a transaction."""
    producer = cluster.producer(transactional_id="filler")
    producer.init_transactions()
    numbered = enumerate(sorted(records, key=lambda record: record[:2]))
    for _, run in itertools.groupby(numbered, lambda each: (each[1][0], each[1][1] - each[0])):
        producer.begin_transaction()
        _produce(producer, topic, [record for _, record in run])
        producer.commit_transaction()
    assert {(each.partition(), each.offset()) for each in cluster.read(topic)} == {tuple(each[:2]) for each in records}
