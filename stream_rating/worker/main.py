"""The worker's entry point: starts a worker from its settings, and runs it until it exits."""

import asyncio
import gc
import logging
import signal

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models
from stream_rating.shard.warm import warm_up
from stream_rating.worker.app import Worker
from stream_rating.worker.history.keeper import keep_history
from stream_rating.worker.http import server
from stream_rating.worker.http.database import Database
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.joining import join
from stream_rating.worker.kafka.topics import topics_of

log = logging.getLogger(__name__)


async def run_worker(deployment: Deployment, models: Models | None) -> None:
    if (deployment.transform or deployment.start_at) and not deployment.source:
        raise RatingError("--transform and --start-at apply to a --source topic: name it.")
    options = client_options(deployment)
    database = Database(url) if (url := deployment.secret("database")) else None
    socket, url = server.listen(deployment)
    async with topics_of(deployment, options) as topics:
        await join(topics, models)
        warm_up(topics.setup.models)  # before joining the group, which would not wait for a compiler
        gc.freeze()
        worker = Worker(deployment, topics, options, url)
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, worker.end)
        async with server.serving(worker, socket, database):
            log.info("Rating %s into %s. Serving at %s", deployment.source or topics.matches, topics.changes, url)
            await worker.run(*([keep_history(topics, worker.metrics)] if database else []))
    log.info("Stopped.")
