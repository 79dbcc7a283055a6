"""Tables in which a row is not one match: it sums up several, or is one of several for the same match."""

from collections import Counter

import pytest

from stream_rating import RatingError
from tests.files.test_evidence import rows
from tests.files.test_files import AB, LOST, TIED, WON, read, results  # noqa: F401

WINS = {"first_wins": "wins1", "second_wins": "wins2"}


def tally(events):
    return Counter((event["teams"][0][0], event["teams"][1][0], *event["ranks"]) for event in events)


@pytest.mark.parametrize("columns", [{}, {"result": "win1"}, {"result": "win2"}])
def test_a_flag_for_draws_keeps_them_from_being_losses(read, columns):  # noqa: F811
    text = rows("p1,p2,win1,win2,tied", "a,b,1,0,0", "a,b,0,0,1", "a,b,NA,NA,NA", "a,b,0,1,0")
    assert (results(read(text, columns=columns)), read.refused) == ([AB | WON, AB | TIED, AB | LOST], [])


def test_a_tie_that_somebody_went_on_to_win_is_no_draw(read):  # noqa: F811
    assert results(read(rows("p1,p2,result,tied", "a,b,1,1", "a,b,0,1"))) == [AB | WON, AB | LOST]


def test_each_sides_wins_are_that_many_games(read):  # noqa: F811
    events = read(rows("home,away,home_wins,away_wins,ties", "a,b,3,1,2", "b,a,0,2,0", "a,c,0,0,0", "c,a,1,,"))
    assert tally(events) == {
        ("a", "b", 1, 2): 3, ("a", "b", 2, 1): 1, ("a", "b", 1, 1): 2, ("b", "a", 2, 1): 2, ("c", "a", 1, 2): 1,
    }  # fmt: skip
    assert (len({event["id"] for event in events}), read.refused) == (9, [])


def test_wins_that_may_be_records_so_far_must_be_named(read):  # noqa: F811
    text = rows("p1,p2,wins1,wins2,city", "a,b,3,2,Ely")
    with pytest.raises(RatingError, match="record so far") as error:
        read(text)
    assert "first_wins=NAME" in str(error.value)
    assert tally(read(text, columns=WINS)) == {("a", "b", 1, 2): 3, ("a", "b", 2, 1): 2}
    with pytest.raises(RatingError, match="not enough"):
        read(text, columns={"first_wins": "wins1"})
    assert results(read(rows("p1,p2,wins1,wins2,winner", "a,b,3,2,b"))) == [AB | LOST]


@pytest.mark.parametrize(("back", "games"), [("2,3", 5 * 6), ("4,5", 14 * 6)])
def test_tallies_are_mirrors_only_if_their_counts_agree(read, back, games):  # noqa: F811
    both = [row for n in range(6) for row in (f"a{n},b{n},3,2", f"b{n},a{n},{back}")]
    assert len(read(rows("p1,p2,wins1,wins2", *both))) == games


def test_a_match_that_is_repeated_for_each_detail_counts_once(read):  # noqa: F811
    text = rows(
        "match_id,p1,p2,winner,move", *(f"{n},a,b,{won},{at}" for n, won in enumerate("aba") for at in range(9))
    )
    assert results(read(text)) == [AB | WON, AB | LOST, AB | WON]
    assert len(read(text, columns={"id": ""})) == 27
    assert len(read(text + "\n0,a,b,b,9")) == 28  # so they are votes


def test_sides_under_unknown_words_are_suggested_with_their_twin_scores(read):  # noqa: F811
    with pytest.raises(RatingError) as error:
        read(rows("Gold Crew,Gold Laps,Teal Crew,Teal Laps", "a,3,b,1", "b,4,a,2", "a,0,b,2"))
    columns = {"first": "Gold Crew", "second": "Teal Crew", "first_score": "Gold Laps", "second_score": "Teal Laps"}
    assert str({"columns": columns}) in error.value.__notes__[1]


@pytest.mark.parametrize("result", ["Gold Won", "Teal Won"])
def test_a_flag_belongs_to_the_side_that_its_heading_names(read, result):  # noqa: F811
    text = rows("Gold Crew,Gold Won,Teal Crew,Teal Won", "a,true,b,false", "a,false,b,true")
    columns = {"first": "Gold Crew", "second": "Teal Crew", "result": result}
    assert results(read(text, columns=columns)) == [AB | WON, AB | LOST]


def test_a_column_of_scores_is_preferred_to_a_flag_that_says_less(read):  # noqa: F811
    assert results(read(rows("p1,p2,win1,sets", "a,b,1,3-1"))) == [AB | {"scores": [3, 1]}]
