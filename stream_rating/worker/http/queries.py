"""The `/v1` routes that read, answered from committed state. docs/http.md describes them."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import msgspec
import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec.structs import asdict

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.ids_and_times import as_name
from stream_rating.pipeline.balance import balance
from stream_rating.pipeline.check import read_line_up
from stream_rating.pipeline.decode import ignored_fields
from stream_rating.pipeline.next_pairs import Pairing
from stream_rating.pipeline.predict import predict
from stream_rating.pool.board import View, as_tags
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.seasons import Season
from stream_rating.pool.snapshot import as_they_are, numbers_of
from stream_rating.pool.terms import terms_of, unseen
from stream_rating.worker.app import Worker
from stream_rating.worker.history.keeper import source_of
from stream_rating.worker.history.soundness import Source
from stream_rating.worker.http.boards import Boards
from stream_rating.worker.http.database import Database
from stream_rating.worker.http.peers import Peers
from stream_rating.worker.http.pool_list import list_pools
from stream_rating.worker.http.replies import Leaderboard, Placed, Player, PlayerInPool, Players, Seasons, Tags
from stream_rating.worker.http.requests import (
    MAX_ROWS,
    BoardPage,
    HistoryPage,
    Names,
    PairsQuestion,
    checked,
    context_of,
    named,
    parameters,
    reply,
)
from stream_rating.worker.kafka.topics import home_of
from stream_rating.worker.runner import ShardRunner
from stream_rating.worker.tables import committed

POOL = "/v1/pools/{pool:[^/]+}"
_Query = Callable[[web.Request, ShardRunner, str], Awaitable[object]]


def _pool(pools: Mapping[str, Pool], name: str) -> Pool:
    if name not in pools:
        raise web.HTTPNotFound(text=f"There is no pool {quoted(name)}.")
    return pools[name]


def _no_player(pool: str, player: str) -> web.HTTPNotFound:
    return web.HTTPNotFound(text=f"Pool {quoted(pool)} has no player {quoted(player)}.")


class Queries:
    def __init__(self, worker: Worker, peers: Peers, database: Database | None) -> None:
        self._worker, self._peers, self._boards, self._given_database = worker, peers, Boards(), database

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/pools", partial(list_pools, self._worker, self._peers)),
            web.get("/v1/players/{player:[^/]+}", self._everywhere),
            web.get(POOL, self._at_home(self._describe)),
            web.get(POOL + "/players/{player:[^/]+}", self._at_home(self._player)),
            web.get(POOL + "/players/{player:[^/]+}/history", self._at_home(self._history)),
            web.get(POOL + "/matches/{match:[^/]+}", self._at_home(self._match)),
            web.post(POOL + "/players", self._at_home(self._players)),
            web.get(POOL + "/leaderboard", self._at_home(self._leaderboard)),
            web.get(POOL + "/seasons", self._at_home(self._seasons)),
            web.get(POOL + "/tags", self._at_home(self._tags)),
            web.get(POOL + "/next_pairs", self._at_home(self._next_pairs)),
            web.post(POOL + "/predict", self._at_home(self._predict)),
            web.post(POOL + "/balance", self._at_home(self._balance)),
        ]

    def _at_home(self, query: _Query) -> Handler:
        return partial(self.at_home, query=query)

    async def at_home(self, request: web.Request, query: _Query) -> web.Response:
        """Answers a query about one pool, or passes it on to the worker that has the pool."""
        pool = named(request, "pool")
        home = home_of(pool, self._worker.topics.shards)
        runner = self._worker.runners.get(home)
        if runner is None:
            return await self._peers.forward(request, self._peers.holders().get(home))
        answer = await query(request, runner, pool)
        with runner.query_time.charged():
            return answer if isinstance(answer, web.Response) else reply(answer)

    @property
    def _database(self) -> Database:
        if self._given_database is None:
            raise web.HTTPNotFound(text="This app keeps no history: start its workers with --database URL.")
        return self._given_database

    @property
    def _source(self) -> Source:
        return source_of(self._worker.topics)

    async def _everywhere(self, request: web.Request) -> web.Response:
        player, ours = named(request, "player"), dict[int, Any]()
        for runner in list(self._worker.runners.values()):
            async with committed(runner) as registry:
                names = [name for name, pool in registry.pools.items() if pool.slot_of(player) is not None]
            ours[runner.partition] = []
            for name in names:
                found = await self._standings(request, runner, name, [player])
                for each in found.players:
                    standing = PlayerInPool(pool=name, unseen=found.unseen, **asdict(each))
                    ours[runner.partition].append(msgspec.to_builtins(standing))
        if self._peers.is_forwarded(request):
            return reply({str(partition): pools for partition, pools in ours.items()})
        shards = ours | await self._peers.ask_the_others(request, ours)
        if not (pools := sorted((row for rows in shards.values() for row in rows), key=lambda row: row["pool"])):
            raise web.HTTPNotFound(text=f"No pool has a player {quoted(player)}.")
        return reply({"player": player, "pools": pools})

    async def _describe(self, _: web.Request, runner: ShardRunner, name: str) -> object:
        async with committed(runner) as registry:
            return registry.describe(_pool(registry.pools, name))

    async def _seasons(self, _: web.Request, runner: ShardRunner, name: str) -> object:
        async with committed(runner) as registry:
            return Seasons(registry.seasons.listed(_pool(registry.pools, name)))

    async def _tags(self, _: web.Request, runner: ShardRunner, name: str) -> object:
        async with committed(runner) as registry:
            pool = _pool(registry.pools, name)
            seq = pool.seq
        board = await self._boards.of(runner, pool, seq)
        return Tags(await self._boards.aside(lambda: board.tags))

    async def _predict(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        body = await request.read()
        context = context_of(request)
        answers = []
        is_list = body.lstrip().startswith(b"[")
        values = checked(lambda: msgspec.json.decode(body, type=list[msgspec.Raw])) if is_list else [body]
        if len(values) > MAX_ROWS:
            raise Refused("too-large", f"Ask about {MAX_ROWS:,} matches at most.")
        for value in values:
            async with committed(runner) as registry:  # for each, so that commits can come between them
                match = read_line_up(bytes(value))
                match.pool = as_name(name, "pool")
                answer = predict(registry, match, context)
                answer.unseen += [f"field {field}" for field in ignored_fields(bytes(value))]
            answers.append(answer)
        return answers if is_list else answers[0]

    async def _next_pairs(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        asked = parameters(request, PairsQuestion)
        async with committed(runner) as registry:
            pool = _pool(registry.pools, name)
            if asked.focus is not None and pool.slot_of(asked.focus) is None:
                raise _no_player(name, asked.focus)
            pairing = Pairing(registry, pool, asked.focus)
        return await self._boards.aside(partial(pairing.best, asked.limit))

    async def _balance(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        body = await request.read()
        async with committed(runner) as registry:
            return balance(registry, as_name(name, "pool"), body, context_of(request))

    async def _player(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        player = named(request, "player")
        found = await self._standings(request, runner, name, [player])
        if not found.players:
            raise _no_player(name, player)
        return msgspec.to_builtins(Player(unseen=found.unseen, **asdict(found.players[0])))

    async def _players(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        body = await request.read()
        players = checked(lambda: msgspec.json.decode(body, type=Names)).players
        return msgspec.to_builtins(await self._standings(request, runner, name, list(map(str, players))))

    async def _standings(self, request: web.Request, runner: ShardRunner, name: str, players: list[str]) -> Players:
        """Ratings come from the tables, so they are current even where the board that ranks them is not."""
        context = context_of(request)
        async with committed(runner) as registry:
            pool = _pool(registry.pools, name)
            seq = pool.seq
            slots = [slot for slot in map(pool.slot_of, players) if slot is not None]
            unknown = [player for player in players if pool.slot_of(player) is None]
            never_seen = unseen(pool, terms_of(context))
            numbers = numbers_of(registry, pool, np.array(slots, np.intp))
            for row, slot in enumerate(slots):
                key = name, registry.names[slot]
                numbers["rating"][row], numbers["games"][row] = self._worker.theta[key]
                numbers["sigma"][row] = self._worker.phi[key].sigma
            snapshot = as_they_are(registry, pool, numbers, context)
        board = await self._boards.of(runner, pool, seq, context)
        async with runner.query_time.turn():
            return Players(board.place(snapshot), unknown, never_seen)

    async def _history(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        database, page, player = self._database, parameters(request, HistoryPage), named(request, "player")
        async with committed(runner) as registry:
            if (slot := (pool := _pool(registry.pools, name)).slot_of(player)) is None:
                raise _no_player(name, player)
            account = registry.names[slot] or ""
        return await database.ask(
            self._source, pool, lambda history: history.changes_of(account, page.limit, page.offset, page.before)
        )

    async def _match(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        database, match_id = self._database, named(request, "match")
        async with committed(runner) as registry:
            pool = _pool(registry.pools, name)
        if not (found := await database.ask(self._source, pool, lambda history: history.match(match_id))):
            raise web.HTTPNotFound(
                text=f"The history of pool {quoted(name)} has no match {quoted(match_id)}, or not yet."
            )
        return found

    async def _leaderboard(self, request: web.Request, runner: ShardRunner, name: str) -> object:
        page = parameters(request, BoardPage)
        async with committed(runner) as registry:
            pool = _pool(registry.pools, name)
            seq = pool.seq
            slot = pool.slot_of(page.around or "")
            never_seen = unseen(pool, terms_of(context_of(request)))
            closing = None if page.season is None else registry.seasons.named(pool, page.season)
            is_in_the_state = page.season is None or (closing and registry.final_places.has_board(pool, closing))
            if is_in_the_state or not self._given_database or page.during is not None:
                closing = _closing(registry, pool, page)
                is_in_the_state = True
        if not is_in_the_state:
            return await self._archived_board(pool, page, page.season or "")
        board = await self._boards.of(runner, pool, seq, context_of(request), closing)
        view = View(
            page.order, page.provisional, page.active_days, as_tags(page.tag), page.search, page.tier, page.min_games
        )

        def read() -> object:
            rows = board.select(view)
            offset = page.offset
            if page.around is not None:
                if slot is None or (row := board.row_of(slot)) is None or not len(found := np.flatnonzero(rows == row)):
                    raise web.HTTPNotFound(text=f"This leaderboard has no player {quoted(page.around)}.")
                offset = max(0, int(found[0]) - page.limit // 2)
            standings = enumerate(board.standings(rows[offset : offset + page.limit]), offset + 1)
            players = [Placed(place=place, **asdict(each)) for place, each in standings]
            return msgspec.to_builtins(
                Leaderboard(
                    name,
                    board.seq,
                    len(rows),
                    offset,
                    players,
                    board.ranked,
                    closing.id if closing else None,
                    never_seen,
                )
            )

        return await self._boards.aside(read)

    async def _archived_board(self, pool: Pool, page: BoardPage, season: str) -> object:
        """A board that is older than `seasons_kept`, or than the state's format."""
        asked = (season, page.limit, page.offset, page.provisional, page.search)
        if not (board := await self._database.ask(self._source, pool, lambda history: history.final_board(*asked))):
            raise web.HTTPNotFound(
                text=f"The history of pool {quoted(pool.name)} has no season {quoted(season)}, or not yet."
            )
        plain = BoardPage(page.limit, page.offset, provisional=page.provisional, search=page.search, season=season)
        if page != plain:
            raise web.HTTPBadRequest(
                text="Only the database still has this board, so it takes only limit, offset, provisional and search."
            )
        return board


def _closing(registry: Registry, pool: Pool, page: BoardPage) -> Season | None:
    try:
        return registry.seasons.closing(pool, page.season, page.during)
    except Refused as refusal:
        if refusal.reason == "unknown-season":
            raise web.HTTPNotFound(text=refusal.message) from None
        raise
