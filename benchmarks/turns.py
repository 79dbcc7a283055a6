"""Measuring in turns, since a machine's speed changes from one second to the next."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

TURNS = int(os.environ.get("TURNS", 7))


def in_turns(*sides: Callable[[], Any]) -> list[np.ndarray]:
    """Each side's results, by turn. Every other turn runs them in reverse, so that a trend favours none."""
    results = [[] for _ in sides]
    for turn in range(TURNS):
        order = list(zip(sides, results, strict=True))
        if turn % 2:
            order.reverse()
        for side, own in order:
            own.append(side())
    return [np.array(own) for own in results]


def spread(values: np.ndarray, form: str = ".2f") -> str:
    """The median, and the range."""
    return f"{np.median(values):{form}} ({values.min():{form}} to {values.max():{form}})"
