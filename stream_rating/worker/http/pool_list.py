"""`GET /v1/pools`: a page of all shards' pools by name. Only the pools on that page are outlined."""

import heapq
from itertools import islice
from typing import Any

from aiohttp import web

from stream_rating.contract.search import folded
from stream_rating.worker.app import Worker
from stream_rating.worker.http.peers import Peers
from stream_rating.worker.http.requests import PoolsPage, parameters, reply
from stream_rating.worker.kafka.topics import home_of
from stream_rating.worker.runner import ShardRunner
from stream_rating.worker.tables import Unavailable, committed

_AT_ONCE = 500  # pools that are outlined in one turn


async def list_pools(worker: Worker, peers: Peers, request: web.Request) -> web.Response:
    page, runners, names = parameters(request, PoolsPage), dict(worker.runners), dict[int, list[str]]()
    search, end = folded(page.search), page.offset + page.limit
    for shard, runner in runners.items():
        async with committed(runner) as registry:
            every = registry.pool_names()
            names[shard] = [name for name in every if search in folded(name)] if search else every
    if peers.is_forwarded(request):
        shares = {
            str(at): {"total": len(own), "pools": await _outlines(runners[at], own[:end])} for at, own in names.items()
        }
        return reply(shares)

    total, outlines = sum(map(len, names.values())), dict[str, Any]()
    for shard, share in (await peers.ask_the_others(request, names.keys())).items():
        outlines |= {each["pool"]: each for each in share["pools"]}
        names[shard], total = sorted(each["pool"] for each in share["pools"]), total + share["total"]
    async with worker.query_time.turn():
        shown, ours = list(islice(heapq.merge(*names.values()), page.offset, end)), dict[int, list[str]]()
        for name in shown:
            if name not in outlines:
                ours.setdefault(home_of(name, worker.topics.shards), []).append(name)
    for shard, own in ours.items():
        if shard not in runners:
            raise Unavailable
        outlines |= {each["pool"]: each for each in await _outlines(runners[shard], own)}
    with worker.query_time.charged():
        return reply({"total": total, "pools": [outlines[name] for name in shown if name in outlines]})


async def _outlines(runner: ShardRunner, names: list[str]) -> list[dict[str, Any]]:
    found = []
    for start in range(0, len(names), _AT_ONCE):
        async with committed(runner) as registry:
            found += [pool.outline() for name in names[start : start + _AT_ONCE] if (pool := registry.pools.get(name))]
    return found
