"""Records are rounded to a thousandth of a point. The library's outcomes, which are exact, are the reference."""

import itertools
import json
import math
from decimal import Decimal

import pytest

from stream_rating import Rater
from stream_rating.contract.settings import Models
from stream_rating.pipeline.core import Pipeline, Sent
from stream_rating.pipeline.encode import encode_outcomes
from stream_rating.pool.registry import Registry
from tests.support.feeds import mixed


def records(settings, values, is_exact):
    pipeline, outcomes = Pipeline(Registry(Models(**settings))), []
    pipeline.is_exact = is_exact
    pipeline.run(map(Sent, values), outcomes.extend, math.inf)
    return [json.loads(line, parse_float=Decimal) for line in encode_outcomes(outcomes).splitlines()]


@pytest.mark.parametrize("settings", [{}, {"preset": "ladder"}, {"rule": "optimal"}, {"rule": "elo"}], ids=str)
def test_the_ledger_adds_up_in_decimals_and_no_number_changes_its_sign(settings):
    values = [value for _, value in itertools.islice(mixed(5, ["a"], moderated=True), 1500)]
    published, exact = (records(settings, values, is_exact) for is_exact in (False, True))
    assert len(published) > 1000
    for record, exact_record in zip(published, exact, strict=True):
        assert record.get("expected") == ([round(each, 6) for each in exact_record.get("expected", ())] or None)
        for line, exact_line in zip(record["changes"], exact_record["changes"], strict=True):
            assert line["before"] + line["drift"] + line["delta"] == line["after"]
            assert abs(line["after"] - exact_line["after"]) <= Decimal("0.0005")
            for name in ("drift", "delta"):
                assert abs(line[name] - exact_line[name]) <= Decimal("0.001")
                assert line[name] == 0 or line[name] * exact_line[name] > 0
            assert sum(line.get("why", {"result": line["delta"]}).values()) == line["delta"]
            numbers = [line["after"], line["delta"], line["sigma"] or 0, *line.get("offsets", {}).values()]
            assert numbers == [round(each, 3) for each in numbers]


def test_a_rater_stays_exact_when_it_is_loaded(tmp_path):
    Rater().save(tmp_path / "state")
    for rater in (Rater(), Rater.load(tmp_path / "state")):
        assert rater.rate(type="seed", player="ann", rating=1500.00025).changes[0].after == 1500.00025
