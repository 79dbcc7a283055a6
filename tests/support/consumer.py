"""The copy of the board that examples/sql_consumer.py keeps."""

import json
import runpy
import sqlite3
from contextlib import closing

from tests.support import ROOT

EXAMPLE = runpy.run_path(ROOT / "examples/sql_consumer.py")


def copy_from(partitions, random):
    """Each partition is a list of values. They are read in any order, as a consumer may."""
    readers = list(map(iter, partitions))
    turns = [own for own, values in zip(readers, partitions, strict=True) for _ in values]
    if random.random() < 0.5:
        random.shuffle(turns)
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(EXAMPLE["SCHEMA"])
        for values in turns:
            EXAMPLE["apply"](database, json.loads(next(values)))
        rows = database.execute("SELECT pool, player, rating, hidden FROM ratings")
        return {(pool, player): (rating, bool(hidden)) for pool, player, rating, hidden in rows}


def assert_one_record_for_each_key(values):
    seen = {}
    for value in values:
        record = json.loads(value)
        assert seen.setdefault((record["pool"], record["epoch"], record["seq"]), value) == value
