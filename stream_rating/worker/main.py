"""The worker's entry point: starts a worker from its settings, and runs it until it exits."""

import asyncio
import gc
import logging
import signal
from functools import partial

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError, TryAgain
from stream_rating.contract.settings import GivenModels
from stream_rating.formats.transform import Transform
from stream_rating.pipeline.warm import warm_up
from stream_rating.worker.app import Worker
from stream_rating.worker.history.keeper import keep_history
from stream_rating.worker.http import server
from stream_rating.worker.http.database import Database
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.topics import Topics, topics_of
from stream_rating.worker.lifecycle.joining import join
from stream_rating.worker.transformer import Transformer

log = logging.getLogger(__name__)
_SCHEMA_WAIT_S = 0.1  # for which a fetch may hold up the other partitions' records
_REGISTER_AGAIN_S = 5


async def run_worker(deployment: Deployment, models: GivenModels) -> None:
    if (deployment.transform or deployment.envelope or deployment.start_at) and not deployment.source:
        raise RatingError("--transform, --envelope and --start-at apply to a --source topic: name it.")
    options = client_options(deployment)
    transformer = Transformer()
    await transformer.load(partial(Transform.of, deployment, _SCHEMA_WAIT_S))
    database = Database(deployment) if deployment.secret("database") else None
    socket, url = server.listen(deployment)
    async with topics_of(deployment, options) as topics:
        if deployment.output_format == "avro":
            await _write_avro(topics)
        await join(topics, models)
        warm_up(topics.setup.models)  # before joining the group, which would not wait for a compiler
        gc.freeze()
        worker = Worker(deployment, topics, transformer, url)
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, worker.end)
        async with server.serving(worker, socket, database):
            log.info("Rating %s into %s. Serving at %s", deployment.source or topics.matches, topics.changes, url)
            await worker.run(*([keep_history(topics, worker.metrics)] if database else []))
    log.info("Stopped.")


async def _write_avro(topics: Topics) -> None:
    """Registers the output's schemas, once the registry answers. Writing then needs it no more."""
    from stream_rating.formats.avro_output import avro_writer
    from stream_rating.formats.schema_registry import SchemaRegistry

    registry = SchemaRegistry(topics.deployment)
    kinds = {topics.changes: "change"}
    if topics.keeps_ratings:
        kinds[topics.ratings] = "rating"
    for topic, kind in kinds.items():
        while topic not in topics.encoders:
            try:
                topics.encoders[topic] = await asyncio.to_thread(avro_writer, registry, topic, kind)
            except TryAgain as cause:
                log.warning("%s Trying again in %d s.", cause, _REGISTER_AGAIN_S)
                await asyncio.sleep(_REGISTER_AGAIN_S)
