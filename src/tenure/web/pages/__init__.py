"""The HTML pages."""

from starlette.responses import PlainTextResponse, Response

from tenure.web.routing import Endpoint
from tenure.web.visit import Visit

routes: list[Endpoint] = []


def problem(visit: Visit, status: int, message: str) -> Response:
    """The answer to a request outside the API that was refused or failed. A 401 should offer to sign in."""
    return PlainTextResponse(message, status)
