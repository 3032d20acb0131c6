"""The run endpoint: one tick, for a platform that has no worker."""

from typing import Any

from tenure.api.ticks import TickReport
from tenure.web.access import Right
from tenure.web.api.operations import operation, read_body
from tenure.web.filters import Fields, read_flag, read_number
from tenure.web.visit import Visit

_PARAMETERS = {
    "queue": "Serve only these queues. By default all are served.",
    "limit": "Start at most this many jobs.",
    "budget": "Start no job after this long: 50s by default.",
    "max_duration": "When the platform will kill this request.",
    "allQueues": "If true, serve all queues, whatever `queue` says.",
    "disableScheduling": "If true, fire no schedule.",
}


async def _run(visit: Visit) -> TickReport:
    """Fire due schedules, recover lost jobs, and run jobs until nothing is due or the budget is spent."""
    fields = _fields(visit)

    def flag(name: str) -> bool:
        return name in fields and read_flag(fields[name] or "true", name)

    options: dict[str, Any] = {name: fields.get(name) or None for name in ("budget", "max_duration")}
    if fields.get("limit"):
        options["limit"] = read_number(fields["limit"], "limit", 0, 1_000_000_000)
    if not flag("allQueues"):
        options["queues"] = [name for name in fields.getlist("queue") if name.strip()] or None
    return await visit.app.atick(scheduling=not flag("disableScheduling"), **options)


def _fields(visit: Visit) -> Fields:
    """The query string, over a JSON body or a form. Other names are passed over: clocks add their own."""
    pairs: list[tuple[str, str]] = []
    if visit.body.lstrip().startswith(b"{"):
        for name, value in read_body(visit, dict[str, Any]).items():
            values = value if isinstance(value, list) else [value]
            pairs += [(name, str(one)) for one in values if one is not None]
    elif "urlencoded" in visit.request.headers.get("content-type", ""):
        pairs = visit.form.multi_items()
    return Fields([pair for pair in pairs if pair[0] not in visit.query] + visit.query.multi_items())


routes = [
    operation(method, "/run", Right.RUN, _PARAMETERS, name=f"run_by_{method.lower()}")(_run)
    for method in ("GET", "POST")
]
