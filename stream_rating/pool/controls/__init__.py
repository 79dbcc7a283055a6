"""Control events, one in each file. To add one, write its file and list it here. docs/contributing.md has an example."""

from stream_rating.pool.controls.adjust import Adjust
from stream_rating.pool.controls.base import Control
from stream_rating.pool.controls.forget import Forget
from stream_rating.pool.controls.season import Season
from stream_rating.pool.controls.seed import Seed
from stream_rating.pool.controls.void import Void

# By `type`. Add new ones at the end: a control's place in this list salts the stored hashes of its ids.
CONTROLS: dict[str, type[Control]] = {"seed": Seed, "adjust": Adjust, "void": Void, "season": Season, "forget": Forget}
