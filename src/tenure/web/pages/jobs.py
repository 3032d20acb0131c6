"""The list of jobs, its bulk actions, and failures by error."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple
from urllib.parse import urlencode

from starlette.responses import RedirectResponse, Response

from tenure.api.census import CAP
from tenure.api.filters import read_state
from tenure.api.jobs import APPLIES_TO
from tenure.api.overview import Overview
from tenure.errors import ConfigurationError, InvalidValue
from tenure.model import text
from tenure.model.job import State
from tenure.web.access import Right
from tenure.web.filters import FILTERS
from tenure.web.pages.rendering import done, page
from tenure.web.pages.wording import counted, number
from tenure.web.routing import route
from tenure.web.visit import Visit

Pairs = list[tuple[str, str]]

BULK = {"retry": "Retried", "run_now": "Queued", "cancel": "Cancelled", "delete": "Deleted"}
_TAB_FIELDS = ("state", "past_due", "reason")
_MOST_GROUPS = 100
_MEANINGS = {
    "all": "Call a task's enqueue() in your program, and its job appears here.",
    "scheduled": "Jobs that are due later, including retries, wait here.",
    "queued": "Jobs that are due wait here until a worker has room.",
    "blocked": "Jobs wait here behind a concurrency key or a rate limit.",
    "running": "Jobs are here while a worker runs them.",
    "waiting": "Workflows wait here for a signal, their children or the end of a sleep.",
    "succeeded": "Jobs that succeeded stay here until their retention ends.",
    "failed": "Jobs that failed for good stay here, and can be retried.",
    "cancelled": "Jobs that were cancelled or superseded stay here, and can be retried.",
    "past_due": "A job is past due once it has been due for five minutes without starting.",
    "dead_letters": "A job that keeps crashing its worker is set aside here.",
}


class Tab(NamedTuple):
    name: str
    tone: str
    href: str
    current: bool
    total: str
    meaning: str


@route("GET", "/jobs", Right.READ)
def jobs(visit: Visit) -> Response:
    if wanted := re.fullmatch(r"#\s*([0-9]{1,19})", visit.query.get("search", "").strip()):
        return RedirectResponse(visit.url(f"/jobs/{wanted[1]}"), 303)
    given = [(name, value) for name, value in visit.query.multi_items() if name in FILTERS and value.strip()]
    in_tab = [pair for pair in given if pair[0] in _TAB_FIELDS]
    narrowing = [pair for pair in given if pair not in in_tab]
    overview = visit.app.overview()
    try:
        listing = _listing(visit, given)
    except (ConfigurationError, InvalidValue) as error:
        listing = {"problem": str(error)}
    return page(
        visit,
        "jobs.html",
        "jobs",
        tabs=_tabs(visit, overview, in_tab, narrowing),
        choices={
            "queue": sorted({*(one.name for one in overview.queues), *visit.query.getlist("queue")} - {""}),
            "task": sorted({*_known_tasks(visit, overview), *visit.query.getlist("task")} - {""}),
        },
        query=visit.query,
        carried=in_tab,
        narrowed=bool(narrowing),
        cleared=_link(visit, in_tab),
        filter_query=urlencode(given),
        **listing,
    )


@route("POST", "/jobs/bulk", Right.MANAGE)
def bulk(visit: Visit) -> Response:
    """The filter is in the query string, and holds for a selection too: a job may have moved on since."""
    name, chosen = text.choice(visit.form.get("action"), "action", list(BULK)), visit.filter()
    act = getattr(visit.app.jobs, name)
    if "everything" in visit.form:
        count = act(**chosen or {"older_than": 0})
        return done(visit, f"{BULK[name]} {counted(count, 'job')}.", changed=count)
    ids = {*visit.form.getlist("id"), *visit.form.get("ids", "").split(",")} - {""}
    if not ids:
        return done(visit, "Select some jobs first.", changed=False)
    count = act(ids, **chosen)
    rest = f" {len(ids) - count:,} had moved on, or had a state to which that does not apply."
    return done(visit, f"{BULK[name]} {counted(count, 'job')}.{rest * (count < len(ids))}", changed=count)


@route("GET", "/failures", Right.READ)
def failures(visit: Visit) -> Response:
    return page(visit, "failures.html", "jobs", groups=visit.app.jobs.failures(), most=_MOST_GROUPS)


def _listing(visit: Visit, given: Pairs) -> dict[str, Any]:
    chosen, paging = visit.filter(), visit.paging()
    found = visit.app.jobs.page(**paging, **chosen)
    states = {read_state(one) for one in chosen.get("state", State)}
    if chosen.get("past_due"):
        states &= {State.QUEUED, State.SCHEDULED}
    kept = given + [("limit", limit) for limit in visit.query.getlist("limit")]
    return {
        "jobs": visit.redact(found.jobs),
        "before": found.before,
        "full": len(found.jobs) == paging["limit"],
        "older": found.before and _link(visit, [*kept, ("before", str(found.before))]),
        "newest": paging["before"] and _link(visit, kept),
        "actions": [name for name in BULK if states.intersection(APPLIES_TO[name])],
    }


def _tabs(visit: Visit, overview: Overview, in_tab: Pairs, narrowing: Pairs) -> list[Tab]:
    def tab(name: str, tone: str, pairs: Pairs, count: str = "") -> Tab:
        current = set(pairs) == {(field, value.strip().lower()) for field, value in in_tab}
        return Tab(name, tone, _link(visit, pairs + narrowing), current, count, _MEANINGS[name])

    # Only the whole store and each queue have counts that are quick to get.
    queue = next((one for one in overview.queues if narrowing == [("queue", one.name)]), None)
    totals = queue if narrowing else overview

    def count(state: State) -> str:
        if totals is None or not (totals.counts[state] or state in totals.capped):
            return ""
        return number(totals.counts[state], state in totals.capped)

    late = 0 if narrowing else overview.health.past_due
    return [
        tab("all", "plain", []),
        *(tab(state, state, [("state", state)], count(state)) for state in State),
        tab("past_due", "warn", [("past_due", "true")], number(late, late >= CAP) if late else ""),
        tab("dead_letters", "failed", [("state", "failed"), ("reason", "dead_letter")]),
    ]


def _known_tasks(visit: Visit, overview: Overview) -> Collection[str]:
    health = overview.health
    return {*visit.app.tasks, *health.unserved_tasks, *(task for node in health.nodes for task in node.tasks)}


def _link(visit: Visit, pairs: Pairs) -> str:
    return visit.url(f"/jobs?{urlencode(pairs)}" if pairs else "/jobs")


routes = [jobs, bulk, failures]
