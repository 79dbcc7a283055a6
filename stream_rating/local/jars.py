"""Apache Kafka's jars, fetched once by Maven."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from stream_rating.contract.errors import RatingError

_POM = Path(__file__).with_name("pom.xml")


class NoBroker(RatingError):
    """Raised when a local Kafka cannot be fetched or started."""


def jar_folder(pom: Path = _POM) -> Path:
    if not shutil.which("java"):
        raise NoBroker("Kafka needs Java 17 or later, and there is no java on the PATH")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stream-rating"
    folder = cache / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if folder.exists():
        return folder
    if not shutil.which("mvn"):
        raise NoBroker("Kafka's jars are fetched by Maven, and there is no mvn on the PATH")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            shutil.copy(pom, Path(scratch, "pom.xml"))
            subprocess.run(command, cwd=scratch, check=True, capture_output=True, timeout=600)
            if not folder.exists():  # moved in whole, so that a broken download is never taken for a good one
                Path(scratch, "jars").rename(folder)
    except (OSError, subprocess.SubprocessError) as error:
        raise NoBroker(f"Maven could not fetch Kafka's jars ({type(error).__name__})") from None
    return folder
