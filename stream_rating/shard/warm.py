"""Compiling ahead of need."""

from typing import NamedTuple, get_args

from stream_rating.contract.settings import Models, Rule
from stream_rating.pool.registry import Registry
from stream_rating.shard.restore import TABLES, Restore
from stream_rating.shard.shard import Shard


class _Sample(NamedTuple):
    value: bytes
    timestamp: int = 0


_SAMPLES = [
    _Sample(b'{"type":"seed","player":"a","rating":0}'),
    _Sample(b'{"id":1,"winner":"a","loser":"b"}'),
    _Sample(b'{"type":"adjust","id":1,"player":"a","by":1}'),
    _Sample(b'{"type":"season"}'),
    _Sample(b'{"type":"forget","player":"b"}'),
]


def warm_up(models: Models) -> None:
    """Runs every kernel that these settings can need, by rating, storing and restoring a match under each rule."""
    for model in {model.rule: model for model in (models.default, *models.named.values())}.values():
        shard, restore = Shard(Registry(Models(**model.model_dump())), None), Restore()
        shard.apply(_SAMPLES)
        shard.apply([_Sample(b'{"winner":1,"loser":2}')] * 64)
        for rows in shard.changed_rows():
            for table, changed in zip(TABLES, rows, strict=True):
                restore.load(table, changed)
        restore.finish(None)


if __name__ == "__main__":  # for an image's build
    warm_up(Models(pools={rule: {"rule": rule} for rule in get_args(Rule)}))
