"""The one route that writes. It sends an event through Kafka like any other, and answers with its receipt."""

import asyncio

import msgspec
from aiohttp import web
from aiokafka import errors

from stream_rating.contract.errors import Refused, quoted
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.encode import encode_refusal
from stream_rating.worker.http.queries import POOL
from stream_rating.worker.http.requests import named, reply
from stream_rating.worker.kafka.send import Sender

ROUTE = POOL + "/events"
_WAIT_S = 10


async def post_event(sender: Sender | None, request: web.Request) -> web.Response:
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
    try:
        async with asyncio.timeout(_WAIT_S):
            receipt = await (await sender.send([(pool, value)]))[0]
    except (TimeoutError, errors.KafkaError):
        return reply({"error": "The event may yet be rated. If it has an `id`, it is safe to send again."}, 504)
    return reply(receipt, 422 if receipt.startswith(b'{"v":1,"reason"') else 200)
