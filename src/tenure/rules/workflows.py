"""Signals, and retrying a workflow from its records."""

from msgspec import Raw

from tenure.errors import ConfigurationError, JobFinished, JobNotFound
from tenure.model import lifecycle, steps
from tenure.model.job import Job, State, to_json
from tenure.model.steps import History, Mark
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Store

ORPHANS = "orphans"
"""The kind of record that says that a job no longer waits for some children, so they are to be cancelled."""


def history(store: Store, job_id: int) -> History:
    return History(entry.value for entry in store.entries([job_id], steps.PREFIX))


def signal(tx: Transaction, job_id: int, name: str, value: bytes, step: str | None) -> bool:
    """Returns False if the signal is for a step that has already had one, or has timed out."""
    job = tx.job(job_id)
    if job is None:
        raise JobNotFound(job_id)
    if job.final:
        raise JobFinished(f"Job {job_id} has already {'been ' * (job.state is State.CANCELLED)}{job.state}.")
    if not job.spec.workflow:
        raise ConfigurationError(f"Job {job_id} ({job.task}) is not a workflow, so it cannot get a signal.")
    for wait in job.status.waits:
        if wait.step == step and wait.signal != name:
            raise ConfigurationError(
                f"The step {step!r} waits for {wait.signal or wait.kind!r}, not for {name!r}."
            )
    if step is not None:
        # Not by its waits: a job that is running or queued has none, though the step's time may be up.
        begun = _mark(tx.store, job_id, "begun", step)
        if begun and begun.until is not None and begun.until < tx.now:
            return False
        if _mark(tx.store, job_id, "sent", step) or _mark(tx.store, job_id, "done", step):
            return False
    number = job.status.wakes + 1
    mark = Mark(
        step or "", "signal", "sent", number, tx.now, 0 if step else number, signal=name, value=Raw(value)
    )
    tx.put_entry(job_id, mark.entry, to_json(mark))
    lifecycle.wake(job, tx.now, resume=any(wait.signal == name for wait in job.status.waits))
    tx.save(job)
    return True


def _mark(store: Store, job_id: int, part: steps.Part, step: str) -> Mark | None:
    name = steps.entry_name(part, step)
    found = (entry.value for entry in store.entries([job_id], name) if entry.name == name)
    return next(map(steps.read_mark, filter(None, found)), None)


def forget_failures(tx: Transaction, job: Job) -> None:
    for entry in history(tx.store, job.id).failures() if job.spec.workflow else ():
        tx.put_entry(job.id, entry, None)


def forget_from(tx: Transaction, job: Job, name: str) -> bool:
    """Forget a step and all later ones. Returns False if the job has no record of that name."""
    marks = history(tx.store, job.id).since(name) if job.spec.workflow else []
    for mark in marks:
        tx.put_entry(job.id, mark.entry, None)
        if job.status.pending.pop(mark.name, None):
            disown(tx, job)
    return bool(marks)


def disown(tx: Transaction, parent: Job) -> None:
    """Cancellation spreads by this record, a batch at a time, however many children there are."""
    tx.put((ORPHANS, str(parent.id)), 0, due_at=tx.now)
