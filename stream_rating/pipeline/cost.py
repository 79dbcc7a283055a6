"""Estimates of the work that events take, by which a step is bounded. The unit is a byte of input, or about 0.1 µs."""

from stream_rating.contract.events import Match
from stream_rating.contract.rules import RuleSpec
from stream_rating.model.state import MAX_BLOCK

STEP = 5_000_000  # a step ends here, so that it delays neither its commit, nor other shards, nor the group's heartbeats
BATCH = 25_000  # a batch ends here, so that its objects stay in the processor's cache
ROWS_SCANNED = 10  # of the match log, for one unit
LINE = 50  # of the ledger


def beyond_its_bytes(match: Match, rule: RuleSpec, pool_size: int, block_size: int = 0) -> int:
    """Estimates the cost of rating a match, on top of its size in bytes. It grows with the pairs of teams compared."""
    pairs = len(match.teams) * (len(match.teams) - 1) // 2
    seats = sum(map(len, match.teams))
    if rule.dense:
        players = pool_size + seats
        return BATCH + players * LINE + (pairs + players // 3) * players**2 // 50
    terms = seats * len(match.context or ()) + sum(map(len, match.features or ()))
    per_pair = 5 + (seats**2 // 10 + block_size**2 // 400 if seats <= MAX_BLOCK else 0)
    return terms * len(match.teams) // 2 + pairs * per_pair
