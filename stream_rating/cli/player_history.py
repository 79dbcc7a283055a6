"""Some players' changes in a run, as a table or a plot."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from stream_rating.cli.listings import Listing, time_in_words
from stream_rating.cli.options import check_picture
from stream_rating.contract.errors import RatingError, first_few, quoted
from stream_rating.contract.outcomes import STANDING_FIELDS, Outcome, RankedChange
from stream_rating.model.state import ELO_UNIT
from stream_rating.pool.registry import Registry

_COMPARED = 200_000  # names, for a suggestion


def check_plot(path: Path, players: list[str] | None) -> None:
    """Checks the flags before any match is rated."""
    if not players:
        raise RatingError("--plot draws players' histories: name them with --player.")
    check_picture(path)


def did_you_mean(typed: str, names: Iterable[str]) -> str:
    """A sentence that names the nearest spellings, or nothing. Part of a name will do."""
    folded, wanted = {name.casefold(): name for name in islice(names, _COMPARED) if name != typed}, typed.casefold()
    near = [*get_close_matches(wanted, folded, 3), *(name for name in folded if wanted in name.split())]
    return (
        f" Did you mean {' or '.join(quoted(folded[name]) for name in list(dict.fromkeys(near))[:3])}?" if near else ""
    )


class Follower:
    """Collects some players' changes. `names` fills as files are read, so a player can be given by id or by name."""

    def __init__(self, players: list[str], names: Mapping[str, str]) -> None:
        self._players, self._names = set(players), names
        self._rows: dict[tuple[str, str], list[dict[str, Any]]] = {}

    def watch(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            for own in outcome.changes:
                if own.player not in self._players and self._names.get(own.player) not in self._players:
                    continue
                others = [
                    self._names.get(each.player, each.player)
                    for each in outcome.changes
                    if each.team not in (own.team, None)
                ]
                place = outcome.ranks[own.team] if outcome.ranks and own.team is not None else None
                row = {
                    "time": outcome.time,
                    "event": outcome.type,
                    "place": place,
                    "against": first_few(others, 3),
                }
                numbers = {name: getattr(own, name) for name in ("before", "drift", "delta", "after", "sigma")}
                if isinstance(own, RankedChange):
                    numbers |= {name: getattr(own.standing, name, None) for name in STANDING_FIELDS}
                self._rows.setdefault((outcome.pool, own.player), []).append(row | numbers)

    def listings(self, registry: Registry) -> Iterator[Listing]:
        found = {name for _, player in self._rows for name in (player, self._names.get(player))}
        for player in sorted(self._players - found):
            known = chain(self._names.values(), *(pool.slots for pool in registry.pools.values()))
            raise RatingError(
                f"No event that was rated in this run changed {quoted(player)}.{did_you_mean(player, known)}"
            )
        has_ranks = any("points" in row for rows in self._rows.values() for row in rows)
        extra = STANDING_FIELDS if has_ranks else ()
        for (pool, player), rows in self._rows.items():
            who = {"player": self._names.get(player, player)} if len(self._players) > 1 else {}
            shown: list[dict[str, Any]] = [who | row | {name: row.get(name) for name in extra} for row in rows]
            yield Listing(pool, len(rows), (row | {"time": time_in_words(row["time"])} for row in shown), "changes")

    def plot(self, path: Path, pivots: Mapping[str, float] | None) -> None:
        """With a pivot for each pool, it is drawn on Elo's scale."""
        from stream_rating.analysis import plots

        traces, has_pools = {}, len({pool for pool, _ in self._rows}) > 1
        moments = {row["time"] for rows in self._rows.values() for row in rows}
        dated = None not in moments and len(moments) > 1  # for all or none, as they share an axis
        for (pool, player), rows in self._rows.items():
            when = (
                np.array([row["time"].replace(tzinfo=None) for row in rows], "M8[s]")
                if dated
                else np.arange(1, len(rows) + 1)
            )
            after, sigma = (np.array([row[name] for row in rows], float) for name in ("after", "sigma"))
            if pivots:
                after, sigma = pivots[pool] + (after - pivots[pool]) / ELO_UNIT, sigma / ELO_UNIT
            name = self._names.get(player, player)
            traces[f"{name}, {pool}" if has_pools else name] = when, after, sigma
        plots.histories(traces).savefig(path, dpi=150)
