"""Ids for a table's rows. Each depends only on the rows before it, so a table that grows keeps them."""

from collections import Counter
from typing import Any

from xxhash import xxh3_64_hexdigest

from stream_rating.pipeline.decode import as_record


class RowIds:
    def __init__(self, undated: Counter[str]) -> None:
        """`undated` counts such rows of earlier files too: with no date, a like row in another file is another match."""
        self._undated, self._dated, self._given = undated, Counter[str](), Counter[tuple[str, str]]()
        self._first: dict[tuple[str, str, int], str] = {}

    def derived(self, event: dict[str, Any], context: str) -> str:
        """From the order of finishing and not the scores, since what `1-0` means can depend on later rows."""
        marks = event.get("ranks") or [-score for score in event["scores"]]
        place = {mark: at for at, mark in enumerate(sorted(set(marks)))}
        content = {name: event.get(name) for name in ("pool", "time", "teams")} | {
            "order": [place[mark] for mark in marks]
        }
        key, counts = (
            xxh3_64_hexdigest(as_record(content) + context.encode()),
            self._dated if "time" in event else self._undated,
        )
        counts[key] += 1
        return _numbered(key, counts[key])

    def given(self, pool: str, given: str, fingerprint: int) -> str:
        """An id column may repeat over distinct votes. Only the very same row again is a repeat."""
        self._given[pool, given] += 1
        return self._first.setdefault((pool, given, fingerprint), _numbered(given, self._given[pool, given]))


def _numbered(name: str, occurrence: int) -> str:
    return name if occurrence == 1 else f"{name}#{occurrence}"
