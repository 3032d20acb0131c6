"""Why a job is where it is, in one sentence."""

from tenure.api.snapshot import worker_name
from tenure.model.job import Job, State
from tenure.model.times import describe
from tenure.rules import presence
from tenure.store.protocol import PAUSE, Store


def explain(store: Store, job: Job) -> str:
    now = store.now()
    if job.final:
        verb = "was cancelled" if job.state is State.CANCELLED else job.state.value
        why = "" if job.state is State.SUCCEEDED else f" ({job.reason})"
        ending = f": {job.error}" if job.error else "."
        return f"It {verb}{why} {describe(now - (job.finished_at or now))} ago{ending}"
    if job.state is State.RUNNING:
        return _running(job, now)
    if job.state is State.SCHEDULED and job.run_at > now:
        wait = describe(job.run_at - now)
        if job.status.failures:
            return f"It is scheduled for a retry in {wait}, after failure {job.status.failures}: {job.error}"
        return f"It is scheduled to run in {wait}."
    return _due(store, job, now)


def _running(job: Job, now: float) -> str:
    worker = worker_name(job.worker)
    if job.expires_at is not None and job.expires_at < now:
        return f"Its worker {worker} has let the lease run out, so the next sweep will recover it."
    if job.status.cancel:
        return f"It has been cancelled, and its code on {worker} has not stopped yet."
    return f"It has been running on {worker} for {describe(now - (job.started_at or now))}."


def _due(store: Store, job: Job, now: float) -> str:
    paused = {record.name for record in store.records(PAUSE)}
    if "" in paused:
        return "It is due, but the whole cluster is paused."
    if job.queue in paused:
        return f"It is due, but its queue {job.queue!r} is paused."
    nodes = [node for node in presence.live_nodes(store, now) if not node.draining]
    if not nodes:
        return "It is due, but no worker is running."
    nodes = [node for node in nodes if node.queues is None or job.queue in node.queues]
    if not nodes:
        return f"It is due, but no worker serves its queue {job.queue!r}."
    nodes = [node for node in nodes if job.task in node.tasks]
    if not nodes:
        return f"It is due, but no worker of the queue {job.queue!r} knows its task {job.task!r}."
    return f"It has been queued for {describe(now - job.run_at)}, and starts when a worker has room for it."
