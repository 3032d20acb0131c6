"""Why a job is where it is, in one sentence."""

import math

from tenure.api.snapshot import worker_name
from tenure.errors import why_ended
from tenure.model.job import Job, State, Wait
from tenure.model.keys import Holders, Line
from tenure.model.rates import Starts
from tenure.model.times import describe
from tenure.rules import gates, presence
from tenure.rules.transaction import Transaction
from tenure.store.protocol import PAUSE, Store


def explain(store: Store, job: Job) -> str:
    now = store.now()
    if job.final:
        verb = "was cancelled" if job.state is State.CANCELLED else job.state.value
        why = "" if job.state is State.SUCCEEDED else f" {why_ended(job.reason, job.error)}"
        return f"It {verb} {describe(now - (job.finished_at or now))} ago{why}{'' if job.error else '.'}"
    if job.state is State.RUNNING:
        return _running(job, now)
    if (
        job.state in (State.WAITING, State.SCHEDULED)
        and job.status.waits
        and (job.expires_at or math.inf) > now
    ):
        return f"It waits for {', and for '.join(_awaited(job, wait, now) for wait in job.status.waits[:5])}."
    if job.state is State.SCHEDULED and job.run_at > now:
        wait = describe(job.run_at - now)
        if job.status.failures:
            return f"It is scheduled for a retry in {wait}, after failure {job.status.failures}: {job.error}"
        return f"It is scheduled to run in {wait}."
    return _blocked(store, job, now) if job.state is State.BLOCKED else _due(store, job, now)


def _awaited(job: Job, wait: Wait, now: float) -> str:
    left = describe((wait.until or now) - now)
    if wait.kind == "children":
        count = job.status.pending[wait.step].left if wait.step in job.status.pending else 0
        return f"{count:,} {'child' if count == 1 else 'children'} at the step {wait.step!r}"
    if wait.kind == "signal":
        limit = f", for {left} more at most" if wait.until else ""
        return f"the signal {wait.signal!r} at the step {wait.step!r}{limit}"
    return f"{left} more, {'to retry' if wait.kind == 'retry' else 'asleep at'} the step {wait.step!r}"


def _blocked(store: Store, job: Job, now: float) -> str:
    if job.line is None:
        return f"{worker_name(job.worker)} is checking whether its key and rate limit let it start."
    named = job.key if job.spec.limit else job.spec.rate_key
    return _gate(store, job, now) or f"It is in line for {named!r}, behind jobs that have not started yet."


def _gate(store: Store, job: Job, now: float) -> str | None:
    spec, tx = job.spec, Transaction(store)
    if spec.limit and not job.status.holds_key:
        holders = tx.value_or((gates.KEY, job.key or ""), Holders)
        named = f"the concurrency key {job.key!r}"
        if not holders.room(spec.limit):
            ids = ", ".join(map(str, list(holders.limits)[:5])) + ", ..." * (len(holders.limits) > 5)
            limit = min([spec.limit, *holders.limits.values()])
            return (
                f"It waits for {named} (limit {limit}), held by job{'s' * (len(holders.limits) > 1)} {ids}."
            )
        if spec.ordered and (oldest := store.oldest({job.key or "": 1})) and oldest[0].id != job.id:
            return f"It waits its turn for {named}, behind job {oldest[0].id}, which is {oldest[0].state}."
    if spec.rate and not job.status.waits:
        starts = tx.value_or((gates.RATE, spec.rate_key), Starts)
        if not starts.room(spec.rate, now):
            starts.lines = [Line(job.queue, job.task, *spec.rate)]
            return (
                f"It waits for the rate limit {spec.rate_key!r} "
                f"({spec.rate[0]:,} per {describe(spec.rate[1])}), "
                f"which has room again in {describe((starts.next_change(now) or now) - now)}."
            )
    return None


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
    if shut := _gate(store, job, now):
        return shut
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
