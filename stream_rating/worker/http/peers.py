"""Forwards an HTTP query to the worker that owns the shard."""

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
