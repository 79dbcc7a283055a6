"""Compiles the kernels at start-up, so that the first batch does not wait for numba."""

from stream_rating.contract.rules import RULES
from stream_rating.contract.settings import Model, Models
from stream_rating.pipeline.balance import balance
from stream_rating.pipeline.core import Pipeline, Sent
from stream_rating.pool.board import Board
from stream_rating.pool.registry import Registry
from stream_rating.pool.terms import LEFT_OUT

_WITH_FIELDS = b'{"id":2,"winner":"a","loser":"b","context":{"mode":"a"}}'
_WITHOUT_FIELDS = b'{"id":2,"winner":"a","loser":"b"}'
_SAMPLES = (
    b'{"type":"seed","player":"a","rating":0}',
    b'{"id":1,"winner":"a","loser":"b"}',
    _WITH_FIELDS,
    b'{"type":"adjust","id":1,"player":"a","by":1}',
    b'{"type":"void","id":1}',
    b'{"type":"season","id":1}',
    b'{"id":4,"winner":"a","loser":"b"}',
    b'{"type":"merge","id":2,"player":"a","into":"b"}',
    b'{"type":"undo","id":1,"seq":8}',
    b'{"type":"merge","id":1,"player":"a","into":"b"}',
    b'{"id":3,"winner":"a","loser":"b"}',  # which is refused, and so taken back
    b'{"type":"forget","player":"b"}',
)


_warm: set[tuple[str, bool]] = set()


def _kernels_of(model: Model) -> tuple[str, bool]:
    return model.spec.kernel, model.has_pool_block


def is_warm(model: Model) -> bool:
    return _kernels_of(model) in _warm


def warm_model(model: Model, with_fields: bool = True) -> None:
    samples = list(_SAMPLES)
    if not with_fields:
        samples[samples.index(_WITH_FIELDS)] = _WITHOUT_FIELDS
    registry = Registry(Models.of(model))
    registry.terms.told |= set(LEFT_OUT)  # the samples must draw no warning
    Pipeline(registry).run(map(Sent, samples), lambda outcomes: None)
    balance(registry, "default", b'{"parties":[1,2]}')
    Board.of(registry, registry.pools["default"], context={"mode": "a"})
    _warm.add(_kernels_of(model))


def warm_up(models: Models) -> None:
    for model in (models.default, *models.named.values()):
        if not is_warm(model):
            warm_model(model)


if __name__ == "__main__":  # for an image's build
    warm_up(Models(pools={rule: {"rule": rule} for rule in RULES} | {"arena": {"preset": "static"}}))
