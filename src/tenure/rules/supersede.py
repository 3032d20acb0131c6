"""`supersede` and `debounce`: the newest job of a task and key cancels those that never started.

This is applied right after an enqueue; again by any worker, since an enqueue in the caller's
transaction cannot; and once more before such a job starts.
"""

from collections import defaultdict
from collections.abc import Sequence

from tenure.model import lifecycle
from tenure.model.job import UNFINISHED, Job, Reason
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Query

_PEERS = 500
_FEW = 8


def apply(tx: Transaction, jobs: Sequence[Job]) -> None:
    groups: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        if job.spec.supersede and job.key and not job.attempt:
            groups[job.task, job.key].append(job)
    of_key: dict[str | None, list[Job]] = defaultdict(list)
    if len(groups) > 1:  # most keys have few jobs, so one read serves them all
        for job in tx.adopt(tx.store.oldest({key: _FEW for _, key in groups})):
            of_key[job.key].append(job)
    for (task, key), given in groups.items():
        found = of_key[key]
        if not 0 < len(found) < _FEW:
            found = tx.find(Query(key=key, tasks=[task], states=UNFINISHED), _PEERS, newest_first=True)
        peers = {job.id: job for job in (*found, *given) if job.task == task and not job.final}
        newest = max(
            (job for job in peers.values() if job.spec.supersede), key=lambda job: job.id, default=None
        )
        older = [job for job in peers.values() if newest and job.id < newest.id and not job.attempt]
        for job in older:
            lifecycle.cancel(job, tx.now, Reason.SUPERSEDED)
            tx.save(job)
        if newest and older:
            _carry_on(tx, newest, older)


def _carry_on(tx: Transaction, newest: Job, older: list[Job]) -> None:
    """Writing the newest also makes sure that it is still there to take their place."""
    if newest.spec.debounce_max is not None and not newest.attempt:
        since = min(job.status.burst_since or job.created_at for job in (newest, *older))
        newest.status.burst_since = since
        if since + newest.spec.debounce_max < newest.run_at:
            newest.run_at = since + newest.spec.debounce_max
            lifecycle.requeue(newest, tx.now)
    tx.save(newest)
