"""Reads for interactive use, which answer quickly even if they have not seen everything."""

import re
import time
from datetime import datetime

from msgspec import Struct, structs

from tenure.api.filters import Selection
from tenure.api.snapshot import JobSnapshot
from tenure.model.job import Job
from tenure.model.times import moment
from tenure.store.protocol import Query

_PATIENCE = 0.08
_FIRST_WINDOW = 10_000
MOST_GROUPED = 2000
_VARIABLE = re.compile(r"[0-9a-f]{8}[0-9a-f-]{8,}|0x[0-9a-f]+|[0-9]+", re.IGNORECASE)


class Page(Struct, frozen=True):
    jobs: list[JobSnapshot]
    before: int | None
    """For the next page, or None at the end. A search that ran out of time gives a short page."""


class FailureGroup(Struct, frozen=True):
    task: str
    error: str
    """The latest of errors that differ only in their numbers and ids."""
    reason: str
    count: int
    last_at: datetime
    ids: list[int]
    """Newest first."""


def page(selection: Selection, limit: int, before: int | None) -> tuple[list[Job], int | None]:
    query = structs.replace(selection.query, id_below=before)
    if _has_index(query) and not selection.inexact:
        jobs = selection.page(query, limit + 1, newest_first=True, payload=True)
        return jobs[:limit], jobs[limit - 1].id if len(jobs) > limit else None
    # No index serves this filter, so look through the ids a window at a time.
    if before is None:
        before = max((job.id for job in selection.store.find(Query(), 1, newest_first=True)), default=0) + 1
    started, window, jobs = time.monotonic(), _FIRST_WINDOW, []
    while len(jobs) <= limit and before > 1 and time.monotonic() - started < _PATIENCE:
        began, query.id_below, query.id_above = time.monotonic(), before, max(before - window - 1, 0)
        found = selection.page(query, limit + 1, newest_first=True, payload=True)
        jobs += filter(selection.matches, found)
        before = found[-1].id if len(found) > limit else query.id_above + 1
        window *= 2 if time.monotonic() - began < _PATIENCE / 4 else 1
    if len(jobs) > limit:
        return jobs[:limit], jobs[limit - 1].id
    return jobs, before if before > 1 else None


def _has_index(query: Query) -> bool:
    rest = structs.replace(query, states=None, id_below=None, parent=None, tags_contain=(), args_contain=())
    return rest == Query() and not query.tags_contain and not query.args_contain


def group_failures(jobs: list[Job]) -> list[FailureGroup]:
    groups: dict[tuple[str, str | None, str], list[Job]] = {}
    for job in jobs:
        groups.setdefault((job.task, job.reason, _VARIABLE.sub("0", job.error or "")), []).append(job)
    return [
        FailureGroup(
            task=same[0].task,
            error=same[0].error or "",
            reason=same[0].reason or "",
            count=len(same),
            last_at=moment(max(job.finished_at or 0 for job in same)),
            ids=[job.id for job in same],
        )
        for same in sorted(groups.values(), key=len, reverse=True)
    ]
