"""The context values and features that a shard's pools have seen, each with its row of what was learnt about it."""

import heapq
import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from stream_rating.contract.errors import quoted
from stream_rating.model.state import SCALE, SPREAD, TERMS
from stream_rating.model.steps.contexts import relevance
from stream_rating.model.steps.effects import EFFECT_VARIANCE, SECOND_VARIANCE
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.pool import Pool, Term
from stream_rating.pool.table import NOT_NEEDED, ArrayTable, TextTable

log = logging.getLogger(__name__)

UNSEEN = 0  # the row that stands for any term which its pool does not have. It is never written.
# Why a match was rated without some of its fields, and what to say the first time.
LEFT_OUT = {
    "rule": "The rule of pool %s ignores `context`, `features` and `performance`. Only semi-optimal rates with them.",
    "limit": "Pool %s has all the names, or all the values of one name, that max_terms allows a context or a feature, so "
    "new ones are left out. Raise max_terms, or send fewer distinct values.",
}


class Terms(ArrayTable):
    def __init__(self, attempts: Attempts) -> None:
        super().__init__(TERMS, attempts)
        self.keys = TextTable("term-keys", Term, "terms", attempts)
        self.left_out = Counter[str]()  # matches, by reason, since this was last emptied
        self.told: set[str] = set()
        self.resize(UNSEEN + 1)
        self.segments[UNSEEN] = NOT_NEEDED

    def has_room(self, pool: Pool, term: Term) -> bool:
        """Each name has room for its own values, so a name with very many cannot shut another out."""
        names = pool.term_names[term.is_context]
        taken = len(names[term.name]) if term.name in names else len(names)
        return taken < pool.model.max_terms

    def add(self, pool: Pool, term: Term) -> int:
        """Returns the row of a term that is new to the pool."""
        row = self.append()
        self.rows["pool"][row] = pool.number
        self.reset(row)
        self.keys.write(row, term)
        self.index(pool, term, row)
        self.attempts.reversals.append((_unindex, pool, term))
        return row

    def reset(self, rows: Any) -> None:
        """Gives terms their prior."""
        self.write(rows, mean=0, variance=0, second_mean=0, second_variance=0, usual=1, measured=0)
        self.rows["variance"][rows, 0] = EFFECT_VARIANCE
        self.rows["second_variance"][rows, 0] = SECOND_VARIANCE

    def index(self, pool: Pool, term: Term, row: int) -> None:
        values = pool.term_names[term.is_context].setdefault(term.name, [])
        values.append(row)
        pool.terms[term] = row
        self.rows["first"][row] = values[0]
        self.rows["numeric"][row] = term.value is None

    def remove_all(self, pool: Pool) -> None:
        for term, row in reversed(list(pool.terms.items())):
            self.clear(row)
            self.keys.write(row, None)
            _unindex(pool, term)
            self.attempts.reversals.append((self.index, pool, term, row))

    def leave_out(self, reason: str, pool: Pool, matches: int = 1) -> None:
        self.left_out[reason] += matches
        self.attempts.reversals.append((self.left_out.subtract, {reason: matches}))
        if reason not in self.told:
            self.told.add(reason)
            log.warning(LEFT_OUT[reason], quoted(pool.name))

    def effects(self, pool: Pool, limit: int | None = None) -> list[dict[str, Any]]:
        """The effects in points, the most used first: for one unit of a number, or for having a text value."""
        matches = self.rows["matches"]
        features = [(-matches[row], str(term[1:]), term) for term, row in pool.terms.items() if not term.is_context]
        found = []
        for *_, term in heapq.nsmallest(len(features) if limit is None else limit, features):
            row = self.rows[pool.terms[term]]
            unit = SCALE / float(row["usual"][SPREAD]) ** 0.5
            effect = {
                "feature": term.name,
                "value": term.value,
                "points": float(row["mean"][0]) * unit,
                "sigma": float(row["variance"][0]) ** 0.5 * unit,
                "matches": int(row["matches"]),
            }
            found.append(effect)
        return found

    def contexts(self, pool: Pool) -> list[dict[str, Any]]:
        return [
            {
                "name": term.name,
                "value": term.value,
                "relevance": relevance(self.rows, row),
                "matches": int(self.rows["matches"][row]),
            }
            for term, row in sorted(each for each in pool.terms.items() if each[0].is_context)
        ]


def _unindex(pool: Pool, term: Term) -> None:
    """For the last value that was added under its name."""
    del pool.terms[term]
    names = pool.term_names[term.is_context]
    names[term.name].pop()
    if not names[term.name]:
        del names[term.name]


def terms_of(context: Mapping[str, str]) -> list[Term]:
    return [Term(True, name, value) for name, value in context.items()]


def rows_of(pool: Pool, context: Mapping[str, str]) -> list[int]:
    """The row of each context value, which is UNSEEN for one that the pool does not have."""
    if not pool.rule.reads_fields:
        return []
    return [pool.terms.get(term, UNSEEN) for term in terms_of(context)]


def unseen(pool: Pool, terms: Iterable[Term]) -> list[str]:
    """Names what a question mentions and the pool has never seen, such as `context mode:contrl`, so that a typo shows."""
    found = [] if pool.is_listed else [f"pool {pool.name}"]
    return found + [str(term) for term in dict.fromkeys(terms) if term not in pool.terms]
