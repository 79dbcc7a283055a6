"""The one route that writes. It sends an event through Kafka like any other, and answers with its receipt."""

import asyncio
import time

import msgspec
from aiohttp import web
from aiokafka import errors

from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.encode import encode_outcome, encode_refusal
from stream_rating.pipeline.preview import first_record
from stream_rating.worker.http.queries import POOL, Queries
from stream_rating.worker.http.requests import Posting, named, parameters, reply
from stream_rating.worker.kafka.send import Sender
from stream_rating.worker.lifecycle.setup import Following
from stream_rating.worker.log import Interrupted
from stream_rating.worker.runner import ShardRunner
from stream_rating.worker.tables import Unavailable, committed
from stream_rating.worker.transaction import REPEAT

ROUTE = POOL + "/events"
_WAIT_S = 10


async def post_event(sender: Sender | None, queries: Queries, request: web.Request) -> web.Response:
    if sender is None:
        raise web.HTTPForbidden(text="This app takes no events over HTTP: set http_write_token.")
    body, pool = await request.read(), named(request, "pool")
    try:
        given = read_event(body).pool
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        if given != pool and bytes(fields.get("pool", b"null")) != b"null":
            raise Refused(
                "invalid-field", f"`pool` is {quoted(given)}, but the path names {quoted(pool)}: leave it out."
            )
        read_event(value := msgspec.json.encode(fields | {"pool": pool}))
    except Refused as refusal:
        return reply(encode_refusal(refusal, {}, body), 422)
    if parameters(request, Posting).dry_run:
        return await queries.at_home(request, lambda _, runner, __: _preview(runner, value))
    if type(life := sender.topics.setup.life) is Following:
        raise web.HTTPConflict(text=f"This app follows {life.app}, and takes no events until it is promoted: ask that.")
    try:
        async with asyncio.timeout(_WAIT_S):
            receipt = await (await sender.send([(pool, value)]))[0]
    except (OSError, Interrupted, RatingError, errors.KafkaError):
        return reply({"error": "The event may yet be rated. If it has an `id`, it is safe to send again."}, 504)
    return reply(receipt, 422 if receipt.startswith(b'{"v":1,"reason"') else 200)


async def _preview(runner: ShardRunner, value: bytes) -> web.Response:
    now_ms = int(time.time() * 1000)  # as its record would be stamped
    async with committed(runner) as registry:
        if runner.shard and runner.shard.job:  # the event would come after that
            raise Unavailable
        try:
            outcome = first_record(registry, read_event(value, now_ms), now_ms)
        except Refused as refusal:
            return reply(encode_refusal(refusal, {}, value), 422)
    return reply(encode_outcome(outcome) if outcome else REPEAT)
