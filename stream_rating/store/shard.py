"""A shard: the pipeline over one partition's pools, together with what is stored of them."""

from collections.abc import Iterator

from stream_rating.contract.settings import Models
from stream_rating.pipeline.controls import snapshot
from stream_rating.pipeline.core import Pipeline
from stream_rating.pool import adoption
from stream_rating.pool.registry import Registry
from stream_rating.store.save import Saver
from stream_rating.store.schema import Cursor, StoredRows


class Shard(Pipeline):
    def __init__(self, registry: Registry, cursor: Cursor, saver: Saver) -> None:
        super().__init__(registry)
        self.cursor = cursor  # at commit 0 if nothing was ever stored
        self.job = cursor.job
        self._saver = saver

    @classmethod
    def empty(cls, models: Models) -> "Shard":
        registry = Registry(models)
        return cls(registry, Cursor(), Saver(registry))

    def adopt(self, models: Models, strict: bool = True) -> None:
        """Takes new settings. A pool that cannot honour them raises `RatingError` or, if not `strict`, keeps its own."""
        unsettled = adoption.adopt(self.registry, models, strict)
        if self.writes_snapshots:
            with self.registry.attempts:  # no event will say whose `provisional` or points have changed
                self.registry.pool_rows.write([pool.number for pool in unsettled if pool.slots], unpublished=True)
            self.job = self.job or snapshot.next_due(self.registry)

    def changed_rows(self) -> Iterator[StoredRows]:
        """Returns the rows that changed since the last save. The caller must store them atomically."""
        self.cursor.job = self.job
        return self._saver.changes(self.cursor)

    def all_rows(self) -> Iterator[StoredRows]:
        """Returns every row of the shard's state, for writing to an empty store."""
        self._saver = Saver.afresh(self.registry)
        return self.changed_rows()
