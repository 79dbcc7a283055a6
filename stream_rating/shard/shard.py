"""A shard: the pipeline over one partition's pools, together with what is stored of them."""

from collections.abc import Callable, Iterator

from stream_rating.pipeline.core import Pipeline
from stream_rating.store.restore import Restored
from stream_rating.store.save import Saver
from stream_rating.store.schema import StoredRows


class Shard(Pipeline):
    def __init__(self, restored: Restored, is_ours: Callable[[str], bool] = lambda _: True) -> None:
        super().__init__(restored.registry, is_ours)
        self.cursor, self._saver, self.job = restored.cursor, restored.saver, restored.cursor.job

    def changed_rows(self) -> Iterator[StoredRows]:
        """Returns the rows that changed since the last save. The caller must store them atomically."""
        self.cursor.job = self.job
        return self._saver.changes(self.cursor)

    def all_rows(self) -> Iterator[StoredRows]:
        """Returns every row of the shard's state, for writing to an empty store."""
        self._saver = Saver.afresh(self.registry)
        return self.changed_rows()
