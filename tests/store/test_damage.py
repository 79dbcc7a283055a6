"""A state that was cut or altered is refused, or else gives the results that it would have given."""

import itertools
import random
import sqlite3
from contextlib import closing

import pytest

from stream_rating import Rater, RatingError
from stream_rating.pipeline.core import Sent
from stream_rating.pipeline.encode import encode_outcomes
from stream_rating.store import schema
from tests.support.feeds import mixed

RECORDS = [Sent(value) for _, value in itertools.islice(mixed(2, ["a", "b"]), 900)]


@pytest.fixture
def state(tmp_path):
    (rater := Rater())._shard.run(RECORDS[:600], list)
    rater.save(tmp_path / "state")
    return tmp_path / "state"


def future_of(state):
    rater, outcomes = Rater.load(state), []
    rater._shard.run(RECORDS[300:], outcomes.extend)
    return encode_outcomes(outcomes), [rater.leaderboard(pool) for pool in rater.pools]


@pytest.mark.parametrize("missing", [1, 100, 4096, 20_000])
def test_a_file_that_was_cut_is_refused(state, missing):
    state.write_bytes(state.read_bytes()[:-missing])
    with pytest.raises(RatingError, match="damaged"):
        Rater.load(state)


def test_no_flipped_bit_changes_a_result(state):
    whole, expected, rng, refused = state.read_bytes(), future_of(state), random.Random(0), 0
    for _ in range(400):
        altered = bytearray(whole)
        altered[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        state.write_bytes(altered)
        try:
            assert future_of(state) == expected
        except RatingError as error:
            assert "damaged" in str(error)
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("changelog", "table", "column", "value"),
    [
        ("theta", "players", "row", 10**6),
        ("theta", "players", "pool", 9),
        ("phi", "players", "at", 400),
        ("phi", "players", "width", 500),
        ("theta", "ids", "pool", 2),
        ("theta", "match-log", "player", 10**6),
        ("theta", "match-log", "result", 9),
        ("theta", "pools", "row", 7),
    ],
)
def test_an_index_out_of_range_is_refused_even_under_a_right_checksum(state, changelog, table, column, value):
    key = schema.segment_key(table, 0)
    with closing(sqlite3.connect(state)) as database, database:
        (stored,) = database.execute(f"SELECT value FROM {changelog} WHERE key = ?", [key]).fetchone()
        columns = schema.decode_segment(key, stored)
        columns[column] = columns[column].copy()
        columns[column][0] = value
        database.execute(f"REPLACE INTO {changelog} VALUES (?, ?)", schema.encode_segment(key, columns))
    with pytest.raises(RatingError, match="damaged"):
        Rater.load(state)
