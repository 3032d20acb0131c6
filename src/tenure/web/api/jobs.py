"""Reading, enqueueing and signalling jobs."""

from typing import Any

from msgspec import Struct

from tenure.api.search import FailureGroup, Page
from tenure.api.snapshot import JobSnapshot
from tenure.model.job import State
from tenure.web.access import Right
from tenure.web.api.calls import TaskCall, given
from tenure.web.api.operations import Body, operation
from tenure.web.filters import FILTERS, MOST_PER_PAGE
from tenure.web.visit import Visit

_PAGING = {
    "limit": f"Jobs on a page: 50, and at most {MOST_PER_PAGE}.",
    "before": "For the next page, the `before` of this one.",
}


class NewJob(TaskCall):
    delay: float | str | None = None
    run_at: str | None = None


class NewSignal(Body):
    signal: str
    value: Any = None
    step: str | None = None


class Enqueued(Struct):
    id: int
    created: bool


class Sent(Struct):
    sent: bool


class Explanation(Struct):
    explanation: str


@operation("GET", "/jobs", Right.READ, FILTERS | _PAGING)
def list_jobs(visit: Visit) -> Page:
    """List jobs, newest first. Go on until `before` is null: a slow search gives short pages."""
    page = visit.app.jobs.page(**visit.paging(), **visit.filter())
    return Page(visit.redact(page.jobs), page.before)


@operation("POST", "/jobs", Right.MANAGE, status=201)
def enqueue(visit: Visit, body: NewJob) -> Enqueued:
    """Enqueue a job. `created` is false if a unique job was already there."""
    with visit.app.outside_transaction():
        (job,) = visit.app.enqueue_many([body.prepare(visit.app, **given(body, "delay", "run_at"))])
    return Enqueued(job.id, job.created)


@operation("GET", "/jobs/counts", Right.READ, FILTERS)
def count_jobs(visit: Visit) -> dict[State, int]:
    """Count jobs exactly. On a large store, the overview is much quicker."""
    return visit.app.jobs.counts(**visit.filter())


@operation("GET", "/jobs/failures", Right.READ)
def list_failures(visit: Visit) -> list[FailureGroup]:
    """Group the newest 2,000 failed jobs by task and error."""
    return visit.app.jobs.failures()


@operation("GET", "/jobs/{id}", Right.READ)
def get_job(visit: Visit) -> JobSnapshot:
    """Get a job, with its attempts, steps and audit trail."""
    return visit.redact(visit.app.jobs.get(visit.path["id"]))


@operation("GET", "/jobs/{id}/explain", Right.READ)
def explain_job(visit: Visit) -> Explanation:
    """Say what a job is doing, or why it is not running."""
    jobs, id = visit.app.jobs, visit.path["id"]
    return Explanation(visit.redact.explanation(jobs.get(id), jobs.explain(id)))


@operation("POST", "/jobs/{id}/duplicate", Right.MANAGE, status=201)
def duplicate_job(visit: Visit) -> Enqueued:
    """Enqueue a copy of a job, to run now."""
    job = visit.app.jobs.duplicate(visit.path["id"])
    return Enqueued(job.id, job.created)


@operation("POST", "/jobs/{id}/signal", Right.MANAGE)
def signal_job(visit: Visit, body: NewSignal) -> Sent:
    """Signal a workflow. With `step`, `sent` is false if that wait already has its answer."""
    return Sent(visit.app.jobs.signal(visit.path["id"], body.signal, body.value, step=body.step))


routes = [list_jobs, enqueue, count_jobs, list_failures, get_job, explain_job, duplicate_job, signal_job]
