"""Forwards an HTTP query to the worker that owns the shard."""

import asyncio
from typing import Any

import msgspec
from aiohttp import ClientError, ClientSession, web
from yarl import URL

from stream_rating.store.schema import THETA
from stream_rating.worker.app import Worker
from stream_rating.worker.tables import Unavailable

_HOP = "Stream-Rating-Forwarded"


class Peers:
    def __init__(self, worker: Worker, session: ClientSession) -> None:
        self._worker, self._session = worker, session

    @staticmethod
    def is_forwarded(request: web.Request) -> bool:
        return _HOP in request.headers

    def holders(self) -> dict[int, str]:
        return self._worker.app.holders(self._worker.topics.changelogs[THETA])

    async def with_theirs(self, request: web.Request, ours: dict[int, Any], path: str | None = None) -> list[Any]:
        """Adds the other workers' rows to ours, which are by shard, and sorts them all by pool."""
        shards, others = dict(ours), {url for partition, url in self.holders().items() if partition not in ours}
        for answer in await asyncio.gather(*(self.forward(request, url, path) for url in others)):
            if answer.status == 200:
                shards |= msgspec.json.decode(answer.text or "", type=dict[int, Any])
        if len(shards) < self._worker.topics.shards:  # a list that lacks some would look whole
            raise Unavailable
        return sorted((row for rows in shards.values() for row in rows), key=lambda row: row["pool"])

    async def forward(self, request: web.Request, url: str | None, path: str | None = None) -> web.Response:
        """Relays a request to the worker at `url`. One hop at most, as workers may briefly disagree on a shard's owner."""
        if url is None or self.is_forwarded(request):
            raise Unavailable
        headers = {_HOP: "1", "Authorization": request.headers.get("Authorization", "")}
        there = URL(url + (path or request.rel_url.raw_path_qs), encoded=True)
        try:
            asked = self._session.request(
                request.method, there, data=await request.read(), headers=headers, allow_redirects=False
            )
            async with asked as answer:
                if answer.status >= 500 or answer.content_type != "application/json":
                    raise Unavailable
                return web.Response(body=await answer.read(), status=answer.status, content_type="application/json")
        except (ClientError, TimeoutError):
            raise Unavailable from None
