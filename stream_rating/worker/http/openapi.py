"""The OpenAPI document, whose schemas come from the types that the routes read and write."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from stream_rating.pipeline.encode import encode_record
from stream_rating.worker.http.replies import Error, Refusal
from stream_rating.worker.http.routes import ROUTES

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    "400": "The request is wrong.",
    "401": "The token is missing or wrong.",
    "404": "There is no such pool, player, match or season.",
    "410": "The app is retired, and another has been promoted in its place.",
    "503": "The shard is moving, restoring or busy. Ask again after Retry-After.",
}


@cache
def document() -> bytes:
    schemas: dict[str, Any] = {}

    def content(*kinds: Any) -> dict[str, Any]:
        choices, components = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
        schemas.update(components)
        return {"content": {"application/json": {"schema": choices[0] if len(kinds) == 1 else {"anyOf": choices}}}}

    paths = {}
    for path, route in ROUTES.items():
        responses = {"200": {"description": "The answer."} | content(*route.replies)}
        responses |= {status: {"description": text} | content(Error) for status, text in _ERRORS.items()}
        operation = {"operationId": route.summary.lower().replace(" ", "_"), "summary": route.summary}
        asked = {"requestBody": {"required": True} | content(*route.bodies)} if route.bodies else {}
        if not route.bodies:
            responses["304"] = {"description": "The answer still has the ETag in If-None-Match."}
        if path.endswith("/events"):
            responses["403"] = {"description": "Events over HTTP are off."} | content(Error)
            responses["422"] = {"description": "The event was refused."} | content(Refusal)
            responses["504"] = {"description": "The event got no answer in time, and may yet be rated."} | content(
                Error
            )
        described = operation | asked | {"parameters": _parameters(path, route.query), "responses": responses}
        paths[path] = {"post" if route.bodies else "get": described}
    return encode_record(
        {
            "openapi": "3.1.0",
            "info": {"title": "stream-rating", "version": version("stream-rating")},
            "servers": [{"url": "."}],  # beside this document, so that a proxy's path prefix counts
            "security": [{}, {"token": []}],
            "paths": paths,
            "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        }
    )


def _parameters(path: str, query: Any) -> list[dict[str, Any]]:
    in_path = re.findall(r"{(\w+)}", path)
    found = [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path]
    fields = msgspec.json.schema(query)["$defs"][query.__name__]["properties"]
    return found + [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
