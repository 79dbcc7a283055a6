"""The `/v1` routes, answered from committed state. docs/http.md describes them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct

from stream_rating.contract.errors import quoted
from stream_rating.pipeline.check import read_line_up
from stream_rating.pipeline.encode import to_json
from stream_rating.pipeline.predict import predict
from stream_rating.pool.board import Standing, View
from stream_rating.pool.pool import Pool
from stream_rating.worker.app import Worker
from stream_rating.worker.http.boards import Boards
from stream_rating.worker.http.peers import Peers
from stream_rating.worker.kafka.topics import home_of
from stream_rating.worker.runner import ShardRunner
from stream_rating.worker.tables import Unavailable, committed

T = TypeVar("T")
MAX_PLAYERS = 1000  # in one reply
_Offset = Annotated[int, Meta(ge=0, le=2**40)]
_Query = Callable[[web.Request, ShardRunner, str], Awaitable[object]]


class _PoolsPage(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=0, le=100_000)] = 10_000
    offset: _Offset = 0


class _BoardPage(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=0, le=MAX_PLAYERS)] = 100
    offset: _Offset = 0
    order: Literal["rating", "conservative"] = "rating"
    provisional: bool = True
    active_days: Annotated[float, Meta(ge=0, le=1e7)] | None = None
    around: str | None = None


class _Names(Struct):
    players: Annotated[list[str | int], Meta(max_length=MAX_PLAYERS)]


def reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    headers = {"X-Content-Type-Options": "nosniff", **(headers or {})}
    return web.Response(body=to_json(body), status=status, headers=headers, content_type="application/json")


def _read(read: Callable[[], T]) -> T:
    try:
        return read()
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"Check the request: {quoted(str(error), 200)[1:-1]}.") from None


def _page(request: web.Request, kind: type[T]) -> T:
    given = {name: value for name, value in request.query.items() if value}
    return _read(lambda: msgspec.convert(given, kind, strict=False))


def _pool(pools: Mapping[str, Pool], name: str) -> Pool:
    if name not in pools:
        raise web.HTTPNotFound(text=f"There is no pool {quoted(name)}.")
    return pools[name]


class Queries:
    def __init__(self, worker: Worker, peers: Peers) -> None:
        self._worker, self._peers, self._boards = worker, peers, Boards()

    def routes(self) -> list[web.RouteDef]:
        pool = "/v1/pools/{pool:[^/]+}"
        return [
            web.get("/v1/pools", self._pools),
            web.get(pool, self._at_home(self._describe)),
            web.get(pool + "/players/{player:[^/]+}", self._at_home(self._player)),
            web.post(pool + "/players", self._at_home(self._players)),
            web.get(pool + "/leaderboard", self._at_home(self._leaderboard)),
            web.post(pool + "/predict", self._at_home(self._predict)),
        ]

    def _at_home(self, query: _Query) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            pool = request.match_info["pool"].encode(errors="replace").decode()
            home = home_of(pool, self._worker.topics.shards)
            if runner := self._worker.runners.get(home):
                return reply(await query(request, runner, pool))
            return await self._peers.forward(request, self._peers.holders().get(home))

        return handle

    async def _pools(self, request: web.Request) -> web.Response:
        page, shards = _page(request, _PoolsPage), dict[int, Any]()
        for runner in list(self._worker.runners.values()):
            async with committed(runner) as registry:
                shards[runner.partition] = [pool.outline() for pool in registry.pools.values()]
        if self._peers.is_forwarded(request):
            return reply({str(partition): pools for partition, pools in shards.items()})
        others = {url for partition, url in self._peers.holders().items() if partition not in shards}
        for answer in await asyncio.gather(*(self._peers.forward(request, url, request.path) for url in others)):
            if answer.status == 200:
                shards |= msgspec.json.decode(answer.text or "", type=dict[int, Any])
        if len(shards) < self._worker.topics.shards:  # a list that lacks some would look whole
            raise Unavailable
        pools = sorted((pool for some in shards.values() for pool in some), key=lambda pool: pool["pool"])
        return reply({"total": len(pools), "pools": pools[page.offset : page.offset + page.limit]})

    async def _describe(self, _: web.Request, runner: ShardRunner, name: str) -> object:
        async with committed(runner) as registry:
            return _pool(registry.pools, name).describe()

    async def _predict(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        match = read_line_up(await request.read())
        async with committed(runner) as registry:
            match.pool = _pool(registry.pools, name).name
            return predict(registry, match)

    async def _player(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        player = request.match_info["player"]
        if not (found := await self._standings(runner, name, [player])):
            raise web.HTTPNotFound(text=f"Pool {quoted(name)} has no player {quoted(player)}.")
        return found[0]

    async def _players(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        body = await request.read()
        players = [str(player) for player in _read(lambda: msgspec.json.decode(body, type=_Names)).players]
        found = await self._standings(runner, name, players)
        known = {each.player for each in found}
        return {"players": found, "unknown": [player for player in players if player not in known]}

    async def _standings(self, runner: ShardRunner, name: str, players: list[str]) -> list[Standing]:
        """Ratings come from the tables, so they are current even where the board that ranks them is not."""
        theta, phi = self._worker.theta, self._worker.phi
        async with committed(runner) as registry:
            pool = _pool(registry.pools, name)
            seq = pool.seq
            rows = [
                (each, pool.slots[each], theta[name, each], phi[name, each]) for each in players if each in pool.slots
            ]
        board = await self._boards.of(runner, pool, seq)
        return [
            Standing(
                player=player,
                rating=own.rating,
                sigma=row.sigma,
                rank=board.rank(slot, own.rating),
                games=own.games,
                provisional=own.games < pool.model.provisional_games,
            )
            for player, slot, own, row in rows
        ]

    async def _leaderboard(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        page = _page(request, _BoardPage)
        async with committed(runner) as registry:
            pool = _pool(registry.pools, name)
            seq, slot = pool.seq, pool.slots.get(page.around or "", -1)
        board = await self._boards.of(runner, pool, seq)

        def read() -> object:
            rows, offset = (
                board.select(View(page.order == "conservative", page.provisional, page.active_days)),
                page.offset,
            )
            if page.around is not None:
                if (row := board.row_of(slot)) is None or not len(found := np.flatnonzero(rows == row)):
                    raise web.HTTPNotFound(text=f"This leaderboard has no player {quoted(page.around)}.")
                offset = max(0, int(found[0]) - page.limit // 2)
            players = board.standings(rows[offset : offset + page.limit])
            return {"pool": name, "seq": board.seq, "total": len(rows), "offset": offset, "players": players}

        return await self._boards.aside(read)
