"""Unique keys, for the jobs that rules make or revive. For an enqueue, the store itself sees to it."""

from collections.abc import Iterable, Sequence

from tenure.model.job import UNFINISHED, Job, Template
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Query

_PAGE = 500


def holders(tx: Transaction, keys: Iterable[str | None]) -> dict[str | None, Job]:
    """The unfinished job of each key that has one. One that appears later makes the commit conflict."""
    wanted = sorted({key for key in keys if key})
    pages = (wanted[start : start + _PAGE] for start in range(0, len(wanted), _PAGE))
    stored = [job for page in pages for job in tx.find(Query(unique_keys=page, states=UNFINISHED), _PAGE)]
    jobs = (*stored, *tx.added()) if wanted else ()
    return {job.unique_key: job for job in jobs if job.unique_key and not job.final}


def add(tx: Transaction, calls: Sequence[tuple[Template, str]]) -> list[tuple[Job, bool]]:
    """Make a job for each call that has no unfinished twin. Returns each job, and whether it is new."""
    taken = holders(tx, (template.unique_key for template, _ in calls))
    jobs = []
    for template, args in calls:
        twin = taken.get(template.unique_key)
        jobs.append((twin or tx.add(template, args), twin is None))
        if template.unique_key:
            taken[template.unique_key] = jobs[-1][0]
    return jobs
