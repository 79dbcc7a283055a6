"""`context`, `features` and `performance` from tables and frames."""

import json

import pandas as pd
import pytest

from stream_rating import Rater, RatingError
from tests.support import cli

TENNIS = b"Winner,Loser,Surface,WRank,LRank\nann,bob,Clay,3,40\nbob,cy,Grass,40,\nann,cy,,3,7\n"
EVENTS = [
    {"winner": "ann", "loser": "bob", "context": {"surface": "Clay"}, "features": [{"rank": 3}, {"rank": 40}]},
    {"winner": "bob", "loser": "cy", "context": {"surface": "Grass"}, "features": [{"rank": 40}, {}]},
    {"winner": "ann", "loser": "cy", "features": [{"rank": 3}, {"rank": 7}]},
]
SQUADS = pd.DataFrame(
    [
        ("m", "ann", "blue", 1, 21, 1),
        ("m", "bob", "blue", 1, None, 2),
        ("m", "cy", "blue", 1, 3, 6),
        ("m", "di", "red", 2, 9, 2),
        ("m", "ed", "red", 2, 4, 2),
    ],
    columns=["match", "player", "side", "place", "kills", "rest"],
).assign(mode=[None, *["control"] * 4])


@pytest.mark.parametrize("features", [["features=rank"], ["first_features=WRank", "second_features=lrank"]])
def test_a_row_for_each_match(features, tmp_path):
    flags = [word for each in ("context=surface", *features) for word in ("--column", each)]
    asked = ("--context", "surface:Clay", "--format", "json", "--state", tmp_path / "state")
    (rater := Rater()).rate_many(EVENTS)
    for done in (cli("rate", "-", *flags, *asked, stdin=TENNIS), cli("export", *asked)):
        board = rater.leaderboard(context={"surface": "Clay"})
        assert [row["rating"] for row in json.loads(done.stdout)] == [each.rating for each in board]
    first, _ = json.loads(cli("predict", "ann", "bob", "--feature", "rank=3,40", *asked).stdout)
    assert first["expected"] == rater.predict(EVENTS[0]).expected[0]
    assert "no context 'surface:clay'" in cli("export", "--context", "surface:clay", *asked[2:]).stderr


def test_a_row_for_each_player():
    ledger = Rater().rate_frame(SQUADS, columns={"context": "mode", "features": "side+rest", "performance": "kills"})
    event = {"teams": [["ann", "bob", "cy"], ["di", "ed"]], "ranks": [1, 2], "context": {"mode": "control"}}
    event |= {
        "features": [{"side": "blue", "rest": 3}, {"side": "red", "rest": 2}],
        "performance": [[21, None, 3], [9, 4]],
    }
    expected = [[each.after, each.offsets["mode"]] for each in Rater().rate(event).changes]
    assert ledger[["after", "offset_mode"]].to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("performance=WRank", "a row for each player"),
        ("features=age", "each side's 'age'"),
        ("context=court", "'court'"),
    ],
)
def test_a_column_that_cannot_serve_is_named(column, words):
    assert words in cli("rate", "-", "--column", column, stdin=TENNIS, status=2).stderr


def test_a_word_in_a_column_of_numbers_is_refused():
    done = cli("rate", "-", "--column", "features=rank", stdin=TENNIS.replace(b",7", b",NR"), status=1)
    assert "line 4: invalid-field: `rank` holds 'NR'" in done.stderr
    with pytest.raises(RatingError, match="features=NAME"):
        Rater().rate_frame(SQUADS, columns={"first_features": "rest"})
