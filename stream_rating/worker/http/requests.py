"""Reading a request's parameters, and writing a reply."""

from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from stream_rating.contract.context import as_context
from stream_rating.contract.errors import Refused, quoted
from stream_rating.pipeline.encode import to_json
from stream_rating.pipeline.next_pairs import MAX_PAIRS
from stream_rating.pool.board import Order

T = TypeVar("T")
MAX_ROWS = 1000  # players, changes or predictions in one reply
_REPEATABLE = ("tag", "context")
_COMPRESSED_IN_A_THREAD = 2**14  # bytes
_Limit = Annotated[int, Meta(ge=0, le=MAX_ROWS)]
_Offset = Annotated[int, Meta(ge=0, le=2**40)]
_Text = Annotated[str, Meta(max_length=600, pattern="^[^\0]*$")]


class NoParameters(Struct):
    pass


class InContext(Struct):
    context: list[str] = []


class PoolsPage(Struct):
    limit: Annotated[int, Meta(ge=0, le=100_000)] = 10_000
    offset: _Offset = 0
    search: _Text = ""


class BoardPage(Struct):
    limit: _Limit = 100
    offset: _Offset = 0
    order: Order | None = None
    provisional: bool = True
    active_days: Annotated[float, Meta(ge=0, le=1e7)] | None = None
    around: str | None = None
    tag: Annotated[list[Annotated[str, Meta(pattern=".:.")]], Meta(max_length=8)] = []
    search: _Text = ""
    tier: _Text | None = None
    min_games: _Offset = 0
    season: _Text | None = None
    during: _Text | None = None
    context: list[str] = []


class Posting(Struct):
    dry_run: bool = False


class HistoryPage(Struct):
    limit: _Limit = 100
    offset: _Offset = 0
    before: _Offset | None = None


class PairsQuestion(Struct):
    limit: Annotated[int, Meta(ge=0, le=MAX_PAIRS)] = 10
    focus: _Text | None = None


class Names(Struct, forbid_unknown_fields=True):
    players: Annotated[list[str | int], Meta(max_length=MAX_ROWS)]


def reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    """`body` is written as JSON, unless it is bytes already."""
    headers = {"X-Content-Type-Options": "nosniff", **(headers or {})}
    content = body if isinstance(body, bytes) else to_json(body)
    return web.Response(
        body=content,
        status=status,
        headers=headers,
        content_type="application/json",
        zlib_executor_size=_COMPRESSED_IN_A_THREAD,
    )


def checked(read: Callable[[], T]) -> T:
    try:
        return read()
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"Check the request: {quoted(str(error), 200)[1:-1]}.") from None


def named(request: web.Request, part: str) -> str:
    """An id in the path. Clients rewrite a segment that is `.` or `..`, so `-` there defers to a parameter of the same name."""
    name = request.match_info[part]
    return (request.query.get(part, name) if name == "-" else name).encode(errors="replace").decode().replace("\0", "?")


def context_of(request: web.Request) -> dict[str, str]:
    try:
        return as_context([each for each in request.query.getall("context", ()) if each])
    except Refused as refusal:
        raise web.HTTPBadRequest(text=refusal.message) from None


def check_parameters(request: web.Request, kind: type[Struct]) -> None:
    """Refuses a parameter that the route does not take, or a single one that is given twice, since either would be ignored."""
    taken = [*kind.__struct_fields__, *(part for part, name in request.match_info.items() if name == "-")]
    for name in request.query:
        if name not in taken:
            others = f"It takes {', '.join(taken)}." if taken else "It takes none."
            raise web.HTTPBadRequest(text=f"This route has no parameter {quoted(name)}. {others}")
        if name not in _REPEATABLE and len(set(request.query.getall(name))) > 1:
            raise web.HTTPBadRequest(text=f"Give the parameter {quoted(name)} once.")
        if name == "dry_run" and not request.query[name]:  # an empty value counts as none, which would apply the event
            raise web.HTTPBadRequest(text="Give dry_run=true or dry_run=false.")


def parameters(request: web.Request, kind: type[T]) -> T:
    given: dict[str, object] = {name: value for name, value in request.query.items() if value}
    for name in given.keys() & _REPEATABLE:
        given[name] = [each for each in request.query.getall(name) if each]
    return checked(lambda: msgspec.convert(given, kind, strict=False))
