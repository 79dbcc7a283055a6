"""Fixtures for the tests of the worker."""

import logging

import pytest

from stream_rating.pipeline import cost
from stream_rating.pipeline.controls import drop, refund, season
from stream_rating.store import save
from tests.support.cluster import App


@pytest.fixture
def small_steps(monkeypatch, caplog):
    """So that a few records take several steps, a season spans commits, and segments are retired."""
    caplog.set_level(logging.ERROR)
    monkeypatch.setattr(cost, "STEP", 12_000)
    monkeypatch.setattr(cost, "BATCH", 1000)
    monkeypatch.setattr(season, "PART", 3)
    monkeypatch.setattr(drop, "PART", 3)
    monkeypatch.setattr(refund, "PART", 3)
    monkeypatch.setattr(save, "SLACK", 20)


@pytest.fixture
def new(app):
    """A second app, on the same cluster."""
    with App(app.cluster, app.folder) as made:
        yield made
