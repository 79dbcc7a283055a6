"""A state that was cut or altered is refused, or else gives the results that it would have given."""

import itertools
import random
import sqlite3
from contextlib import closing

import numpy as np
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
    ("group", "column", "value"),
    [
        (schema.RATINGS, "slot", 10**6),
        (schema.RATINGS, "pool", 9),
        (schema.BLOCKS, "position", 40),
        (schema.BLOCKS, "entries", 500),
        (schema.BLOCKS, "lanes", 1),
        (schema.IDS, "pool", 2),
        (schema.MATCH_LOG, "player", 10**6),
        (schema.POOLS, "pool", 7),
    ],
    ids=lambda each: getattr(each, "name", each),
)
def test_an_index_out_of_range_is_refused_even_under_a_right_checksum(state, group, column, value):
    with closing(sqlite3.connect(state)) as database, database:
        (stored,) = database.execute(f"SELECT value FROM {group.changelog} WHERE key = ?", [group.key(0)]).fetchone()
        columns = group.decode(0, stored)
        columns[column] = np.append(value, columns[column][1:])
        database.execute(f"REPLACE INTO {group.changelog} VALUES (?, ?)", group.encode(0, columns))
    with pytest.raises(RatingError, match="damaged"):
        Rater.load(state)
