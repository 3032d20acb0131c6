"""The JSON API."""

from typing import Any

from tenure.web.access import Right
from tenure.web.api import actions, cluster, jobs, openapi, run, schedules
from tenure.web.api.operations import Operation, operation
from tenure.web.visit import Visit


@operation("GET", "/openapi.json", Right.READ)
def get_openapi(visit: Visit) -> dict[str, Any]:
    """Get this document."""
    return openapi.document(routes, visit.prefix)


routes: list[Operation] = [
    *jobs.routes,
    *actions.routes,
    *schedules.routes,
    *cluster.routes,
    *run.routes,
    get_openapi,
]
