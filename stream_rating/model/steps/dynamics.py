"""What happens to a skill between matches. Each step takes duals or plain floats."""

from stream_rating.model.compiled.dual import Dual, exp, inverse_root, value
from stream_rating.model.compiled.jit import step
from stream_rating.model.steps.tuning import Eta

GROWTH_GAMES = 1000


@step
def widen(variance: Dual, days: float, eta: Eta) -> tuple[Dual, float]:
    """The variance after drift, and the factor on its row and column of Φ that holds it to its ceiling."""
    ceiling = max(1.0, value(eta.variance), value(variance))
    wider = variance + eta.per_day * days + eta.per_game
    return wider, 1.0 if value(wider) <= ceiling else inverse_root(value(wider) / ceiling)


@step
def reversion(days: float, eta: Eta) -> Dual:
    """The share of a lead that outlasts this many days."""
    return exp(eta.reversion * -days)


@step
def practice(games: int, eta: Eta) -> Dual:
    """What a player gains by playing one more game."""
    return eta.growth * (1 / (games + 10) if games < GROWTH_GAMES else 0.0)
