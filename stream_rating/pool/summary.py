"""What is told of a pool as a whole."""

from typing import Any

from stream_rating.model import convergence, parameters
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


def outline(pool: Pool) -> dict[str, Any]:
    counts = {"players": len(pool.slots), "matches": pool.matches}
    return {"pool": pool.name, "epoch": pool.model.epoch, "seq": pool.seq, "time": pool.latest, **counts}


def describe(registry: Registry, pool: Pool) -> dict[str, Any]:
    record, model = registry.record(pool), pool.model
    learnt = parameters.learnt(record)
    rating = model.initial + learnt["entrant"] + learnt["growth"] / 10  # as they enter their first match
    return outline(pool) | {
        "model": {name: model.value(name) for name in ("preset", "rule", "restriction", "initial", "team")},
        "newcomer": {"rating": rating, "sigma": learnt["initial_sigma"] if model.keeps_variance else None},
        "learnt": learnt | {"draw_rate": convergence.draw_rate(record)},
        "convergence": convergence.summarise(record)._asdict(),
    }
