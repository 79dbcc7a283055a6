"""An app's setup: what all of its workers must agree on. It is the one record of the topic `NAME.settings`.

Its `life` goes through these states, and an app may retire from any of those marked *:

    Restoring → Restored ─┬→ Live*
    Starting ─────────────┼→ TakingOver*                  by --rebuild-from
                          └→ Following → TakingOver → Live*    by --follow, and then `promote`
"""

from functools import cached_property
from importlib.metadata import version

import msgspec
from msgspec import Struct

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models, StoredModels, as_models
from stream_rating.store.journal import compressed, decompressed
from stream_rating.store.schema import Landmark, Positions, sealed, unsealed

KEY = b"setup"
FORMAT = 2
RELEASE = version("stream-rating")


class Starting(Struct, tag=True):
    """A first worker is preparing the app."""

    copies: str | None = None  # the app whose state it has begun to copy


class Restoring(Struct, tag=True):
    """`restore` is writing its state."""


class Restored(Struct, tag=True):
    """No worker has run yet."""

    fingerprint: str  # a hash of the file
    backup_of: str | None = None
    journalled: list[int] = []  # by shard of that app: how much of its journal the file covers
    missing: list[str] = []  # those of its inputs that did not exist


class Following(Struct, tag=True):
    """It replays another app's journal as that grows, and reads no input."""

    app: str
    firsts: list[int]  # by partition of the journal: the number of the first event to replay
    mirrors: int | None = None  # if it writes the same records under the same epoch: that app's `revision`


class TakingOver(Following, kw_only=True, tag=True):
    """It replays the journal up to a cut, and then reads the inputs from there."""

    ends: list[int]


class Live(Struct, tag=True):
    pass


class Retired(Struct, tag=True):
    """A follower was promoted in its place, so it commits nothing more."""

    into: str


Life = Starting | Restoring | Restored | Following | TakingOver | Live | Retired


class Span(Struct):
    """Where one partition of `NAME.archive` holds the first events of the journal's: see archive.py."""

    start_offset: int
    end_offset: int
    end: int  # the number of the first event that it lacks


class Setup(Struct, dict=True):
    settings: StoredModels
    life: Life = msgspec.field(default_factory=Live)
    instance: str = ""  # random, to tell it from any earlier app of the same name
    origin: str | None = None  # the instance whose epoch it shares, if that is another
    # How often its settings or its release have changed, which its journal cannot replay.
    revision: int = 0
    release: str = ""
    # The inputs of the worker that started last, which it passes on to an app that goes on from it.
    inputs: list[str] = []
    transformed: str | None = None  # the input that is read through a transform, an envelope or a schema registry
    archive: dict[int, Span] = {}
    # For an app that goes on from another.
    ancestors: list[str] = []  # the first app of its history, and so on to the one that it goes on from
    followed: str | None = None  # the one whose journal it replayed
    base: StoredModels | None = None  # the settings that it inherited from that one
    inherited: list[str] = []  # more topics to read
    positions: Positions = {}  # where to start, in those and in the routed topic
    resume_at_ms: int | None = None  # or else, the timestamp to start from
    landmarks: list[Landmark] = []  # the record before each of `positions`

    @cached_property
    def models(self) -> Models:
        return as_models(self.settings)

    @property
    def author(self) -> str:
        """The same for all apps that write the same records."""
        return self.instance if self.origin is None else self.origin

    def encode(self) -> bytes:
        return bytes([FORMAT]) + (sealed(KEY, compressed(self))[1] or b"")


class _Format1(Struct):
    class Rebuild(Struct):
        app: str
        spans: list[dict[str, int]]

    settings: StoredModels
    inputs: list[str] | None = None
    transformed: str | None = None
    inherited: list[str] = []
    positions: Positions = {}
    resume_at_ms: int | None = None
    restored: str | None = None
    is_restoring: bool = False
    backup_of: tuple[str, list[int]] | None = None
    rebuild: Rebuild | None = None

    def migrated(self) -> Setup:
        app, journalled = self.backup_of or (None, [])
        life: Life = Live()
        if self.is_restoring:
            life = Restoring()
        elif self.rebuild:
            app = self.rebuild.app
            firsts, ends = ([span[name] for span in self.rebuild.spans] for name in ("first", "end"))
            life = TakingOver(app, firsts, ends=ends)
        elif self.restored and self.inputs is None:
            life = Restored(self.restored, app, journalled)
        return Setup(
            self.settings,
            life,
            instance=(self.restored or "")[:12],
            origin="",
            revision=1,
            inputs=self.inputs or [],
            transformed=self.transformed,
            ancestors=[app] if app else [],
            followed=app if self.rebuild else None,
            inherited=self.inherited,
            positions=self.positions,
            resume_at_ms=self.resume_at_ms,
        )


def decode_setup(value: bytes) -> Setup:
    if not 1 <= value[0] <= FORMAT:
        raise RatingError(f"The app's settings have format {value[0]}, and this release reads up to {FORMAT}: upgrade.")
    content = decompressed(unsealed(KEY, value[1:]))
    if value[0] == 1:
        return msgspec.msgpack.decode(content, type=_Format1).migrated()
    return msgspec.msgpack.decode(content, type=Setup)


def has_a_hole(app: str, shard: int, lost: int) -> RatingError:
    return RatingError(
        f"The history of {app} has a hole: the journal of shard {shard} lacks {lost:,} events, since it was cut. Follow "
        f"{app} under a new app id, which will start from its state. If that is lost, restore a backup that is newer than "
        "the hole, and start the new app's workers with --rebuild-from."
    )


def has_parted(app: str) -> RatingError:
    """For a follower that shares the other app's epoch."""
    return RatingError(
        f"This follower can no longer write the same records as {app}, whose settings or release have changed, or whose "
        f"machines round differently. Follow {app} under a new app id; on other machines, with a new --epoch."
    )
