"""One job, with its steps if it is a workflow, and what can be done to it."""

import math
from datetime import datetime, timedelta
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from starlette.responses import Response

from tenure.api.jobs import APPLIES_TO
from tenure.api.snapshot import JobSnapshot
from tenure.api.steps import StepSnapshot
from tenure.errors import ConfigurationError, InvalidValue
from tenure.model.times import moment
from tenure.web.access import Right
from tenure.web.filters import read_number
from tenure.web.pages.fields import read_json, read_when
from tenure.web.pages.rendering import done, page
from tenure.web.routing import route
from tenure.web.visit import Visit

_MOST_ENTRIES = 50
_MOST_STEPS = 200
_MOST_CHILDREN = 8


class Row(NamedTuple):
    """A step on the timeline. `left` and `width` are percentages."""

    step: StepSnapshot
    took: timedelta
    left: float
    width: float


@route("GET", "/jobs/{id}", Right.READ)
def job(visit: Visit) -> Response:
    return _show(visit, form={})


@route("POST", "/jobs/{id}/run_now", Right.MANAGE)
def run_now(visit: Visit) -> Response:
    return _tell(visit, visit.app.jobs.run_now(visit.path["id"]), "The job is due now.")


@route("POST", "/jobs/{id}/retry", Right.MANAGE)
def retry(visit: Visit) -> Response:
    step = visit.form.get("from_step") or None
    count = visit.app.jobs.retry(visit.path["id"], from_step=step)
    return _tell(visit, count, f"The job will run again{f' from the step {step}' if step else ''}.")


@route("POST", "/jobs/{id}/cancel", Right.MANAGE)
def cancel(visit: Visit) -> Response:
    return _tell(visit, visit.app.jobs.cancel(visit.path["id"]), "Cancelled the job.")


@route("POST", "/jobs/{id}/reschedule", Right.MANAGE)
def reschedule(visit: Visit) -> Response:
    count = visit.app.jobs.reschedule(visit.path["id"], **read_when(visit.form.get("when", "")))
    return _tell(visit, count, "Rescheduled the job.")


@route("POST", "/jobs/{id}/duplicate", Right.MANAGE)
def duplicate(visit: Visit) -> Response:
    copy = visit.app.jobs.duplicate(visit.path["id"])
    message = "This is the copy." if copy.created else "No copy was made: this job has the unique key."
    return done(visit, message, visit.url(f"/jobs/{copy.id}"), changed=copy.created)


@route("POST", "/jobs/{id}/delete", Right.MANAGE)
def delete(visit: Visit) -> Response:
    count = visit.app.jobs.delete(visit.path["id"])
    message = f"Deleted job {visit.path['id']}." if count else "That job was already gone."
    return done(visit, message, visit.url("/jobs"), changed=count)


@route("POST", "/jobs/{id}/signal", Right.MANAGE)
def signal(visit: Visit) -> Response:
    form = visit.form
    try:
        value = read_json(form.get("value", "").strip() or "null", "The answer")
        sent = visit.app.jobs.signal(visit.path["id"], form.get("signal", ""), value, step=form.get("step"))
    except (ConfigurationError, InvalidValue) as error:
        return _show(visit, form=form, problem=str(error), flash={"tone": "bad", "text": str(error)})
    return done(visit, "Sent the signal." if sent else "That step already has its answer.", changed=sent)


def _tell(visit: Visit, count: int, message: str) -> Response:
    if not count:
        message = f"Nothing changed, because the job is {visit.app.jobs.get(visit.path['id']).state} now."
    return done(visit, message, changed=count)


def _show(visit: Visit, **values: Any) -> Response:
    jobs = visit.app.jobs
    stored = jobs.get(visit.path["id"])
    job = visit.redact(stored)
    last = read_number(visit.query.get("steps") or str(len(job.steps)), "steps", 0, 10**9)
    first = max(min(last, len(job.steps)) - _MOST_STEPS, 0)
    steps = job.steps[first:last]
    child_ids = [one for step in steps for one in step.jobs[:_MOST_CHILDREN]][-100:]
    return page(
        visit,
        "job.html",
        "jobs",
        job=job,
        explanation=visit.redact.explanation(stored, jobs.explain(job.id)),
        actions=[name for name, states in APPLIES_TO.items() if job.state in states],
        timeline=_timeline(job, steps, moment(visit.app.store.now())) if steps else [],
        earlier_steps=first,
        children={child.id: child for child in jobs.list(child_ids)} if child_ids else {},
        most=_MOST_ENTRIES,
        most_children=_MOST_CHILDREN,
        **values,
    )


def _timeline(job: JobSnapshot, steps: list[StepSnapshot], now: datetime) -> list[Row]:
    ends = [max(step.finished_at or job.finished_at or now, step.started_at) for step in steps]
    moments = sorted({*ends, *(step.started_at for step in steps)})
    # On a straight scale, one wait of days would squeeze every other step into a dot.
    stretches = (math.log1p((later - at).total_seconds()) for at, later in pairwise(moments))
    place = dict(zip(moments, accumulate(stretches, initial=0.0), strict=True))
    percent = (place[moments[-1]] or 1) / 100
    rows = []
    for step, end in zip(steps, ends, strict=True):
        width = max((place[end] - place[step.started_at]) / percent, 2)  # so that the briefest still shows
        left = min(place[step.started_at] / percent, 100 - width)
        rows.append(Row(step, end - step.started_at, round(left, 1), round(width, 1)))
    return rows


routes = [job, run_now, retry, cancel, reschedule, duplicate, delete, signal]
