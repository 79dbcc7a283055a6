"""Forwards an HTTP query to the worker that owns the shard."""

import asyncio
from collections.abc import Collection
from typing import Any

import msgspec
from aiohttp import ClientError, ClientSession, web
from yarl import URL

from stream_rating.store.schema import THETA
from stream_rating.worker.app import Worker
from stream_rating.worker.http.requests import reply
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

    async def ask_the_others(self, request: web.Request, ours: Collection[int]) -> dict[int, Any]:
        """The answer for each shard that is not ours."""
        theirs, others = dict[int, Any](), {url for shard, url in self.holders().items() if shard not in ours}
        for answer in await asyncio.gather(*(self.forward(request, url) for url in others)):
            if answer.status == 200:
                async with self._worker.query_time.turn():
                    theirs |= msgspec.json.decode(answer.text or "", type=dict[int, Any])
        if len({*ours, *theirs}) < self._worker.topics.shards:  # a list that lacks some would look whole
            raise Unavailable
        return {shard: answer for shard, answer in theirs.items() if shard not in ours}

    async def forward(self, request: web.Request, url: str | None) -> web.Response:
        """Relays a request to the worker at `url`. One hop at most, as workers may briefly disagree on a shard's owner."""
        if url is None or self.is_forwarded(request):
            raise Unavailable
        headers = {
            _HOP: "yes",
            "Accept-Encoding": "identity",
            "Authorization": request.headers.get("Authorization", ""),
        }
        there = URL(url + request.rel_url.raw_path_qs, encoded=True)
        try:
            method = "GET" if request.method == "HEAD" else request.method  # its headers depend on the body
            asked = self._session.request(
                method, there, data=await request.read(), headers=headers, allow_redirects=False
            )
            async with asked as answer:
                if answer.content_type != "application/json":
                    raise Unavailable
                if answer.status >= 500:
                    raise Unavailable((await answer.json()).get("error", ""))
                return reply(await answer.read(), answer.status)
        except (ClientError, TimeoutError):
            raise Unavailable from None
