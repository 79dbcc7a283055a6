"""Following one shard's commits from outside its worker, in its changelogs or in its journal."""

from collections import deque

import msgspec

from stream_rating.store import journal
from stream_rating.store.restore import Restore
from stream_rating.store.schema import CHANGELOGS, CURSOR, PHI, THETA, Damaged, Envelope, Progress, Row, decode_cursor
from stream_rating.store.shard import Shard
from stream_rating.worker.kafka.reading import Scanner
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.log import Fetched, Partition

_LAST_OFFSETS = 64  # of a journal, among which its last commit is first looked for


class Tail:
    """Reads a partition one commit at a time."""

    progress: Progress

    def __init__(self, scanner: Scanner, at: Partition) -> None:
        self._scanner, self._at = scanner, at
        self._fetched: deque[Fetched] = deque()
        self._next: int | None = None  # the offset to fetch from
        self._held: list[Fetched] = []  # of a commit whose end is yet to be read
        self.end_offset = 0  # of the last whole commit

    def _ends_commit(self, record: Fetched) -> bool:
        raise NotImplementedError

    def _take(self, records: list[Fetched]) -> None:
        raise NotImplementedError

    async def advance(self) -> bool:
        """Takes the next commit. Returns False if there is none yet."""
        while self._fetched or await self._fetch():
            self._held.append(record := self._fetched.popleft())
            if self._ends_commit(record):
                self._take(self._held)
                self._held, self.end_offset = [], record.offset + 1
                return True
        return False

    async def _fetch(self) -> bool:
        self._next = await self._scanner.first(self._at) if self._next is None else self._next
        self._fetched += await self._scanner.read(self._at, self._next, await self._scanner.end(self._at))
        self._next = self._fetched[-1].offset + 1 if self._fetched else self._next
        return bool(self._fetched)

    async def catch_up(self) -> None:
        """Takes every commit that was made before this call. Compaction may have left only a later cursor to end them."""
        end = await self._scanner.end(self._at)
        while self.end_offset < end and await self.advance():
            pass


class JournalTail(Tail):
    def _ends_commit(self, record: Fetched) -> bool:
        journal.span_of(record.value)
        if progress := journal.unpacked(record.value or b"").progress:
            self.progress = progress
        return progress is not None

    def _take(self, records: list[Fetched]) -> None:
        """Only the progress is needed."""

    async def catch_up(self) -> None:
        first, end, back = await self._scanner.first(self._at), await self._scanner.end(self._at), _LAST_OFFSETS
        while not self.end_offset:
            self._next, self._held = max(first, end - back), []
            await super().catch_up()
            if not self.end_offset and end - back <= first:
                raise Damaged(f"partition {self._at[1]} is empty")
            back *= 16
        await super().catch_up()


class ChangelogTail(Tail):
    def __init__(
        self, scanner: Scanner, topics: Topics, shard: int, table: str = THETA, with_phi: bool = False
    ) -> None:
        super().__init__(scanner, (topics.changelogs[table], shard))
        self._table, self.cursor_row = table, b""
        self._restore = Restore(CHANGELOGS if with_phi else [THETA])
        self._phi = ChangelogTail(scanner, topics, shard, PHI) if with_phi else None
        if self._phi:
            self._phi._restore = self._restore

    def _ends_commit(self, record: Fetched) -> bool:
        return record.key == CURSOR

    def _take(self, records: list[Fetched]) -> None:
        rows: list[Row] = [(record.key, record.value) for record in records if record.key]
        self._restore.load(self._table, rows)
        self.cursor_row = records[-1].value or b""

    @property
    def format(self) -> int | None:
        return msgspec.json.decode(self.cursor_row, type=Envelope).format if self.cursor_row else None

    @property
    def progress(self) -> Progress:  # type: ignore[override]
        if self.format == 1:  # whose cursor has the same name for its positions
            return msgspec.json.decode(self.cursor_row, type=Progress)
        return decode_cursor(msgspec.json.decode(self.cursor_row, type=Envelope)) if self.format else Progress()

    async def finish(self) -> Shard:
        """The shard as of the last commit that was taken."""
        while self._phi and self._phi.cursor_row != self.cursor_row and await self._phi.advance():
            pass
        return self._restore.finish()
