"""The one way to declare a route, so that none can lack a right.

    @route("POST", "/jobs/{id}/retry", Right.MANAGE)
    def retry(visit: Visit) -> Response:
        visit.app.jobs.retry(visit.path["id"])
        return RedirectResponse(visit.url("/jobs"), 303)

    routes = [retry]

A `def` handler runs in a thread. Before any handler runs, its right is checked, a change that comes from
another site is refused (forms need no hidden field), the body is read, and `app.acting_as` is entered.
It may raise Tenure's errors or an `HTTPException`: `problems.describe` gives their status.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.responses import Response

from tenure.web.access import Right
from tenure.web.visit import Visit

Handler = Callable[[Visit], Response | Awaitable[Response]]


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    right: Right | None
    """None is open to all: only for signing in and out, and for static files."""
    handler: Handler

    @property
    def needs(self) -> list[Right]:
        """A page that runs jobs needs the right to read too, so the cron secret opens only `/api/run`."""
        if self.right is Right.RUN and self.path != "/api/run":
            return [Right.RUN, Right.READ]
        return [self.right] if self.right else []

    @property
    def changes(self) -> bool:
        """No other GET may change anything."""
        return self.method != "GET" or self.right is Right.RUN


def route(method: str, path: str, right: Right | None) -> Callable[[Handler], Endpoint]:
    return lambda handler: Endpoint(method, path, right, handler)
