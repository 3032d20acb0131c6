"""The moves of a job between its states."""

from tenure.model.attempt import Ending, Verdict
from tenure.model.job import Job, Reason, State

MOST_EVICTIONS = 2
"""A job that lost its process to its neighbours this often runs alone, so that it can finish."""

_FAILURES = {
    Verdict.FAILED: Reason.RETRIES_EXHAUSTED,
    Verdict.PERMANENT: Reason.PERMANENT,
    Verdict.TIMEOUT: Reason.TIMEOUT,
}


def end_attempt(job: Job, ending: Ending, now: float, max_recoveries: int) -> None:
    """Decide what becomes of a running job. Failures, crashes and deploys are counted apart."""
    status, verdict = job.status, ending.verdict
    status.progress = ending.progress or status.progress
    status.waits = ending.waits
    if ending.recorded:
        status.recoveries, status.alone = 0, status.evictions >= MOST_EVICTIONS
    if status.cancel:
        finish(job, State.CANCELLED, status.cancel, now)
    elif verdict is Verdict.SUSPENDED:
        _suspend(job, ending, now)
    elif verdict is Verdict.SUCCEEDED:
        succeed(job, ending.result, now)
    elif verdict is Verdict.DEADLINE:
        miss_deadline(job, now)
    elif verdict in _FAILURES:
        status.failures += 1
        status.error = ending.error
        if ending.delay is None:
            finish(job, State.FAILED, _FAILURES[verdict], now)
        else:
            requeue(job, now, now + ending.delay)
    elif verdict is Verdict.CRASHED and status.recoveries >= max_recoveries:
        status.error = (
            f"{ending.error} The job has crashed {status.recoveries + 1} times, so it is a dead letter."
        )
        finish(job, State.FAILED, Reason.DEAD_LETTER, now)
    elif verdict is Verdict.CRASHED:
        status.recoveries += 1
        status.alone |= status.recoveries >= max_recoveries
        requeue(job, now)
    elif verdict is Verdict.EVICTED:
        status.evictions += 1
        status.alone |= status.evictions >= MOST_EVICTIONS
        requeue(job, now)
    else:
        requeue(job, now, None if ending.delay is None else now + ending.delay)


def _suspend(job: Job, ending: Ending, now: float) -> None:
    job.status.error = ending.error
    until = earliest(*(wait.until for wait in ending.waits))
    if all(wait.kind == "retry" for wait in ending.waits):
        requeue(job, now, until or now)
    elif job.status.wakes != ending.wakes or (until is not None and until <= now):
        requeue(job, now)
    else:
        job.state, job.token, job.expires_at = State.WAITING, None, earliest(until, job.deadline_at)


def wake(job: Job, now: float, *, resume: bool = True) -> None:
    """Something has arrived for a workflow. If it is running, the count keeps it from being suspended."""
    job.status.wakes += 1
    if resume and job.state is State.WAITING:
        requeue(job, now, now)


def start(job: Job, now: float, lease: float) -> None:
    """Start a gated job. A claim does the same for any other."""
    job.state, job.started_at, job.expires_at = State.RUNNING, now, now + lease
    job.attempt += 1


def block(job: Job, line: str) -> None:
    job.state, job.line, job.token, job.expires_at = State.BLOCKED, line, None, job.gives_up_at


def unclaim(job: Job, now: float) -> None:
    job.attempt -= job.state is State.RUNNING
    if job.status.cancel:
        finish(job, State.CANCELLED, job.status.cancel, now)
    else:
        requeue(job, now)


def requeue(job: Job, now: float, run_at: float | None = None) -> None:
    """Make the job wait for a worker: until `run_at`, or else in the place that it had."""
    if run_at is not None:
        if job.spec.deadline is not None and job.status.due_at is None:
            job.status.due_at = job.run_at
        job.run_at = run_at
    job.token = job.line = None
    deadline = job.gives_up_at
    if deadline is not None and deadline <= now:
        if deadline == job.deadline_at:
            miss_deadline(job, now)
        else:
            finish(job, State.CANCELLED, Reason.NOT_STARTED, now)
    elif job.run_at > now:
        job.state, job.expires_at = State.SCHEDULED, earliest(job.run_at, deadline)
    else:
        job.state, job.expires_at = State.QUEUED, deadline


def reschedule(job: Job, now: float, run_at: float) -> None:
    """Move a job that has not started its next attempt. If it was never due, its deadline moves too."""
    if job.state is State.SCHEDULED and job.attempt == 0 and job.status.due_at is None:
        job.run_at = run_at
        requeue(job, now)
    else:
        requeue(job, now, run_at)


def revive(job: Job, now: float) -> None:
    """Give a final job a fresh start, with all of its retries and recoveries."""
    status = job.status
    status.failures = status.recoveries = status.evictions = 0
    status.alone = False
    status.error = status.progress = status.due_at = None
    status.waits = []
    job.finished_at = job.reason = job.result = None
    job.run_at = now
    requeue(job, now)


def cancel(job: Job, now: float, reason: Reason = Reason.CANCELLED) -> None:
    """A running job is only flagged. It keeps its lease until its code has stopped."""
    if job.state is State.RUNNING:
        job.status.cancel = reason
        job.plain = False
    else:
        finish(job, State.CANCELLED, reason, now)


def succeed(job: Job, result: str | None, now: float) -> None:
    job.result = result
    finish(job, State.SUCCEEDED, Reason.COMPLETED, now)


def miss_deadline(job: Job, now: float) -> None:
    last = f" Its last error was {job.status.error}" if job.status.error else ""
    job.status.error = f"The job did not finish before its deadline.{last}"
    finish(job, State.FAILED, Reason.DEADLINE, now)


def finish(job: Job, state: State, reason: Reason, now: float) -> None:
    job.state, job.reason, job.finished_at = state, reason, now
    job.token = job.expires_at = job.line = job.status.cancel = None


def earliest(*moments: float | None) -> float | None:
    return min((at for at in moments if at is not None), default=None)
