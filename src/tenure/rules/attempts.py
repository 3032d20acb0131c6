"""Recording what attempts report. Each write is fenced by the attempt's token."""

from collections.abc import Sequence

from msgspec import structs

from tenure.model import lifecycle
from tenure.model.attempt import KEPT, Ending, Note, PastAttempt, Verdict, attempt_entry, log_entry
from tenure.model.job import Job, State, to_json
from tenure.rules import receipts, workflows
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Lease


def settle(
    tx: Transaction, endings: Sequence[Ending], max_recoveries: int
) -> list[tuple[Ending, Job | None]]:
    """End attempts. Each comes back with its job, or with None if its lease had been lost."""
    tx.load(ending.id for ending in endings)
    held = [(ending, job) for ending in endings if (job := tx.held(ending.id, ending.token))]
    ended: dict[Lease, tuple[Ending, Job | None]] = {}
    for ending, job in receipts.reconcile(tx, held):
        if job.token:  # one batch may hold two endings of an attempt
            ended[ending.id, ending.token] = ending, job
            _end(tx, job, ending, max_recoveries)
    return [ended.get((ending.id, ending.token), (ending, None)) for ending in endings]


def _end(tx: Transaction, job: Job, ending: Ending, max_recoveries: int) -> None:
    tx.save(job)
    if ending.verdict is Verdict.UNSTARTED:
        lifecycle.unclaim(job, tx.now)
        return
    ending.waited = max((job.started_at or 0) - job.run_at, 0)
    if ending.verdict is Verdict.CRASHED and job.spec.workflow:
        marks = [mark for step in workflows.history(tx.store, job.id).steps.values() for mark in step.marks()]
        ending = structs.replace(ending, recorded=any(mark.token == ending.token for mark in marks))
    lifecycle.end_attempt(job, ending, tx.now, max_recoveries)
    if job.state is not State.SUCCEEDED:
        verdict = Verdict.CANCELLED if job.state is State.CANCELLED else ending.verdict
        past = PastAttempt(verdict, job.worker, job.started_at, tx.now, ending.error, ending.traceback)
        tx.put_entry(job.id, attempt_entry(job.attempt), to_json(past))
    if ending.log:
        tx.put_entry(job.id, log_entry(job.attempt), ending.log)
    if job.attempt > KEPT:
        tx.put_entry(job.id, attempt_entry(job.attempt - KEPT), None)
        tx.put_entry(job.id, log_entry(job.attempt - KEPT), None)
        tx.put_entry(job.id, receipts.entry_name(job.attempt - KEPT), None)


def take_notes(tx: Transaction, notes: Sequence[Note]) -> list[Job]:
    tx.load(note.id for note in notes)
    noted = []
    for note in notes:
        if job := tx.held(note.id, note.token):
            job.status.progress = note.progress or job.status.progress
            if note.log:
                tx.put_entry(job.id, log_entry(job.attempt), note.log)
            tx.save(job)
            noted.append(job)
    return noted
