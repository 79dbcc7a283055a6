"""An app's setup: what all of its workers must agree on. It is the one record of the topic `NAME.settings`."""

from functools import cached_property

import msgspec

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models, StoredModels, as_models
from stream_rating.store.journal import compressed, decompressed
from stream_rating.store.schema import Positions, sealed, unsealed

KEY = b"setup"
FORMAT = 1


class Span(msgspec.Struct):
    """The events to replay from one partition of a journal, by their numbers."""

    first: int
    end: int
    end_offset: int


class Rebuild(msgspec.Struct):
    app: str
    spans: list[Span]

    @property
    def journal(self) -> str:
        return f"{self.app}.journal"


class Setup(msgspec.Struct, dict=True):
    settings: StoredModels
    # The inputs of the worker that started last, which a backup or a rebuild passes on. None until a worker has started.
    inputs: list[str] | None = None
    transformed: str | None = None  # the input that is read through a transform, an envelope or a schema registry
    # For an app that goes on from another.
    inherited: list[str] = []  # more topics to read
    positions: Positions = {}  # where to start, in those and in the routed topic
    resume_at_ms: int | None = None  # or else, the timestamp to start from
    restored: str | None = None  # a hash of the file that it was restored from
    is_restoring: bool = False
    backup_of: tuple[str, list[int]] | None = None  # that file's app, and how much of its journal the file covers
    rebuild: Rebuild | None = None

    @cached_property
    def models(self) -> Models:
        return as_models(self.settings)

    def encode(self) -> bytes:
        return bytes([FORMAT]) + (sealed(KEY, compressed(self))[1] or b"")


def decode_setup(value: bytes) -> Setup:
    if value[0] != FORMAT:
        raise RatingError(f"The app's settings have format {value[0]}, and this release reads {FORMAT}: upgrade it.")
    return msgspec.msgpack.decode(decompressed(unsealed(KEY, value[1:])), type=Setup)


def has_a_hole(app: str, shard: int, wanted: int, found: int) -> RatingError:
    cause = (
        "began under format 1 or from a restore, or its"
        if (wanted, found) == (0, 1)
        else f"has lost {found - wanted:,} events, since its"
    )
    return RatingError(
        f"The history of {app} has a hole: shard {shard} {cause} journal was cut. Restore a backup of {app} that is newer "
        "than the hole into a new app id, and then start that app's workers with --rebuild-from."
    )
