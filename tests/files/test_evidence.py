"""Tables whose headings mislead. The data must settle the reading, or the reader must stop with advice that works."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from stream_rating import Rater, RatingError
from tests.files.test_files import AB, LOST, TIED, WON, read, results  # noqa: F401
from tests.support import ROOT, cli

CASES = Path(__file__).parent / "cases"
BA, HOME = {"teams": [["b"], ["a"]]}, {"home": 0}


@pytest.mark.parametrize(
    ("file", "layout", "matches", "players", "leader", "told"),
    [
        ("team-log-two-spellings.csv", {}, 3, 2, "Alder City", "'Birch Utd' is 'Birch United'"),
        ("flags-turn-off-mirror-check.csv", {"columns": {"first": "team_abbr", "second": "opp_abbr"}}, 2, 3, "ALD", "other side"),
        ("flags-turn-off-mirror-check.csv", {}, 2, 3, "ALD", "other side"),
        ("result-is-margin.csv", {}, 5, 3, "ALD", "difference of the scores"),
        ("result-in-words.csv", {}, 3, 3, "Alder", ""),
        ("corner-colours.csv", {}, 3, 3, "Ann Ash", "Left out 1"),
        ("go-results.csv", {}, 3, 3, "ann", ""),
        ("result-for-each-side.csv", {}, 4, 3, "ann", "w_result and b_result"),
        ("both-names-in-one-cell.csv", {}, 3, 3, "Ann Ash", "BOUT"),
        ("minus-one-is-unplayed.csv", {}, 2, 4, "11", "Left out 1"),
        ("pgn-forfeits.pgn", {}, 1, 2, "ann", "Left out 2 walkovers"),
        ("row-per-player-win-flag.csv", {}, 1, 4, "ann", "'position' was passed over"),
        ("race-named-by-track.csv", {}, 2, 3, "ann", "match from Track"),
        ("judgments-jsonl.jsonl", {"columns": {"result": "g1_winner"}}, 3, 2, "alpha", ""),
        ("ft-column.csv", {}, 3, 3, "Alder", ""),
        ("visitor-slash-neutral.csv", {}, 3, 3, "Alder", ""),
        ("wrapped-json.json", {}, 3, 3, "Alder", "under 'matches'"),
        ("low-score-wins.csv", {}, 2, 3, "cy", "--low-wins"),
        ("low-score-wins.csv", {"low_wins": True}, 2, 3, "ann", ""),
        ("count-column.csv", {}, 37, 3, "ann", ""),
        ("partners-in-one-cell.csv", {}, 3, 6, "ann & bob", "--team-separator '&'"),
        ("partners-in-one-cell.csv", {"team_separator": "&"}, 3, 4, "ann", ""),
        ("list-cells.jsonl", {}, 3, 4, "ann", ""),
        ("epoch-with-exponent.csv", {}, 3, 3, "ann", "in time order"),
        ("date-column-missed.csv", {}, 3, 2, "ALD", "time from gameday"),
    ],
)  # fmt: skip
def test_a_published_shape_is_read_rightly(read, file, layout, matches, players, leader, told):  # noqa: F811
    (rater := Rater()).rate_many(read((CASES / file).read_bytes(), **layout))
    assert (rater.describe()["matches"], len(rater.leaderboard()), read.refused) == (matches, players, [])
    assert rater.leaderboard()[0].player == leader
    assert told in "\n".join(read.told)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("team1,team2,winner,loser\na,b,1,0\nb,a,0,1", None),
        ("date,team,opponent,home,away,result\n2024-01-01,a,b,0,1,W", [AB | WON | {"home": 1}]),
        ("Home,Away,Home Team,Away Team\n1,1,a,b\n2,2,b,a", None),
        ("p1,p2,result\na,b,6-4 3-6 7-6(5)\na,b,\"21-15, 19-21, 9-21\"", [AB | WON, AB | LOST]),
        ("p1,p2,p2_won\na,b,TRUE\na,b,false", [AB | LOST, AB | WON]),
        ("model_a,model_b,winner_model_a,winner_model_b,winner_tie\na,b,0,1,0\na,b,0,0,1", [AB | LOST, AB | TIED]),
        ("home,away,result\na,b,Home Win\na,b,away win", [AB | WON | HOME, AB | LOST | HOME]),
        ("team1,team2,result\na,b,b won by 5 runs", [AB | LOST]),
        ("p1,p2,result\na,b,2\na,b,-3", [AB | WON, AB | LOST]),
        ("p1,p2,result\na,b,2-1 (0-1)\na,b,1-2 aet", [AB | {"scores": [2, 1]}, AB | {"scores": [1, 2]}]),
        ("WTeamID,WScore,LTeamID,LScore,WLoc\na,70,b,60,A", [AB | {"scores": [70, 60], "home": 1}]),
        ("winner;loser;forfeit\na;b;FALSCH\nb;a;WAHR", [AB | WON]),
        ("winner,loser,comment\na,b,Retired\na,b,Walkover\nb,a,Time forfeit", [AB | WON, BA | WON]),
        ("p1,p2,score1,score2,status\na,b,0,0,SCHEDULED\na,b,0,0,Postponed from May", [AB | {"scores": [0, 0]}]),
        ("p1,p2,score1,score2,finished\na,b,0,0,false\na,b,1,0,true", [AB | {"scores": [1, 0]}]),
        ("black,white,result\nb,a,B+R\nb,a,W+F", [AB | LOST | {"home": 1}]),
        ("team1,team2,result\n\"['a', 'c']\",['b'],1-0", [{"teams": [["a", "c"], ["b"]]} | WON]),
        ("date,finish\n2024-01-01,b > a = c", [{"teams": [["b"], ["a"], ["c"]], "ranks": [1, 2, 2]}]),
        ("team1,team2,ft,et\na,b,1-1,2-1\na,b,0-3,", [AB | {"scores": [2, 1]}, AB | {"scores": [0, 3]}]),
        ('{"sides":[{"white":5,"black":3}],"games":[{"white":"a","black":"b","winner":"black"}]}', [AB | LOST | HOME]),
        ("MATCHUP,WL\na @ b,W\na vs. b,L", [AB | WON | {"home": 1}, AB | LOST | HOME]),
        ("team,opponent,result\na,@b,W\na,vs b,L (OT)", [AB | WON | {"home": 1}, AB | LOST | HOME]),
        ("team,opponent,result\na,@Great Owls,W", [{"teams": [["a"], ["Great Owls"]]} | WON | {"home": 1}]),
        ("red,blue,score\nb,a,10-1", [AB | {"scores": [1, 10]}]),
        ("week,team,opponent,result\n1,a,b,W\n1,b,a,L\n2,a,b,W", [AB | WON, AB | WON]),
        ("match,player,rank,result\n1,a,5,loss\n1,b,30,win", [AB | {"ranks": [3, 1]}]),
        ("team_1,team_2,result_1,result_2\na,b,2,0\na,b,1,2", [AB | {"scores": [2, 0]}, AB | {"scores": [1, 2]}]),
        ("date,p1,p2,score1,score2\n2999-01-01,a,b,0,0", []),
        ("winner,loser,method\na,b,Draw\na,b,NC", [AB | TIED]),
        ("winner,loser,n\na,b,2", [AB | WON, AB | WON]),
        ("player,partner,opponent,result\na,c,b,W", [{"teams": [["a", "c"], ["b"]]} | WON]),
        ("p1,p2,loser\na,b,a", [AB | LOST]),
        ("p1,p2,result,state,notes\nNC,b,NC,NC,b forfeited a set", [{"teams": [["NC"], ["b"]]} | WON]),
        ("game_id,team,points\n1,a,3\n1,b,5", [AB | {"scores": [3, 5]}]),
        ("year,month,day,winner,loser\n2024,3,1,a,b\n2023,12,5,b,a", [BA | WON, AB | WON]),
        ('{"data":{"games":[{"home":{"name":"a"},"away":{"name":"b"},"score":{"home":1,"away":0}}]}}',
         [AB | HOME | {"scores": [1, 0]}]),
        ("date,white,black,result\n2024-01-01,a,b,1-0\n2024-01-01,b,a,0-1", [AB | WON | HOME, BA | LOST | HOME]),
    ],
)  # fmt: skip
def test_the_cells_settle_it(read, text, expected):  # noqa: F811
    if expected is None:
        with pytest.raises(RatingError, match="passed over"):
            read(text)
    else:
        assert (results(read(text)), read.refused) == (expected, [])


def rows(header, *some, times=1):
    return "\n".join([header, *some * times])


def log_of(games):
    """Each game from both sides, under headings that do not say so."""
    both = [(f"2024-01-{n + 1:02d},t{n},u{n},3,1", f"2024-01-{n + 1:02d},u{n},t{n},1,3") for n in range(games)]
    return rows("date,team1,team2,score1,score2", *(row for pair in both for row in pair))


def test_games_that_are_all_mirrored_count_once_and_a_lone_disagreement_is_refused(read):  # noqa: F811
    assert (len(read(log_of(12))), len(read(log_of(12), mirrored=False))) == (12, 24)
    assert len(read(rows("p1,p2,score1,score2,result", *["a,b,1,0,1"] * 10, "a,b,0,2,1"))) == 10
    assert read.refused == [(12, "invalid-field")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "cause", "flags"),
    [
        ((CASES / "judgments-jsonl.jsonl").read_text(), "No one column holds the result", "--column result=g1_winner"),
        (rows("p1,p2,result", "a,b,first", "a,b,zweiter"), "one side would win", "--result zweiter=second"),
        (rows("p1,p2,result", "a,b,x1", "a,b,x2"), "name neither side", "--result x1=first --result x2=second"),
        (rows("p1,p2,win", "a,b,", "a,b,yes"), "empty cell may be a loss", "--result =second"),
        (rows("p1,p2,score1,score2,winner", "a,b,68,72,a", "a,b,75,70,b"), "disagrees with the scores", "--low-wins"),
        (rows("Club night", "when,us,them,how", "3/4/2024,a,b,1-0", "5/4/2024,b,a,1-0"),
         "['when', 'us', 'them', 'how']", "--column first=us --column second=them --day-first"),
        (log_of(12) + "\n2024-02-01,x,y,1,0", "sides swapped", "--mirrored"),
        (rows("winner,loser,weight", "a,b,30", "b,a,2"), "Is it a margin", "--column weight="),
    ],
    ids=range(8),
)  # fmt: skip
def test_an_unclear_table_stops_and_the_advised_command_works(tmp_path, content, cause, flags):
    (tmp_path / "my games").write_text(content)
    done = cli("rate", "my games", "--state", "state", cwd=tmp_path, status=2)
    assert (cause in done.stderr, done.stdout) == (True, b"")
    advised = next(line for line in done.stderr.splitlines() if line.startswith("  stream-rating"))
    assert advised == f"  stream-rating rate 'my games' --state state {flags}"
    assert "dropped 0 as repeats, refused 0" in cli(*shlex.split(advised)[1:], cwd=tmp_path).stderr


def test_like_refusals_are_grouped():
    text = rows("winner,loser,date", *(f"a,b,soon {n}" for n in range(50)), *["a,b,2024-01-01"] * 60)
    told = cli("rate", "-", stdin=text.encode(), status=1).stderr
    assert (told.count(", line "), "45 more were refused as invalid-time" in told) == (5, True)


def test_names_in_events_that_differ_by_case_or_a_space_draw_the_warning():
    assert "'ann lee' and 'ann lee ' and 'Ann Lee'" in cli("rate", CASES / "near-same-names.jsonl").stderr


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frames_list_cells_are_teams(library):
    frame = library.DataFrame([json.loads(line) for line in (CASES / "list-cells.jsonl").read_text().splitlines()])
    assert set(Rater().rate_frame(frame)["player"]) == {"ann", "bob", "cy", "dee"}


@pytest.mark.parametrize(("column", "kind"), [("pool", "pools"), ("winner", "players")])
def test_names_that_are_spelt_alike_draw_a_warning(column, kind, tmp_path):
    games = pd.DataFrame({"winner": "a", "loser": "b"} | {column: ["blitz", "Blitz", "rapid"]})
    games.to_csv(tmp_path / "games.csv", index=False)
    games.to_json(tmp_path / "games.jsonl", orient="records", lines=True)
    warning = f"different {kind}: 'blitz' and 'Blitz'"
    assert all(re.search(warning, cli("rate", file).stderr) for file in tmp_path.iterdir())
    with pytest.warns(UserWarning, match=warning):
        Rater().rate_frame(games)


def test_a_frames_index_of_dates_orders_it():
    days = pd.DatetimeIndex(["2025-03-01", "2025-02-01", "2025-01-01"])
    ledger = Rater().rate_frame(pd.DataFrame({"winner": list("aab"), "loser": list("bba")}, index=days))
    assert list(ledger["row"]) == [2, 2, 1, 1, 0, 0]


def test_the_ids_of_a_tables_rows_are_those_that_states_already_hold(tmp_path):
    """tests/stored/tables.state was made from these four tables."""
    texts = [
        rows("winner,loser", 'é "x\\,b', "annulled,b", "a,b", "a,b"),
        rows("date,round,p1,p2,result", "2024-01-05 10:00:00.5,QF,annull,b,1-3", "2024-01-05,F,é,b,2-2"),
        rows("gameday,home,away,home_score,away_score", "2025-09-21,a,b,1,0", "2025-09-14,a,b,1,0"),
        rows("race,driver,points", "1,a,3", "1,b,5", "1,c,3"),
    ]
    state = shutil.copy(ROOT / "tests/stored/tables.state", tmp_path)
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
        told = cli("rate", tmp_path / f"{number}.csv", "--pool", f"t{number}", "--state", state).stderr
        assert ("Rated 0, " in told, "refused 0." in told) == (True, True), told
