"""What an operator can do to jobs. Each takes a batch, and returns how many it applied to."""

from collections.abc import Sequence

from msgspec import structs

from tenure.model import lifecycle
from tenure.model.job import Job, Reason, State, Template, to_json
from tenure.rules import unique, workflows
from tenure.rules.transaction import Transaction


def cancel(tx: Transaction, jobs: Sequence[Job], reason: Reason = Reason.CANCELLED) -> int:
    jobs = [job for job in jobs if not job.final and job.status.cancel not in (reason, Reason.DELETED)]
    for job in jobs:
        lifecycle.cancel(job, tx.now, reason)
        tx.save(job)
    return len(jobs)


def delete(tx: Transaction, jobs: Sequence[Job]) -> int:
    """An unfinished job ends as cancelled first, so that all who wait on it are told."""
    final = [job for job in jobs if job.final]
    for job in final:
        tx.delete(job)
    return len(final) + cancel(tx, jobs, Reason.DELETED)


def retry(tx: Transaction, jobs: Sequence[Job], from_step: str | None = None) -> int:
    """A unique job stays as it is while it has an unfinished twin, which will do its work."""
    taken = set(unique.holders(tx, (job.unique_key for job in jobs)))
    revived = 0
    for job in jobs:
        if job.final and job.unique_key is not None and job.unique_key in taken:
            continue
        if from_step is None:
            workflows.forget_failures(tx, job)
        elif not workflows.forget_from(tx, job, from_step):
            continue
        taken.add(job.unique_key)
        lifecycle.revive(job, tx.now)
        tx.save(job)
        revived += 1
    return revived


def reschedule(tx: Transaction, jobs: Sequence[Job], run_at: float | None, delay: float) -> int:
    for job in jobs:
        lifecycle.reschedule(job, tx.now, tx.now + delay if run_at is None else run_at)
        tx.save(job)
    return len(jobs)


def duplicate(tx: Transaction, job: Job) -> tuple[Job, bool]:
    """The copy belongs to no schedule or parent. A unique job with an unfinished twin gets none."""
    spec = structs.replace(job.spec, schedule=None, scheduled_for=None, held_above=[])
    template = Template(
        *(job.queue, job.task, job.priority),
        deadline=lifecycle.earliest(spec.deadline, spec.start_within),
        review=spec.supersede,
        plain=not spec.limit and State.SUCCEEDED not in spec.hooks,
        gated=job.gated,
        key=job.key,
        unique_key=job.unique_key,
        tags=job.tags,
        spec_json=to_json(spec),
    )
    (made,) = unique.add(tx, [(template, job.args)])
    tx.assign_ids()
    return made
