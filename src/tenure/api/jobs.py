"""`app.jobs`: reading and managing jobs."""

from __future__ import annotations

import builtins
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from msgspec import structs

from tenure.api import explain, search
from tenure.api.filters import PAGE, Filter, Selection
from tenure.api.handle import JobHandle, job_id
from tenure.api.search import FailureGroup, Page
from tenure.api.signal import Signal, encode_signal
from tenure.api.snapshot import JobSnapshot, snapshot
from tenure.errors import ConfigurationError, Conflict, JobNotFound
from tenure.model import text, times
from tenure.model.job import FINAL, UNFINISHED, Job, State
from tenure.model.times import Duration
from tenure.rules import actions, audit, children, workflows
from tenure.rules.backlog import Backlog, due_records
from tenure.rules.transact import transact
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Query
from tenure.threads import in_thread, to_async

if TYPE_CHECKING:
    from tenure.api.app import App

T = TypeVar("T")
Ids = Any
"""An id, its text or a handle; or several of those."""
OnProgress = Callable[[int], object] | None
"""Is told how many more jobs are done, after each batch."""
Action = Callable[[Transaction, Sequence[Job]], int]

APPLIES_TO: dict[str, Sequence[State]] = {
    "cancel": UNFINISHED,
    "retry": (State.FAILED, State.CANCELLED),
    "retry_from_step": (*FINAL, State.WAITING, State.SCHEDULED),
    "run_now": (State.SCHEDULED,),
    "reschedule": (State.SCHEDULED, State.QUEUED),
    "delete": tuple(State),
}
"""The states of the jobs that each action changes."""


class Jobs:
    """Each action returns the number of jobs that it changed, and passes over those it does not apply to."""

    def __init__(self, app: App) -> None:
        self._app = app

    def get(self, id: Ids) -> JobSnapshot:
        """Raises `JobNotFound`."""
        job = self._load(id, payload=True)
        store = self._app.store
        children = store.counts(Query(parent=job.id)) if job.spec.workflow else []
        return snapshot(job, self._app.result_codec(job.task), store.entries([job.id]), children)

    def explain(self, id: Ids) -> str:
        """One sentence on what the job is doing, or why it is not running."""
        return explain.explain(self._app.store, self._load(id, payload=False))

    def counts(self, ids: Ids = None, **filter: Unpack[Filter]) -> dict[State, int]:
        selection = Selection(self._app.store, ids, filter)
        counts = Counter(dict.fromkeys(State, 0))
        if selection.inexact or ids is not None:
            counts.update(job.state for job in selection.newest(PAGE, payload=False))
        else:
            for count in self._app.store.counts(selection.query):
                counts[count.state] += count.jobs
        return dict(counts)

    def list(
        self, ids: Ids = None, *, limit: int | None = 100, before: Ids = None, **filter: Unpack[Filter]
    ) -> builtins.list[JobSnapshot]:
        """Newest first. For the next page, pass the last one as `before`."""
        selection = Selection(self._app.store, ids, filter)
        selection.query.id_below = None if before is None else job_id(before)
        size = PAGE if limit is None else min(text.whole_number(limit, "limit", 1), PAGE)
        jobs = islice(selection.newest(PAGE if selection.inexact else size, payload=True), limit)
        return [snapshot(job, self._app.result_codec(job.task)) for job in jobs]

    def page(self, *, limit: int = 50, before: Ids = None, **filter: Unpack[Filter]) -> Page:
        """As `list`, for someone who is waiting: a search of a large store stops early, and says where."""
        selection, size = Selection(self._app.store, None, filter), text.whole_number(limit, "limit", 1, PAGE)
        jobs, rest = search.page(selection, size, None if before is None else job_id(before))
        return Page([snapshot(job, self._app.result_codec(job.task)) for job in jobs], rest)

    def failures(self) -> builtins.list[FailureGroup]:
        """The newest 2,000 failed jobs, grouped by task and error, largest group first."""
        failed = Query(states=[State.FAILED])
        return search.group_failures(self._app.store.find(failed, search.MOST_GROUPED, newest_first=True))

    def duplicate(self, id: Ids) -> JobHandle[Any]:
        """Enqueue a new job with the same task, arguments and options, to run now."""
        job = self._load(id, payload=True)

        def copy(tx: Transaction) -> JobHandle[Any]:
            new, created = actions.duplicate(tx, job)
            audit.note(tx, [new.id] * created, f"duplicate of job {job.id}")
            return JobHandle(self._app, None, new.id, created)

        return transact(self._app.store, copy)

    def cancel(self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]) -> int:
        """A running job is told to stop, and becomes `cancelled` when it has."""
        return self._apply("cancel", actions.cancel, ids, filter, on_progress)

    def retry(
        self,
        ids: Ids = None,
        *,
        from_step: str | None = None,
        on_progress: OnProgress = None,
        **filter: Unpack[Filter],
    ) -> int:
        """Queue failed and cancelled jobs again, with all of their retries. A workflow forgets its failures.

        With `from_step`, a workflow that is final or waiting forgets that step and all later ones.
        """
        if from_step is None:
            return self._apply("retry", actions.retry, ids, filter, on_progress)
        step = text.name(from_step, "from_step")
        action = partial(actions.retry, from_step=step)
        count = self._apply("retry_from_step", action, ids, filter, on_progress)
        if not count and ids is not None and (isinstance(ids, str) or not isinstance(ids, Iterable)):
            names = [one.name for one in self.get(ids).steps]
            if step not in names:
                known = ", ".join(names[:20]) or "none"
                raise ConfigurationError(
                    f"Job {job_id(ids)} has no record of a step {step!r}. It has: {known}."
                )
        return count

    @overload
    def signal(self, id: Ids, signal: Signal[T], value: T, *, step: str | None = None) -> bool: ...
    @overload
    def signal(
        self, id: Ids, signal: Signal[None] | str, value: None = None, *, step: str | None = None
    ) -> bool: ...
    @overload
    def signal(self, id: Ids, signal: str, value: object, *, step: str | None = None) -> bool: ...
    def signal(
        self, id: Ids, signal: Signal[Any] | str, value: Any = None, *, step: str | None = None
    ) -> bool:
        """Send a signal to a workflow, which keeps it until a wait takes it. Raises `JobFinished`.

        With `step` it is for that one wait, and False means that the wait has already had its answer.
        A signal may be given by name, and its value then as JSON data.
        """
        name, data = encode_signal(signal, value)
        target = None if step is None else text.name(step, "step")

        def send(tx: Transaction) -> bool:
            sent = workflows.signal(tx, job_id(id), name, data, target)
            audit.note(tx, [job_id(id)] * sent, f"signal {name}")
            return sent

        return transact(self._app.store, send)

    @overload
    async def asignal(self, id: Ids, signal: Signal[T], value: T, *, step: str | None = None) -> bool: ...
    @overload
    async def asignal(
        self, id: Ids, signal: Signal[None] | str, value: None = None, *, step: str | None = None
    ) -> bool: ...
    @overload
    async def asignal(self, id: Ids, signal: str, value: object, *, step: str | None = None) -> bool: ...
    async def asignal(self, id: Ids, signal: Any, value: Any = None, *, step: str | None = None) -> bool:
        return await in_thread(lambda: self.signal(id, signal, value, step=step))

    def run_now(self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]) -> int:
        """Make scheduled jobs due."""
        action = partial(actions.reschedule, run_at=None, delay=0)
        return self._apply("run_now", action, ids, filter, on_progress)

    def reschedule(
        self,
        ids: Ids = None,
        *,
        run_at: datetime | str | None = None,
        delay: Duration | None = None,
        on_progress: OnProgress = None,
        **filter: Unpack[Filter],
    ) -> int:
        """Move scheduled and queued jobs to `run_at`, or to `delay` from now."""
        if (run_at is None) == (delay is None):
            raise ConfigurationError("To reschedule, give either run_at or delay.")
        at = None if run_at is None else times.timestamp(run_at, "run_at")
        wait = 0 if delay is None else times.seconds(delay, "delay")
        action = partial(actions.reschedule, run_at=at, delay=wait)
        return self._apply("reschedule", action, ids, filter, on_progress)

    def delete(self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]) -> int:
        """An unfinished job is cancelled first. A running one goes once its code has stopped."""
        return self._apply("delete", actions.delete, ids, filter, on_progress)

    aget = to_async(get)
    aexplain = to_async(explain)
    acounts = to_async(counts)
    alist = to_async(list)
    apage = to_async(page)
    afailures = to_async(failures)
    aduplicate = to_async(duplicate)
    acancel = to_async(cancel)
    aretry = to_async(retry)
    arun_now = to_async(run_now)
    areschedule = to_async(reschedule)
    adelete = to_async(delete)

    def _load(self, id: Ids, *, payload: bool) -> Job:
        found = self._app.store.load([job_id(id)], (), payload=payload).jobs
        if not found:
            raise JobNotFound(job_id(id))
        return found[0]

    def _apply(self, name: str, action: Action, ids: Ids, given: Filter, on_progress: OnProgress) -> int:
        store = self._app.store
        selection = Selection(store, ids, given)
        if selection.everything:
            raise ConfigurationError(
                "Say which jobs, by id or with a filter. For all of them, use older_than=0."
            )
        selection.only(APPLIES_TO[name])
        query = selection.query
        if ids is None:  # so that a steady stream of new jobs cannot keep this going
            query.id_below = max((job.id for job in store.find(Query(), 1, newest_first=True)), default=0) + 1

        parents: set[str] = set()

        def one_page(tx: Transaction) -> tuple[int, int | None]:
            # A job that changes after this read makes the commit conflict, and the filter is applied again.
            page = selection.page(query, size)
            parents.update(str(job.id) for job in page if job.spec.workflow)
            count = action(tx, tx.adopt(filter(selection.matches, page)))
            audit.note(tx, (job.id for job in tx.saved()), name)
            return count, page[-1].id if page else None

        total, size = 0, PAGE
        while True:
            try:
                count, last = transact(store, one_page, 30 if size == 1 else 0.05)
            except Conflict:
                if size == 1:
                    raise
                size = max(size // 4, 1)  # busy workers keep changing some job of a large page
                continue
            total += count
            if on_progress:
                on_progress(count)
            if last is None or (query.ids and last == query.ids[-1]):
                if parents:  # a worker would do this too, a moment later
                    Backlog(store, due_records(store, workflows.ORPHANS), children.cancel_orphans).clear()
                return total
            query, size = structs.replace(query, id_above=last), min(size * 2, PAGE)
