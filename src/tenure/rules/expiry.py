"""What happens when a job's state runs out: it becomes due, misses its deadline, or is recovered."""

from collections.abc import Sequence

from tenure.model import lifecycle
from tenure.model.attempt import Ending, Verdict
from tenure.model.job import UNFINISHED, Job, State
from tenure.rules import attempts, supersede
from tenure.rules.transaction import Transaction

TIMED = tuple(state for state in UNFINISHED if state is not State.RUNNING)
"""The states that any worker moves on from. Only the sweeper ends a lease."""

_LEASE_RAN_OUT = "Its worker stopped renewing the lease."


def _expired(tx: Transaction, ids: Sequence[int], states: Sequence[State]) -> list[Job]:
    tx.load(ids)
    jobs = filter(None, map(tx.job, ids))
    return [
        job for job in jobs if job.state in states and job.expires_at is not None and job.expires_at <= tx.now
    ]


def advance(tx: Transaction, ids: Sequence[int]) -> list[Job]:
    jobs = _expired(tx, ids, TIMED)
    supersede.apply(tx, jobs)
    for job in jobs:
        if not job.final:
            lifecycle.requeue(job, tx.now, job.expires_at if job.state is State.WAITING else None)
            tx.save(job)
    return jobs


def sweep(tx: Transaction, ids: Sequence[int], max_recoveries: int) -> list[tuple[Ending, Job | None]]:
    """Recover running jobs whose leases have run out. A renewal since they were read is a conflict."""
    lost = [
        Ending(job.id, job.token or 0, Verdict.CRASHED, error=_LEASE_RAN_OUT, may_have_receipt=True)
        for job in _expired(tx, ids, [State.RUNNING])
    ]
    return attempts.settle(tx, lost, max_recoveries)
