"""Small tables in shapes that people publish. Each is read rightly, or every command that it prints reads it rightly."""

import io
import json
import shlex

import polars as pl
import pytest

from stream_rating import Rater, RatingError
from tests.files.test_evidence import rows
from tests.files.test_files import AB, WON, read, results  # noqa: F401
from tests.support import ROOT, cli

CASES = ROOT / "tests/cases"


def case(number):
    return next(CASES.glob(f"{number:02}-*"))


def records_of(board):
    return {row["player"]: (row["wins"], row["draws"], row["losses"]) for row in json.loads(board)}


@pytest.mark.parametrize(
    ("number", "matches", "player", "record", "told"),
    [
        (1, 3, "owl", (1, 1, 0), "line 4: elk beat fox"),
        (3, 4, "Ana", (3, 0, 0), "result from vence"),
        (4, 4, "bolt", (3, 0, 0), "result from Winner"),
        (7, 3, "ann", (2, 0, 0), "line 5: ann beat cy"),
        (8, 3, "dee", (0, 0, 2), "1. ann, 2. bob, 3. cy, 4. dee"),
        (10, 3, "owls", (1, 0, 2), "match from cupId + matchNum"),
        (11, 2, "ann", (1, 0, 1), "Left out 2 that everybody won"),
    ],
)
def test_the_cells_say_what_each_column_is(read, number, matches, player, record, told):  # noqa: F811
    (rater := Rater()).rate_many(read(case(number).read_bytes()))
    own = rater.player(player)
    assert (rater.describe()["matches"], (own.wins, own.draws, own.losses)) == (matches, record)
    assert told in "\n".join(read.told)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "player", "records", "told"),
    [
        (2, "cy", [(2, 0, 0)] * 2, "['datum', 'ich', 'gegner', 'ausgang', 'karten']"),
        (5, "bob", [(3, 0, 0)], "result=set1+set2+set3"),
        (6, "bob", [(2, 0, 1)], "ann and bob beat cy and dee"),
        (9, "ann", [(2, 0, 0), (0, 0, 2)], "score=total --low-wins"),
        (12, "Owls", [(2, 0, 1), (28, 0, 14)], "Is it a margin, or the number"),
        (14, "Azul", [(1, 1, 2)] * 2, "Azul (at home) beat Verde, 2 to 0"),
    ],
)
def test_each_answer_to_a_question_reads_the_table(number, player, records, told):
    asked = cli("rate", case(number), "--format", "json", status=2).stderr
    commands = [shlex.split(line)[1:] for line in asked.splitlines() if line.startswith("  stream-rating")]
    assert [records_of(cli(*command).stdout)[player] for command in commands] == records
    assert told in asked


@pytest.mark.parametrize(
    "text",
    [
        rows("p1,p2,odds1,odds2", "a,b,1.3,3.4", "b,a,2.5,1.5"),
        rows("p1,p2,born1,born2", "a,b,1990,1985", "b,a,1985,1990"),
        rows("p1,p2,age1,age2", "a,b,20,35", "b,a,35,20", "a,b,21,36"),
        rows("p1,p2,tore1,tore2,ecken1,ecken2", "a,b,1,0,2,9", "b,a,3,3,1,4", "a,b,0,2,7,3"),
        rows("x,y", "1,2", "2,3", "3,1"),
        rows("lauf,wer,start,ziel", "r,a,1,2", "r,b,2,1", "s,a,2,1", "s,b,1,2"),
    ],
    ids=["odds", "years", "ages", "two pairs", "ids", "a grid"],
)
def test_where_the_cells_support_no_command_there_is_a_template(read, text):  # noqa: F811
    with pytest.raises(RatingError, match="=NAME") as error:
        read(text)
    assert not hasattr(error.value, "__notes__")


@pytest.mark.parametrize(
    ("number", "columns", "told"),
    [
        (4, {"winner": "First_robot", "loser": "Second_robot"}, "'Winner' names the loser"),
        (5, {"pool": "set1+set2", "result": "set3"}, "takes one column"),
        (8, {"score": "car_no"}, "score=car_no would have no effect"),
        (21, {}, "no rows"),
    ],
)
def test_a_column_is_used_or_refused(read, number, columns, told):  # noqa: F811
    with pytest.raises(RatingError, match=told):
        read(case(number).read_bytes(), columns=columns)


def test_a_spreadsheets_errors_are_missing_values_and_binary_ids_are_text(read):  # noqa: F811
    assert (results(read(rows("winner,loser", "a,b", "#REF!,b", "a,#VALUE!"))), len(read.refused)) == ([AB | WON], 2)
    pl.DataFrame({"winner": [b"a"], "loser": [b"b"]}).write_parquet(file := io.BytesIO())
    assert results(read(file.getvalue())) == [AB | WON]


def test_an_unknown_utc_date_leaves_the_good_one(read):  # noqa: F811
    (event,) = read('[Date "2024.03.05"]\n[UTCDate "????.??.??"]\n[White "a"]\n[Black "b"]\n[Result "1-0"]\n')
    assert event["time"][:10] == "2024-03-05"


def test_non_finishers_are_last_unless_a_flag_leaves_them_out(read):  # noqa: F811
    text = rows("race,driver,place", "1,a,1", "1,b,2", "1,c,DSQ", "1,d,DNF")
    assert [read(text, non_finishers=way)[0]["ranks"] for way in ("last", "out")] == [[1, 2, 3, 3], [1, 2]]


def test_both_bad_is_told_and_can_be_left_out(read):  # noqa: F811
    text = rows("model_a,model_b,winner", "a,b,tie (bothbad)", "a,b,model_a")
    assert (len(read(text)), "--result 'tie (bothbad)=none'" in read.told[-1]) == (2, True)
    assert len(read(text, results={"tie (bothbad)": "none"})) == 1


@pytest.mark.slow
@pytest.mark.parametrize("day", ["", "2024-01-0{}"])
@pytest.mark.parametrize("edited", [0, 2])
def test_an_edited_winner_is_refused_until_it_is_put_back(tmp_path, day, edited):
    file, games = tmp_path / "games.csv", ["a,b", "b,c", "a,c"]

    def rate(games, *flags, status=0):
        file.write_text(rows("date,winner,loser", *(f"{day.format(n)},{game}" for n, game in enumerate(games, 1))))
        return cli("rate", file, "--state", tmp_path / "state", *flags, status=status).stderr

    rate(games)
    changed = [game[::-1] if at == edited else game for at, game in enumerate(games)]
    assert "Rated 1, dropped 2 as repeats, refused 1" in rate([*changed, "c,d"], status=1)
    assert "Rated 0, dropped 3 as repeats, refused 1" in rate([*changed, "c,d"], status=1)
    assert "Rated 1, dropped 4 as repeats, refused 0" in rate([*games, "c,d", "d,a"])


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "wins"), [("same", 1), ("new", 2)])
def test_an_undated_rematch_in_a_second_file_is_a_question_that_is_asked_once(tmp_path, answer, wins):
    state = "--state", tmp_path / "state", "--format", "json"
    for name in ("1.csv", "2.csv"):
        (tmp_path / name).write_text(rows("winner,loser", "a,b"))
    cli("rate", tmp_path / "1.csv", *state)
    assert "--repeats new" in cli("rate", tmp_path / "2.csv", *state, status=2).stderr
    cli("rate", tmp_path / "2.csv", *state, "--repeats", answer)
    assert records_of(cli("rate", tmp_path / "2.csv", *state).stdout)["a"] == (wins, 0, 0)


@pytest.mark.slow
def test_the_state_keeps_a_tables_layout(tmp_path):
    state = "--state", tmp_path / "state"
    cli("rate", case(5), "--column", "result=set1+set2+set3", *state)
    assert "Rated 0, dropped 4" in cli("rate", case(5), *state).stderr


@pytest.mark.slow
def test_a_released_state_counts_no_row_twice_that_is_now_read_differently(tmp_path):
    """It has the race of a, b and c in pool t3."""
    (state := tmp_path / "state").write_bytes((ROOT / "tests/stored/tables.state").read_bytes())
    file = tmp_path / "races.csv"
    flags = "--pool", "t3", "--state", state
    file.write_text(rows("race,driver,points", "7,x,3", "7,y,5"))
    assert "from release 0.1" in cli("rate", file, *flags, status=2).stderr
    file.write_text(rows("race,driver,points", "1,a,3", "1,b,5", "1,c,3", "1,d,DNF", "2,a,1", "2,d,2"))
    assert "Rated 1, " in cli("rate", file, *flags).stderr
    assert "Rated 0, " in cli("rate", file, *flags).stderr


@pytest.mark.slow
def test_files_with_the_same_headings_keep_their_own_flags_and_rematches(tmp_path):
    state = "--state", tmp_path / "state", "--format", "json"
    club, other, golf = (tmp_path / name for name in ("club.csv", "other.csv", "golf.csv"))
    for file, row in ((club, "a,b,1,0"), (other, "c,d,1,0"), (golf, "e,f,70,72")):
        file.write_text(rows("p1,p2,score1,score2", row))
    cli("rate", club, other, *state)
    cli("rate", golf, "--low-wins", "--pool", "golf", *state)
    club.write_text(rows("p1,p2,score1,score2", "a,b,1,0", "c,d,1,0"))
    assert records_of(cli("rate", club, *state).stdout)["c"] == (2, 0, 0)
