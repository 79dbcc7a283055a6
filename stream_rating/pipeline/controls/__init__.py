"""Control events, one in each file. To add one, write its file and list it here. docs/contributing.md has an example."""

from stream_rating.pipeline.controls.adjust import Adjust
from stream_rating.pipeline.controls.amend import Amend
from stream_rating.pipeline.controls.base import Control
from stream_rating.pipeline.controls.configure import Configure
from stream_rating.pipeline.controls.decay import Decay
from stream_rating.pipeline.controls.drop import Drop
from stream_rating.pipeline.controls.forget import Forget
from stream_rating.pipeline.controls.merge import Merge
from stream_rating.pipeline.controls.profile import Profile
from stream_rating.pipeline.controls.refund import Refund
from stream_rating.pipeline.controls.season import Season
from stream_rating.pipeline.controls.seed import Seed
from stream_rating.pipeline.controls.snapshot import Snapshot
from stream_rating.pipeline.controls.undo import Undo
from stream_rating.pipeline.controls.void import Void

# By `type`, which is the class's name in lower case.
CONTROLS: dict[str, type[Control]] = {
    kind.__name__.lower(): kind
    for kind in (Seed, Adjust, Void, Season, Forget, Configure, Drop, Refund, Amend, Merge, Profile, Undo)
}
# With those that a pool starts by itself.
JOBS: dict[str, type[Control]] = CONTROLS | {"decay": Decay, "snapshot": Snapshot}
