"""`current().complete`: a job's success, committed by the handler's own transaction.

The handler only adds a receipt, an entry whose name is unique to the attempt, so its transaction never
locks the job. Whoever ends the attempt takes that name first if it is free. Exactly one of the two commits.
"""

from collections.abc import Sequence

from msgspec import structs

from tenure.model.attempt import Ending, Verdict
from tenure.model.job import Job
from tenure.rules.transaction import Transaction

PREFIX = "receipt:"
_TOMBSTONE = ""


def entry_name(attempt: int) -> str:
    return f"{PREFIX}{attempt}"


def reconcile(tx: Transaction, ending_jobs: Sequence[tuple[Ending, Job]]) -> list[tuple[Ending, Job]]:
    """Turn endings with a receipt into successes, and shut the others off from getting one."""
    unsure = [job.id for ending, job in ending_jobs if ending.may_have_receipt]
    if not unsure:
        return list(ending_jobs)
    receipts = {(entry.job, entry.name): entry.value for entry in tx.store.entries(unsure, PREFIX)}
    reconciled = []
    for ending, job in ending_jobs:
        if result := receipts.get((job.id, entry_name(job.attempt))):
            job.status.cancel = None  # too late: its work is committed
            ending = structs.replace(ending, verdict=Verdict.SUCCEEDED, result=result)
        elif ending.may_have_receipt:
            tx.add_entry(job.id, entry_name(job.attempt), _TOMBSTONE)
        reconciled.append((ending, job))
    return reconciled
