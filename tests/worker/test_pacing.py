"""The share of a worker's time that queries get, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from stream_rating.worker import pacing


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.mark.parametrize("seconds", [0.001, 0.05, 1])
def test_a_flood_gets_two_fifths_of_the_time(clock, seconds):
    queries = pacing.QueryTime()
    taken = 0
    while clock.now < 1100:
        if queries.is_spent:
            clock.now += 0.001
        else:
            clock.now += seconds
            queries.charge(seconds)
            taken += seconds
    assert taken == pytest.approx(40, abs=2)
