"""Tables whose plainest reading gives a wrong board, and files that change between runs."""

import shlex

import pytest

from stream_rating import Rater
from tests.files.test_cases import records_of
from tests.files.test_files import read  # noqa: F401
from tests.support import cli

DOUBLES = ["ann,bob,cy,dee,6-3", "ann,cy,bob,dee,6-4", "ann,dee,bob,cy,6-1"]


def table(*lines):
    return "\n".join(lines).encode()


def records(matches):
    (rater := Rater()).rate_many(matches)
    return {each.player: (each.wins, each.draws, each.losses) for each in rater.leaderboard()}


@pytest.mark.parametrize(
    "header",
    [
        "Winner,Winner Partner,Loser,Loser Partner",
        "Winner,Partner,Loser,Partner",
        "Player 1,Partner 1,Player 2,Partner 2",
        "Home,Home Partner,Away,Away's partner",
    ],
)
def test_partners_join_their_side(read, header):  # noqa: F811
    found = records(read(table(f"{header},Score", *DOUBLES)))
    assert found == {"ann": (3, 0, 0), "bob": (1, 0, 2), "cy": (1, 0, 2), "dee": (1, 0, 2)}


@pytest.mark.parametrize("header", ["winner,loser,partner,note", "winner,loser,partner1,partner2"])
def test_partners_never_join_one_side_alone(read, header):  # noqa: F811
    assert set(records(read(table(header, "ann,bob,x,y", "bob,ann,y,x")))) == {"ann", "bob"}


def test_other_columns_of_players_draw_a_warning(read):  # noqa: F811
    read(table("Winner,Mit,Loser,Und,Score", *DOUBLES))
    assert "players also stand in ['Mit']" in "\n".join(read.told)


@pytest.mark.parametrize("scores", [("2-1", "1-3"), ("2:1", "1:3"), ("24-17", "10-31")])
def test_a_kick_off_time_is_no_score(read, scores):  # noqa: F811
    played = [f"Leeds,Hull,{scores[0]}", f"Hull,Leeds,{scores[1]}"]
    assert records(read(table("Home,Away,Score", *played, "Hull,Leeds,15:00")))["Hull"] == (0, 0, 2)


@pytest.mark.parametrize("scores", [("21:19", "21:15", "18:21"), ("3:1", "12:10", "2:4")])
def test_a_high_score_with_a_colon_is_no_kick_off_time(read, scores):  # noqa: F811
    assert records(read(table("Home,Away,Score", *(f"a,b,{score}" for score in scores))))["a"] == (2, 0, 1)


@pytest.mark.parametrize("unplaced", ["0,", "-1,", ",DNF", "NA,Retired"])
def test_a_non_finisher_is_last_however_that_is_marked(read, unplaced):  # noqa: F811
    races = ["A,ann,1,", "A,bob,2,", f"A,cy,{unplaced}", "B,ann,1,", "B,cy,2,", "B,bob,3,"]
    found = records(read(table("Race,Driver,Position,Status", *races)))
    assert (found["ann"], found["cy"]) == ((2, 0, 0), (0, 0, 2))


def test_places_may_be_counted_from_zero(read):  # noqa: F811
    races = ["A,ann,0", "A,bob,1", "B,bob,1", "B,ann,0", "C,ann,", "C,bob,"]
    assert records(read(table("Race,Driver,Position", *races)))["ann"] == (2, 0, 0)


def test_two_teams_with_roles_are_no_heats(read):  # noqa: F811
    assert len(read(table("match,player,place,hero", "1,a,1,tank", "1,b,1,mage", "1,c,2,tank", "1,d,2,mage"))) == 1


def boards_advised(file, *lines):
    file.write_bytes(table(*lines))
    asked = cli("rate", file, "--format", "json", status=2).stderr
    commands = [shlex.split(line)[1:] for line in asked.splitlines() if line.startswith("  stream-rating")]
    return [records_of(cli(*command).stdout) for command in commands]


@pytest.mark.slow
def test_heats_are_not_merged_in_silence(tmp_path):
    heats = ["100m,1,ann,1", "100m,1,bob,2", "100m,1,eve,3", "100m,2,cy,1", "100m,2,dee,2"]
    boards = boards_advised(tmp_path / "heats.csv", "Race,Heat,Runner,Place", *heats)
    assert [board["ann"] for board in boards] == [(1, 0, 0), (0, 1, 0)]


@pytest.mark.slow
@pytest.mark.parametrize(("low", "high"), [("72", "80"), ("E", "+3"), ("59:30.5", "1:00:02")])
def test_advice_on_scores_asks_whether_the_lowest_wins(tmp_path, low, high):
    rounds = [f"2025-01-{day},{row}" for day in (13, 20) for row in (f"ann,{low}", f"bob,{high}")]
    boards = boards_advised(tmp_path / "golf.csv", "Date,Player,Score", *rounds)
    assert [board["ann"] for board in boards] == [(2, 0, 0), (0, 0, 2)]


DATED = ["Date,Winner,Loser", "2025-01-13,ann,bob", "2025-01-14,bob,cy", "2025-01-15,ann,cy"]
LONG = ["Winner,Loser", *(f"p{number},q{number}" for number in range(250)), "bob,cy", "ann,bob"]
NUMBERED = ["id,Winner,Loser", "1,bob,cy", "2,ann,bob"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "name", "second", "status"),
    [
        (["Winner,Loser", "ann,bob", "bob,cy"], "games.csv", DATED, 2),
        (["Date,Winner,Loser", ",ann,bob", ",bob,cy"], "games.csv", DATED, 2),
        (DATED, "games.csv", [f"{DATED[0]},Time", *(f"{row},19:00" for row in DATED[1:])], 2),
        (DATED, "games (1).csv", [*DATED[:2], "2025-01-14,cy,bob", DATED[3]], 1),
        (LONG, "copy.csv", [*LONG[:-2], "cy,bob", LONG[-1]], 1),
        (NUMBERED, "games.csv", [NUMBERED[0], "1,ann,cy", "2,bob,cy", "3,ann,bob"], 2),
    ],
)
def test_a_rated_row_that_has_changed_does_not_count_again(tmp_path, first, name, second, status):
    state = "--state", tmp_path / "state"
    (tmp_path / "games.csv").write_bytes(table(*first))
    cli("rate", tmp_path / "games.csv", *state)
    (tmp_path / name).write_bytes(table(*second))
    cli("rate", tmp_path / name, *state, status=status)
    assert Rater.load(tmp_path / "state").player("bob").games == 2


RACE = ["race,player,place", "1,ann,1", "1,bob,2", "1,cy,3"]
LOG = ["date,team,opponent,result", "2025-01-13,ann,bob,W"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "name", "second", "record"),
    [
        (DATED, "games.csv", [DATED[0], DATED[3], "2025-01-20,ann,bob", "2025-01-21,ann,cy"], (4, 0, 0)),
        (DATED, "games.csv", [f"{DATED[0]},Notes", "2025-01-20,ann,bob,wet"], (3, 0, 0)),
        (DATED, "later.csv", [DATED[0], *DATED[2:], "2025-01-15,ann,bob"], (3, 0, 0)),
        (RACE, "later.csv", [RACE[0], "2,ann,1", "2,bob,2", "2,cy,0"], (2, 0, 0)),
        (RACE, "later.csv", [RACE[0], "2,ann,0", "2,bob,1", "3,ann,0", "3,bob,1"], (3, 0, 0)),
        (LOG, "later.csv", [LOG[0], "2025-01-20,bob,@ann,L"], (2, 0, 0)),
    ],
)
def test_a_later_export_adds_its_new_rows(tmp_path, first, name, second, record):
    state = "--state", tmp_path / "state", "--format", "json"
    (tmp_path / "games.csv").write_bytes(table(*first))
    cli("rate", tmp_path / "games.csv", *state)
    (tmp_path / name).write_bytes(table(*second))
    assert records_of(cli("rate", tmp_path / name, *state).stdout)["ann"] == record


@pytest.mark.slow
def test_low_wins_holds_for_a_like_file_and_for_a_new_column(tmp_path):
    state = "--state", tmp_path / "state", "--format", "json"
    for month, flags in (("Jan", ["--low-wins"]), ("Feb", [])):
        (file := tmp_path / f"{month}.csv").write_bytes(
            table("Event,Player,Score", f"{month},ann,72", f"{month},bob,80")
        )
        cli("rate", file, *flags, *state)
    file.write_bytes(table("Event,Player,Score,Notes", "Feb,ann,72,", "Feb,bob,80,", "Mar,ann,70,wet", "Mar,bob,71,"))
    assert records_of(cli("rate", file, *state).stdout)["ann"] == (3, 0, 0)
