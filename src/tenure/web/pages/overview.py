"""The pages about the system as a whole: the overview, its queues and its workers."""

from starlette.responses import Response

from tenure.model import text
from tenure.web.access import Right
from tenure.web.pages.charts import charts
from tenure.web.pages.rendering import done, page
from tenure.web.pages.wording import counted
from tenure.web.routing import route
from tenure.web.visit import Visit

PERIODS = ("5m", "1h", "24h", "7d")
BUDGET = "10s"


@route("GET", "/", Right.READ)
def overview(visit: Visit) -> Response:
    period = text.choice(visit.query.get("period") or PERIODS[0], "period", PERIODS)
    values = {"overview": visit.app.overview(), "charts": charts(visit.app.activity.timeline(period))}
    return page(visit, "overview.html", "overview", periods=PERIODS, period=period, **values)


@route("GET", "/workers", Right.READ)
def workers(visit: Visit) -> Response:
    return page(visit, "workers.html", "workers", health=visit.app.health())


@route("GET", "/queues", Right.READ)
def queues(visit: Visit) -> Response:
    runs = visit.may(Right.RUN) and bool(visit.app.tasks)
    return page(visit, "queues.html", "queues", overview=visit.app.overview(), runs=runs, budget=BUDGET)


@route("POST", "/queues/pause", Right.MANAGE)
def pause(visit: Visit) -> Response:
    name = visit.form.get("name")
    visit.app.queues.pause(name)
    return done(visit, f"Paused {name or 'every queue'}. Running jobs go on.")


@route("POST", "/queues/resume", Right.MANAGE)
def resume(visit: Visit) -> Response:
    name = visit.form.get("name")
    visit.app.queues.resume(name)
    return done(visit, f"Resumed {name or 'every queue that has no pause of its own'}.")


@route("POST", "/queues/run", Right.RUN)
async def run(visit: Visit) -> Response:
    name = text.queue_name(visit.form.get("name", ""))
    report = await visit.app.atick(queues=[name], budget=BUDGET, scheduling=False)
    if not report.ran:
        return done(visit, f"No job of {name} that this app knows could start now.", changed=False)
    outcome = f"Ran {counted(report.ran, 'job')}: {report.succeeded:,} succeeded, {report.failed:,} failed."
    return done(visit, outcome + " Time ran out, so more may be due." * (report.stopped_by == "budget"))


routes = [overview, workers, queues, pause, resume, run]
