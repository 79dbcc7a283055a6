"""One bad date must not spoil a pool."""

import json

import pytest

from stream_rating import Rater
from stream_rating.pipeline.core import Sent
from tests.support import as_bytes, cli
from tests.support.feeds import match
from tests.support.models import ratings, seeded

GOOD = [match(n) for n in range(1, 30)]
NOW_MS = 1_767_225_600_000


@pytest.mark.parametrize(
    "strays", [["1926-01-01"], [1], ["1900-01-01"] * 5, [1, "1926-01-01"], ["2062-01-01"], ["9999-01-01"]], ids=str
)
def test_stray_first_dates_get_no_good_match_refused_and_leave_the_clock_right(strays):
    rater = Rater()
    assert not rater.rate_many([*(match(100 + n, time=time) for n, time in enumerate(strays)), *GOOD]).refusals
    assert rater.describe()["time"].timestamp() == GOOD[-1]["time"]


def test_no_time_is_counted_from_a_date_that_was_decades_early():
    stray, undated = Rater(), Rater()
    stray.rate_many([match(0, time="1926-01-01"), *GOOD])
    undated.rate_many([match(0, time=None), *GOOD])
    assert ratings(stray) == ratings(undated)


def test_a_settled_pool_still_refuses_a_date_past_max_gap():
    assert [each.reason for _, each in Rater().rate_many([*GOOD, match(0, time="2080-01-01")]).refusals] == [
        "too-far-ahead"
    ]


def test_a_records_timestamp_shows_which_date_is_the_stray():
    def refused(*events):
        step = (rater := Rater())._shard.run([Sent(as_bytes(each), NOW_MS) for each in events], list)
        return [place for place, _ in step.refusals], rater.describe()["time"].year

    assert refused(*GOOD, match(0, time="2062-01-01")) == ([29], 2026)
    assert refused(match(0, time="2062-01-01"), GOOD[0]) == ([], 2026)
    assert refused(*(match(100 + n, time=f"{1872 + n}-01-01") for n in range(9)), *GOOD) == ([], 2026)  # a backfill
    assert refused(*(match(n, time=f"{2300 + n}-01-01") for n in range(9))) == ([], 2308)  # a game's own calendar


@pytest.mark.parametrize("rule", ["semi-optimal", "glicko", "elo"])
def test_a_void_undoes_the_drift_of_a_stray_date(rule):
    voided, clean = (seeded({"rule": rule}, {"top": 2100, "low": 1400}, sigma=40, time="2026-01-01") for _ in range(2))
    for rater in (voided, clean):
        rater.rate_many(GOOD)
    voided.rate(id="x", winner="top", loser="low", time="2062-01-01")
    voided.rate(type="void", id="x")
    assert voided.describe()["time"] == clean.describe()["time"]
    ours, theirs = (each.rate(winner="low", loser="top", time="2026-03-01").changes for each in (voided, clean))
    assert [each.after for each in ours] == pytest.approx([each.after for each in theirs], abs=1)


def test_a_table_blames_the_rows_that_are_decades_from_the_rest():
    rows = [f"2026-01-{day:02},a,b\n" for day in range(1, 9)]
    done = cli(
        "rate",
        "-",
        "--format",
        "json",
        stdin="".join(["date,winner,loser\n1926-01-01,b,a\n2062-01-01,b,a\n", *rows]).encode(),
        status=1,
    )
    assert "line 2: invalid-time" in done.stderr and "line 3: invalid-time" in done.stderr
    assert json.loads(done.stdout)[0]["games"] == 8
