"""An API route is declared once. Its parsing and its part of the OpenAPI document both come from that."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints

import msgspec
from msgspec import Struct
from starlette.responses import Response

from tenure.errors import InvalidValue
from tenure.model.codec import encode_json
from tenure.model.text import refuse_unknown
from tenure.web.access import Right
from tenure.web.routing import Endpoint
from tenure.web.visit import Visit


class Body(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


@dataclass(frozen=True)
class Operation(Endpoint):
    name: str
    summary: str
    query: Mapping[str, str]
    """What each parameter means."""
    body: type[Body] | None
    answer: Any
    status: int


def operation(
    method: str,
    path: str,
    right: Right,
    query: Mapping[str, str] | None = None,
    *,
    status: int = 200,
    name: str | None = None,
    summary: str | None = None,
) -> Callable[[Callable[..., Any]], Operation]:
    """The function takes the `Visit` and, if it wants one, a `body` of its annotated type."""

    def declare(function: Callable[..., Any]) -> Operation:
        hints = get_type_hints(function)
        body = hints.get("body")

        def respond(answer: object) -> Response:
            return Response(encode_json(answer), status, media_type="application/json")

        def handle(visit: Visit) -> Response:
            # A misspelt filter must not widen an action to every job.
            if visit.query and not query:
                raise InvalidValue(f"{method} /api{path} takes no query parameters.")
            refuse_unknown(visit.query, query or (), "query parameter")
            return respond(function(visit, read_body(visit, body)) if body else function(visit))

        async def handle_async(visit: Visit) -> Response:
            return respond(await function(visit))

        return Operation(
            method,
            f"/api{path}",
            right,
            handle_async if inspect.iscoroutinefunction(function) else handle,
            name or function.__name__,
            summary or inspect.getdoc(function) or "",
            query or {},
            body,
            hints["return"],
            status,
        )

    return declare


def read_body(visit: Visit, kind: Any) -> Any:
    try:
        return msgspec.json.decode(visit.body.strip() or b"{}", type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InvalidValue(f"The request's JSON body cannot be used: {error}.") from None
