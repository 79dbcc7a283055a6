"""The worker's log lines."""

import json
import logging
import time
from datetime import UTC, datetime

from aiokafka.errors import KafkaError

from stream_rating.config import Deployment

_QUIET_S = 30
_FAUST = ("faust", "mode", "stream_rating.worker.kafka.membership", "stream_rating.worker.tables")  # with subclasses


class _Limited(logging.Filter):
    """Rate-limits the libraries' log messages. In an outage aiokafka would write a megabyte a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("stream_rating") and record.name not in _FAUST:
            return True
        # The libraries retry, or pass the error on. If it stops the worker, our own last line says so.
        record.levelno, record.levelname = logging.WARNING, "WARNING"
        if record.exc_info and isinstance(record.exc_info[1], KafkaError | OSError):
            record.exc_info = None
        where, now = (record.pathname, record.lineno), time.monotonic()
        if now < self._quiet_until.get(where, now):
            return False
        self._quiet_until[where] = now + _QUIET_S
        return True


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        return json.dumps(line | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {}))


def configure(deployment: Deployment) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_Limited())
    text = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(_Json() if deployment.log_format == "json" else text)
    logging.captureWarnings(True)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("stream_rating").setLevel(deployment.log_level.upper())
    for chatty in _FAUST:  # Faust warns of features that we turned off, and of every busy second
        logging.getLogger(chatty).setLevel(logging.ERROR)
