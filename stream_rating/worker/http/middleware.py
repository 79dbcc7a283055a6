"""What every `/v1` route shares: checks of its token, parameters and load; errors in JSON; ETags; and compression."""

import asyncio
import hmac

import xxhash
from aiohttp import ETag, web
from aiohttp.typedefs import Handler, Middleware

from stream_rating.contract.errors import Refused
from stream_rating.worker.app import Worker
from stream_rating.worker.http.requests import check_parameters, reply
from stream_rating.worker.http.routes import ROUTES
from stream_rating.worker.secrets import Rotating
from stream_rating.worker.tables import Unavailable

WRITING = "events"  # the name of the one route that writes
_MAX_QUERIES = 1024  # under way at once
_REQUEST_S = 0.0003  # about what aiohttp takes to read a request and write its reply, which we cannot time
_WORTH_COMPRESSING = 1024  # bytes


def guard(worker: Worker) -> Middleware:
    """Checks the token and the load, and turns what a query raises into JSON."""
    running = asyncio.Semaphore(_MAX_QUERIES)
    read_token, write_token = (Rotating(worker.deployment, name) for name in ("http_token", "http_write_token"))

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/v1"):
            return await handler(request)
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        given = f"{scheme.title()} {credentials.lstrip()}".encode(errors="replace")
        token = (write_token if request.match_info.route.name == WRITING else read_token).value
        # A browser's preflight never has the token, and gets no data.
        if token and request.method != "OPTIONS" and not hmac.compare_digest(given, f"Bearer {token}".encode()):
            return reply({"error": "Send the token as `Authorization: Bearer …`."}, 401, {"WWW-Authenticate": "Bearer"})
        if worker.successor and request.match_info.route.name != WRITING:  # an event still reaches the new app
            return reply({"error": f"This app is retired: ask the workers of {worker.successor}."}, 410)
        try:
            if running.locked():
                raise Unavailable
            worker.query_time.charge(_REQUEST_S)
            if resource := request.match_info.route.resource:  # there is none for a path that is not found
                check_parameters(request, ROUTES[resource.canonical].query)
            async with running:
                return await handler(request)
        except Unavailable as why:
            worker.metrics.overloads.inc()
            message = str(why) or "The shard is moving, restoring or busy: ask again."
            return reply({"error": message}, 503, {"Retry-After": "1"})
        except Refused as refusal:
            return reply({"error": refusal.message, "reason": refusal.reason}, 400)
        except web.HTTPClientError as error:
            allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
            return reply({"error": error.text}, error.status, allowed)

    return guarded


@web.middleware
async def save_bytes(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Answers 304 to a client that has this reply already, and compresses a long one."""
    response = await handler(request)
    if response.status != 200 or not isinstance(response, web.Response) or not isinstance(response.body, bytes):
        return response
    response.headers["Vary"] = "Accept-Encoding, Origin"
    if request.method in ("GET", "HEAD"):
        response.etag = tag = ETag(xxhash.xxh3_64_hexdigest(response.body), is_weak=True)  # compressed or not
        response.headers["Cache-Control"] = "no-cache"
        if any(each.value in (tag.value, "*") for each in request.if_none_match or ()):
            kept = {name: response.headers[name] for name in ("ETag", "Vary", "Cache-Control")}
            return web.Response(status=304, headers=kept)
    if len(response.body) > _WORTH_COMPRESSING and "gzip" in request.headers.get("Accept-Encoding", ""):
        response.enable_compression(web.ContentCoding.gzip)
    return response
