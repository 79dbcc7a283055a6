"""The worker's HTTP server."""

import asyncio
import hmac
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from aiohttp import ClientSession, ClientTimeout, TCPConnector, web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError, Refused
from stream_rating.worker.app import Worker
from stream_rating.worker.http import events
from stream_rating.worker.http.database import Database
from stream_rating.worker.http.peers import Peers
from stream_rating.worker.http.queries import Queries
from stream_rating.worker.http.requests import reply
from stream_rating.worker.kafka.send import sending
from stream_rating.worker.tables import Unavailable

DEFAULT_PORT = 6066
_MAX_QUERIES = 1024  # under way at once
_MAX_BODY = 2**19
_WRITING = "events"
_PEER_S = 10
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("page", "views", "dom", "chart")},
}
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"


def listen(deployment: Deployment) -> tuple[socket.socket, str]:
    """Binds first, so that the group can be told where we are. Returns the socket and that address."""
    host, port = deployment.http_host, deployment.http_port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server = socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is not None:
            raise RatingError(
                f"Cannot listen on {host} port {port}: {error.strerror}. Give another --http-port."
            ) from None
        return listen(deployment.model_copy(update={"http_port": 0}))  # a second worker on one machine
    if deployment.advertised_url:
        return server, deployment.advertised_url
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
        with suppress(OSError):  # a container's name means nothing to its peers, but its address does
            host = str(socket.getaddrinfo(host, None, family)[0][4][0])
    return server, f"http://{f'[{host}]' if ':' in host else host}:{server.getsockname()[1]}"


@asynccontextmanager
async def serving(worker: Worker, server: socket.socket, database: Database | None) -> AsyncIterator[None]:
    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(worker.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(status=503, text="stuck\n") if worker.stuck else web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if worker.ready else web.Response(status=503, text="recovering\n")

    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(
            ClientSession(timeout=ClientTimeout(total=_PEER_S), connector=TCPConnector(limit=0))
        )
        token, write_token = (worker.deployment.secret(name) for name in ("http_token", "http_write_token"))
        sender = await stack.enter_async_context(sending(worker.topics, with_receipts=True)) if write_token else None
        if sender and sender.listener:
            sender.listener.add_done_callback(worker.end_if_failed)
        app = web.Application(middlewares=[_guard(token, write_token)], client_max_size=_MAX_BODY)
        app.router.add_post(events.ROUTE, partial(events.post_event, sender), name=_WRITING)
        app.add_routes([web.get("/metrics", metrics), web.get("/healthz", healthz), web.get("/readyz", readyz)])
        app.add_routes(_page(path, file, kind) for path, (file, kind) in _PAGE.items())
        app.add_routes(Queries(worker, Peers(worker, session), database).routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.SockSite(runner, server).start()
            yield
        finally:
            await runner.cleanup()


def _page(path: str, file: str, kind: str) -> web.RouteDef:
    text = (Path(__file__).parent / "page" / file).read_text("utf-8")

    async def show(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=kind, headers={"Content-Security-Policy": _POLICY})

    return web.get(path, show)


def _guard(read_token: str | None, write_token: str | None) -> Middleware:
    """Checks the token and the load, and turns what a query raises into JSON."""
    running = asyncio.Semaphore(_MAX_QUERIES)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/v1"):
            return await handler(request)
        given = request.headers.get("Authorization", "").encode(errors="replace")
        token = write_token if request.match_info.route.name == _WRITING else read_token
        if token and not hmac.compare_digest(given, f"Bearer {token}".encode()):
            return reply({"error": "Send the token as `Authorization: Bearer …`."}, 401, {"WWW-Authenticate": "Bearer"})
        try:
            if running.locked():
                raise Unavailable
            async with running:
                return await handler(request)
        except Unavailable as why:
            return reply(
                {"error": str(why) or "The shard is moving, restoring or busy: ask again."}, 503, {"Retry-After": "1"}
            )
        except Refused as refusal:
            return reply({"error": refusal.message, "reason": refusal.reason}, 400)
        except web.HTTPClientError as error:
            return reply({"error": error.text}, error.status)

    return guard
