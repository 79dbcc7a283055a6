"""The worker's HTTP server."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path

import aiohttp_cors
from aiohttp import ClientSession, ClientTimeout, TCPConnector, web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.worker.app import Worker
from stream_rating.worker.http import events, middleware, openapi
from stream_rating.worker.http.database import Database
from stream_rating.worker.http.peers import Peers
from stream_rating.worker.http.queries import Queries
from stream_rating.worker.http.requests import reply
from stream_rating.worker.kafka.send import sending

DEFAULT_PORT = 6066
_MAX_BODY = 2**19
_PEER_S = 10
_PAGE = Path(__file__).parent / "page"
_KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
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
    if not ip_address(server.getsockname()[0]).is_loopback and not (
        deployment.secret("http_token") or deployment.http_public
    ):
        server.close()
        raise RatingError(
            f"On {host}, anyone who can reach the worker could read every player, hidden ones too. "
            "Set http_token, or else http_public = true."
        )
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
        return web.Response(status=503, text=f"{why}\n") if (why := worker.ailment) else web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if worker.ready:
            return web.Response(text="ok\n")
        return web.Response(status=503, text="retired\n" if worker.successor else "recovering\n")

    async def describe(_: web.Request) -> web.Response:
        return reply(openapi.document())

    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(
            ClientSession(timeout=ClientTimeout(total=_PEER_S), connector=TCPConnector(limit=0))
        )
        write_token = worker.deployment.secret("http_write_token")
        sender = await stack.enter_async_context(sending(worker.topics, with_receipts=True)) if write_token else None
        if sender and sender.listener:
            sender.listener.add_done_callback(worker.end_if_failed)
        app = web.Application(middlewares=[middleware.save_bytes, middleware.guard(worker)], client_max_size=_MAX_BODY)
        queries = Queries(worker, Peers(worker, session), database)
        app.router.add_post(events.ROUTE, partial(events.post_event, sender, queries), name=middleware.WRITING)
        app.add_routes([web.get("/metrics", metrics), web.get("/healthz", healthz), web.get("/readyz", readyz)])
        app.add_routes(_page(file) for file in _PAGE.rglob("*") if file.suffix in _KINDS)
        app.add_routes(queries.routes())
        app.router.add_get("/openapi.json", describe)
        if worker.deployment.http_origins:
            _allow_origins(app, worker.deployment.http_origins)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.SockSite(runner, server).start()
            yield
        finally:
            await runner.cleanup()


def _page(file: Path) -> web.RouteDef:
    text = file.read_text("utf-8")
    kind = _KINDS[file.suffix]
    path = "/" + file.relative_to(_PAGE).as_posix().removesuffix("index.html")

    async def show(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=kind, headers={"Content-Security-Policy": _POLICY})

    return web.get(path, show)


def _allow_origins(app: web.Application, origins: list[str]) -> None:
    options = aiohttp_cors.ResourceOptions(
        allow_headers=("Authorization", "Content-Type", "If-None-Match"),
        expose_headers=("ETag", "Retry-After"),
        max_age=3600,
    )
    cors = aiohttp_cors.setup(app, defaults=dict.fromkeys(origins, options))
    for route in list(app.router.routes()):
        cors.add(route)
