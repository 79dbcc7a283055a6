"""Match files as people have them."""

import bz2
import gzip
import io
import json
import lzma
import math
import random
import resource
import zipfile
from datetime import date
from itertools import groupby

import openpyxl
import pandas as pd
import polars as pl
import pytest

from stream_rating import Rater, RatingError
from stream_rating.contract.line_up import ranks_by
from stream_rating.contract.settings import Hints
from stream_rating.files import tables
from stream_rating.files.read import Reader
from tests.support import cli, data, jsonl
from tests.support.models import ratings

HEADER = ["Date", "Player 1", "Player 2", "Result"]
GAMES = [
    (date(2024, 3, 2), "Zoë", "René", "3:1"),
    (date(2024, 1, 25), "Ann", "Zoë", "2:2"),
    (date(2024, 3, 14), "René", "Ann", "0:4"),
]


def sheet(separator=",", day="%Y-%m-%d", header=HEADER, cell=str, end="\n"):
    rows = [header, *([when.strftime(day), *rest] for when, *rest in GAMES)]
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def workbook(*above):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    results = book.create_sheet("Results")
    for row in (*above, HEADER, *GAMES):
        results.append(row)
    book.save(out)
    return out.getvalue()


def parquet():
    pl.DataFrame(GAMES, HEADER, orient="row").write_parquet(out := io.BytesIO())
    return out.getvalue()


RECORDS = [dict(zip(HEADER, (str(when), *rest), strict=True)) for when, *rest in GAMES]
PGN = """[Event "Club [A]"]\n[Date "2024.03.??"]\n[White "Player, \\"A\\""]\n[WhiteTeam "x"]\n[Black "b"]\n[Result "1/2-1/2"]\n
1. e4 { [%clk 0:03:00]\n[White "no tag"] } e5 ; [Black "nor this"]\n1/2-1/2\n
[White "b"]\n[Black "c"]\n[Result "*"]\n\n*\n
[UTCDate "2024.01.02"]\n[UTCTime "10:30:00"]\n[White "c"]\n[Black "b"]\n[Result "0-1"]\n\n0-1\n"""
SAVED_AGAIN = {
    "semicolons": sheet(";"),
    "tabs": sheet("\t"),
    "bars": sheet("|"),
    "quoted": sheet(cell=lambda text: f'"{text}"', end="\r\n"),
    "old Mac": sheet(end="\r"),
    "BOM": sheet().encode("utf-8-sig"),
    "UTF-16": sheet("\t").encode("utf-16"),
    "Windows-1252": sheet(";").encode("cp1252"),
    "decomposed accents": sheet().replace("ë", "e\u0308"),
    "a comma in a heading": sheet(";", header=[*HEADER, "Notes, if any"]),
    "title": "Club ladder, 2024\n\n" + sheet(";"),
    "empty rows": sheet(end="\n,,,\n\n"),
    "upper case": sheet(header=["DATE", "PLAYER_1", "PLAYER_2", "RESULT"]),
    "stray spaces": sheet(cell=lambda text: f" {text}\u00a0"),
    "decimal commas": sheet(";", header=["Date", "Team A", "Team B", "Score A", "Score B"]).replace(":", ",0;"),
    **{
        day: sheet(";", day)
        for day in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y")
    },
    "gzip": gzip.compress(sheet().encode()),
    "bzip2": bz2.compress(sheet().encode()),
    "xz": lzma.compress(sheet().encode()),
    "xlsx": workbook(["Club ladder"], []),
    "Parquet": parquet(),
    "JSON": json.dumps(RECORDS, indent=1),
    "JSONL": jsonl(RECORDS),
    "JSONL in UTF-16": jsonl(RECORDS).decode().encode("utf-16"),
}


@pytest.fixture
def read(tmp_path):
    def events_of(content, **layout):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        events_of.told, events_of.refused = told, refused = [], []
        reader = Reader(Hints(**layout), told.append, lambda line, refusal: refused.append((line.line, refusal.reason)))
        events_of.lines = [line for lines in reader.read(str(tmp_path / "file")) for line in lines]
        return [json.loads(line.record) for line in events_of.lines if line.record.startswith(b'{"pool"')]

    return events_of


def results(events):
    """Without the ranks that only repeat the scores."""
    for event in events:
        if "scores" in event:
            assert event.pop("ranks") == ranks_by(event["scores"])
    return [{name: value for name, value in event.items() if name not in ("id", "pool", "time")} for event in events]


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same_events(read, way):
    clean = read(sheet())
    assert [(event["time"][:10], event["teams"], event["scores"]) for event in clean] == [
        ("2024-01-25", [["Ann"], ["Zoë"]], [2, 2]),
        ("2024-03-02", [["Zoë"], ["René"]], [3, 1]),
        ("2024-03-14", [["René"], ["Ann"]], [0, 4]),
    ]
    assert read(SAVED_AGAIN[way]) == clean
    assert (len(read.told), read.refused) == (4, [])


AB, WON, TIED, LOST = {"teams": [["a"], ["b"]]}, {"ranks": [1, 2]}, {"ranks": [1, 1]}, {"ranks": [2, 1]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Div,Date,HomeTeam,AwayTeam,FTHG,FTAG,FTR,HS,AS\nE0,14/08/99,a,b,2,0,H\n,,,,,,,,",
            [AB | {"scores": [2, 0], "home": 0}],
        ),
        ("home,away,home_score,away_score,neutral\na,b,1,1,TRUE\na,b,NA,NA,FALSE", [AB | {"scores": [1, 1]}]),
        ("neutral,team1,team2,elo1,score1,score2\n0,a,b,9,3,7", [AB | {"scores": [3, 7], "home": 0}]),
        ("model_a,model_b,winner\na,b,model_b\na,b,tie (bothbad)\na,b,both_bad", [AB | LOST, AB | TIED, AB | TIED]),
        ("model_a,model_b,winner\nb,a,a", [{"teams": [["b"], ["a"]]} | LOST]),
        ("left,right,winner\na,b,left\na,b,L\na,b,R", [AB | WON, AB | WON, AB | LOST]),
        ("winner1,winner2,loser,result\na,NA,b,D\na,-,b,1/2-1/2", [AB | TIED, AB | TIED]),
        ("game_id,team,opponent,result\n7,a,b,2\n7,b,a,0\n8,a,b,1", [AB | WON, AB | TIED]),
        ("team1.name,team1.code,team2.name,team2.code,result\na,A,b,B,1-0", [AB | WON]),
        ("race,driver,place\n1,a,1º\n1,b,2着", [AB | WON]),
        ("winner,loser\n8.00,8.5\n8,b", [{"teams": [["8"], ["8.5"]]} | WON, {"teams": [["8"], ["b"]]} | WON]),
        pytest.param("winner,loser,prompt\na,b," + "x" * 200_000, [AB | WON], id="a long cell"),
        ("Player 1,Player 2,Winner\na,b,B\na,b,Draw\na,b,1\na,b,2", [AB | LOST, AB | TIED, AB | WON, AB | LOST]),
        (
            "White;Black;Result\na;b;1-0\na;b;½-½\na;b;0,5-0,5\na;b;+:-",
            [AB | each | {"home": 0} for each in (WON, TIED, TIED)],
        ),
        ("p1,p2,result\na,b,0\na,b,0.5", [AB | LOST, AB | TIED]),
        ("player,opponent,outcome\na,b,W\na,b,L", [AB | WON, AB | LOST]),
        (
            "winner1_id,winner2_id,loser1_id,loser2_id,score\n1,2,3,4,6-4 6-4\n1,2,3,4,W/O",
            [{"teams": [["1", "2"], ["3", "4"]]} | WON],
        ),
        ("race,driver,position\n1,a,1\n2,a,2nd\n1,b,2\n2,b,1\n2,c,DNS", [AB | WON, AB | LOST]),
        ("race,runner,place,time\n1,a,1,9.58\n1,b,2,9.71", [AB | WON]),
        ("team,opponent,score,opponent_score\na,b,2,0\na,b,1,2", [AB | {"scores": [2, 0]}, AB | {"scores": [1, 2]}]),
        ("team,opponent,GF,GA\na,b,2,0", [AB | {"scores": [2, 0]}]),
        ("Player 1,Score,Player 2,Score.1\na,2,b,1", [AB | {"scores": [2, 1]}]),
        ("Away,Score,Home,Score\nb,0,a,2", [AB | {"scores": [2, 0], "home": 0}]),
        ("player,opponent,score\na,b,0\na,b,0.5", [AB | LOST, AB | TIED]),
        ("left,right,result\na,b,W\na,b,L", [AB | WON, AB | LOST]),
        ("winner,loser,result\na,b,2-1\na,b,W/O", [AB | WON]),
        ("p1,p2,result\na,b,1-0\na,b,0-0", [AB | WON, AB | TIED]),
        ("winner,loser\nJosé,★Ann★", [{"teams": [["José"], ["★Ann★"]]} | WON]),
        ("race,driver,team,place\n1,a,x,1\n1,b,x,2", [AB | WON]),
        ("game,player,team,score\n1,a,x,5\n1,b,y,2\n1,c,x,1", [{"teams": [["a", "c"], ["b"]], "scores": [6, 2]}]),
    ],
)
def test_each_layout_needs_no_flags(read, text, expected):
    assert results(read(text)) == expected
    assert not read.refused


@pytest.mark.parametrize(
    "when",
    ["202401051830", "20240105183000", "5 Jan 2024 20:30 UTC+2", "Fri Jan 05 2024 13:30:00 GMT-0500 (Eastern Time)"],
)
def test_spellings_of_one_moment(read, when):
    assert read(f"date,winner,loser\n{when},a,b")[0]["time"] == "2024-01-05T18:30:00Z"


def test_an_unknown_partner_or_a_date_of_six_figures_is_refused(read):
    assert read("date,winner1,winner2,loser1,loser2\n,a,TBD,c,d\n240105,a,b,c,d") == []
    assert read.refused == [(2, "empty-team"), (3, "invalid-time")]


def test_pgn(read):
    events = read(PGN)
    assert results(events) == [
        {"teams": [["c"], ["b"]], "home": 0} | LOST,
        {"teams": [['Player, "A"'], ["b"]], "home": 0} | TIED,
    ]
    assert [event["time"] for event in events] == ["2024-01-02T10:30:00Z", "2024-03-01T00:00:00Z"]
    assert "Left out 1 without a result, on lines 12." in read.told[-1]


def test_ties_in_date_go_by_round_unless_the_order_is_kept(read):
    text = "date,round,winner,loser\n" + "".join(
        f"20240101,{each},{each},x\n" for each in ("F", "SF", "R128", "Q2", "R16", "QF")
    )
    assert [event["teams"][0][0] for event in read(text)] == ["Q2", "R128", "R16", "QF", "SF", "F"]
    assert read(text, keep_order=True)[0]["teams"][0] == ["F"]


def test_what_is_wrong_with_a_row_is_told_with_its_line(read):
    text = "date,left,right,winner\n,José,b,left\n,jose,b,left\n,a,b,best\nsoon,a,b,left\n,a,,left\n,a,x,y,left"
    assert len(read(text)) == 2
    assert sorted(read.refused) == [(4, "no-result"), (5, "invalid-time"), (6, "empty-team"), (7, "invalid-field")]
    assert "'José' and 'jose'" in read.told[-1]


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("date,winner,loser\n03/04/2024,a,b", "--day-first"),
        ("date,winner,loser\n13/04/2024,a,b\n04/13/2024,a,b", "mix"),
        ("1,2,3,4\n5,6,7,8", "no header"),
        (",us,them,n,m\n1,x,y,2,7\n2,y,x,1,5", "'us', 'them'"),
        ("x,y,z\n1,2,3", "--column first=NAME"),
        ("team,opponent,points,conceded\na,b,2,1", "one side's score"),
        ("home,away\na,b", "--column result=NAME"),
        ("p1,p2,p3,p4,result\na,b,c,d,1", "first=A\\+B"),
        ('winner,loser\n"a,b\nc,d\ne,f\n', "not closed"),
        (workbook()[:300], "not valid xlsx"),
        (parquet()[:100], "not valid Parquet"),
        ('[{"winner":"a",', "not valid JSON"),
        ('```json\n[{"winner":"a","loser":"b"}]\n```', "Markdown fence"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(read, content, told):
    with pytest.raises(RatingError, match=told):
        read(content)


def test_flags_and_settings_map_any_other_layout(tmp_path):
    (tmp_path / "c.toml").write_text(
        'day-first = true\n[columns]\nfirst = "us+pal"\nsecond = "them"\nresult = "how"\npool = "kind"'
    )
    text = b"date,us,pal,them,how,kind\n03/04/2024,a,b,c,1-0,clay\n"
    flags = [
        "--day-first",
        *(f"--column={each}" for each in ("first=us+pal", "second=them", "result=how", "pool=kind")),
    ]
    by_flags, by_file = (
        cli("rate", "-", "--events", "-", *how, stdin=text).stdout for how in (flags, ["--config", tmp_path / "c.toml"])
    )
    assert by_flags == by_file
    outcome = json.loads(by_flags)
    assert (outcome["pool"], outcome["time"][:10], [each["team"] for each in outcome["changes"]]) == (
        "clay",
        "2024-04-03",
        [0, 0, 1],
    )


@pytest.mark.parametrize("header", ["note", "id"])
def test_rating_a_table_again_adds_only_its_new_rows(tmp_path, header):
    file, rows = tmp_path / "club.csv", [f"{header},voter,winner,loser", "1,u,a,b", "1,v,a,b", "2,u,b,a"]
    for added, told in (([], "Rated 3, dropped 0"), ([], "Rated 0, dropped 3"), (["1,w,a,b"], "Rated 1, dropped 3")):
        file.write_text("\n".join(rows + added))
        assert told in cli("rate", file, "--state", tmp_path / "state").stderr


def test_a_later_row_or_another_file_changes_no_id(tmp_path):
    first, second, state = tmp_path / "1.csv", tmp_path / "2.csv", ("--state", tmp_path / "state")
    for file in (first, second):
        file.write_text("home,away,result\na,b,1-0\n")
    assert "Rated 2, dropped 1" in cli("rate", first, second, first).stderr
    cli("rate", first, *state)
    first.write_text("home,away,result\na,b,1-0\nc,d,2-1\n")  # now 1-0 is a score, so the first row differs
    assert "Rated 1, dropped 0 as repeats, refused 1" in cli("rate", first, *state, status=1).stderr


def test_a_comma_that_may_mark_thousands_or_a_cell_too_many_is_refused(read):
    assert read('p1,p2,score1,score2,note\na,b,"1,250",980,\nx, y,b,1,0,note') == []
    assert sorted(read.refused) == [(2, "invalid-field"), (3, "invalid-field")]


def board_of(*arguments, **options):
    return {
        row["player"]: row["rating"]
        for row in json.loads(cli("rate", *arguments, "--format", "json", **options).stdout)
    }


@pytest.mark.parametrize("name", ["atp_matches_2024", "atp_matches_doubles_2020", "crowd-comparisons", "nfl_games"])
def test_published_files_are_rated_with_no_flags(name):
    rows = pl.read_csv(file := data(f"raw/{name}.csv"), infer_schema=False, truncate_ragged_lines=True)
    played = len(rows) - (rows["score"].str.contains("(?i)W/O|walkover").sum() if "score" in rows else 0)
    assert f"Rated {played:,}, dropped 0 as repeats, refused 0." in cli("rate", file).stderr


def test_the_international_results_are_the_end_of_the_football_history():
    events = gzip.decompress(data("football.jsonl.gz").read_bytes()).splitlines()[-3000:]
    assert board_of(data("raw/international-results.csv")) == pytest.approx(
        board_of("-", stdin=jsonl(events)), abs=1e-9
    )


def test_reversing_a_tennis_season_changes_only_the_order_within_a_round(read):
    header, *rows = data("raw/atp_matches_2024.csv").read_text().splitlines()

    def date_and_round(pair):
        cells = rows[pair[1].line - 2].split(",")
        return cells[5], cells[25]

    rounds = groupby(zip(read("\n".join([header, *rows])), read.lines, strict=True), date_and_round)
    (each_round_reversed := Rater()).rate_many([event for _, some in rounds for event, _ in reversed(list(some))])
    (all_reversed := Rater()).rate_many(read("\n".join([header, *reversed(rows)])))
    assert len(ratings(all_reversed)) > 400
    assert ratings(all_reversed) == ratings(each_round_reversed)


def test_names_history_formulas_and_predictions(tmp_path):
    text = b"date,winner_id,winner_name,loser_id,loser_name\n2024-01-01,1,=cmd(),2,Bo\n2024-01-02,1,=cmd(),3,Bo\n"
    lines = cli("rate", "-", "--format", "csv", "--state", tmp_path / "state", stdin=text).stdout.decode().splitlines()
    assert (lines[0], lines[1][:20]) == (
        "pool,rank,player,name,rating,sigma,games,provisional,wins,draws,losses,last_played,sigma_now,low,high",
        "default,1,1,'=cmd(),",
    )
    shown = cli("rate", "-", "--player", "=cmd()", "--plot", tmp_path / "p.png", "--format", "json", stdin=text).stdout
    assert [(row["time"], row["against"]) for row in json.loads(shown)] == [("2024-01-01", "Bo"), ("2024-01-02", "Bo")]
    assert (tmp_path / "p.png").read_bytes()[:4] == b"\x89PNG"
    done = cli("predict", "1+9", "2+3", "--state", tmp_path / "state", "--format", "json")
    expected = Rater.load(tmp_path / "state").predict(teams=[[1, 9], [2, 3]]).expected
    assert [row["expected"] for row in json.loads(done.stdout)] == expected
    assert "no player '9'" in done.stderr


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_in_and_out(read, library):
    rater, rows = Rater(), [*GAMES, (None, "Ann", "Zoë", None)]
    frame = library.DataFrame(dict(zip(HEADER, map(list, zip(*rows, strict=True)), strict=True)))
    with pytest.warns(UserWarning, match="Left out 1 without a result"):
        ledger = rater.rate_frame(frame)
    changes = [change for outcome in Rater().rate_many(read(sheet())).outcomes for change in outcome.changes]
    assert (list(ledger["row"]), list(ledger["after"])) == ([1, 1, 0, 0, 2, 2], [change.after for change in changes])
    board = rater.leaderboard_frame(library.__name__)
    assert isinstance(ledger, library.DataFrame)
    assert isinstance(board, library.DataFrame)
    assert list(board["player"]) == list(ratings(rater))


@pytest.mark.parametrize(
    "way", ["semicolons", "quoted", "%d/%m/%Y", "%B %d, %Y", "xlsx", "Parquet", "JSON", "JSONL", "gzip", "PGN", "races"]
)
@pytest.mark.slow
def test_no_mutation_of_a_file_crashes_the_reader(read, way):
    sample = (SAVED_AGAIN | {"PGN": PGN, "races": "race,driver,team,points,date\n1,a,x,1,2024\n1,b,y,2,2024\n"})[way]
    sample, rng, outcomes = sample.encode() if isinstance(sample, str) else sample, random.Random(way), set()
    pieces = [
        *(bytes([each]) for each in b'",;\n\r\0{}[]\\-:/.9\xff'),
        b"",
        b"1e999",
        b"99999",
        "²".encode(),
        b"score",
        b"winner",
    ]
    for _ in range(300):
        value = bytearray(sample)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(value))
            value[at : at + rng.randrange(4)] = rng.choice(pieces)
        try:
            rated = Rater().rate_many(read(bytes(value)))
            assert all(math.isfinite(change.after) for each in rated.outcomes for change in each.changes)
            outcomes.add("refused" if rated.refusals else "read")
        except RatingError:
            outcomes.add("refused")
    assert "refused" in outcomes


def zipped(size):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(size))
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "told"),
    [
        (
            "a.csv.gz",
            lambda: gzip.compress(b"winner,loser\n") + gzip.compress(b"a,b\n" * 2**20) * 2000,
            "unpacks to over",
        ),
        ("a.jsonl.gz", lambda: gzip.compress(b"x" * 2**22) * 2000, "with no event"),
        ("b.jsonl.gz", lambda: gzip.compress(b"\n" * 2**22) * 2000, "with no event"),
        ("a.xlsx", lambda: zipped(2**27), "unpacks to over"),
        ("wide.csv", lambda: b"winner,loser" + b",x" * 3000, "2,000 columns"),
        ("huge.csv", lambda: b"winner,loser\n", "1 GiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_input_past_a_limit_is_refused_within_1_gib(tmp_path, name, make, told):
    with (tmp_path / name).open("wb") as file:
        file.write(make())
        file.truncate(2**31 if name == "huge.csv" else None)
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))}
    assert told in cli("rate", tmp_path / name, status=2, **capped).stderr


@pytest.mark.parametrize("way", ["tabs", "Parquet"])
def test_too_many_rows(read, monkeypatch, way):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(RatingError, match="over 2 rows"):
        read(SAVED_AGAIN[way])
