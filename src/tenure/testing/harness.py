"""An app on a throwaway database, whose jobs run when the test says so."""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tenure.api.app import App
from tenure.api.snapshot import JobSnapshot
from tenure.api.task import Task
from tenure.errors import ConfigurationError, TenureError
from tenure.model import times
from tenure.model.attempt import Ending, Verdict
from tenure.model.job import UNFINISHED, State
from tenure.rules import attempts, children, expiry, gates, schedules, workflows
from tenure.rules.backlog import Backlog, due_records, expiring_jobs
from tenure.rules.transact import transact
from tenure.store import urls
from tenure.store.protocol import Claim, Claimed
from tenure.store.sqlite import SqliteStore
from tenure.testing.inline import Inline

_LEASE = times.LONGEST
"""No lease runs out, however far the clock is moved."""


class DrainLimitReached(TenureError, AssertionError):
    """Jobs kept making more jobs."""


class _MovableStore(SqliteStore):
    offset = 0.0

    def now(self) -> float:
        return time.time() + self.offset


@contextlib.contextmanager
def isolated(app: App | None = None, *, url: str | None = None) -> Iterator["Harness"]:
    """Point an app, or a new one, at an empty SQLite file for as long as this lasts.

    To test enqueues in your own transactions, give the `url` of the test database that those use.
    """
    app = app or App()
    with tempfile.TemporaryDirectory(prefix="tenure-test-") as folder:
        place = f"sqlite:///{quote(str(Path(folder, 'jobs.db')))}" if url is None else url
        backend, plain = urls.parse(place)
        store = _MovableStore(plain) if backend == "sqlite" else urls.open_store(place)
        with contextlib.closing(store), app.using_store(store, ambient=url is not None):
            yield Harness(app)


class Harness:
    """The rules and the store are the real ones. Only the worker's processes and threads are left out."""

    def __init__(self, app: App) -> None:
        self.app = app
        self._store = app.store
        self._has_moved = False
        """No slot fires before then, or a test that ran across one by chance would have a job too many."""
        self._catch_up()

    @property
    def now(self) -> datetime:
        """The store's clock. `time.time()` and `datetime.now()` do not move with it."""
        return times.moment(self._store.now())

    def enqueued(self, task: Any = None) -> list[JobSnapshot]:
        """The unfinished jobs, of one task or of all, oldest first."""
        if isinstance(task, Task) and task.app is not self.app:
            raise ConfigurationError(
                f"{task.name} belongs to an app that is not isolated, so its jobs go to that app's own "
                "database. Pass that app to isolated(), or name it in pytest's tenure_app setting."
            )
        return self.app.jobs.list(task=task, state=UNFINISHED, limit=None)[::-1]

    def advance(self, duration: times.Duration) -> None:
        """Move the clock. What falls due is queued, and runs at the next `drain`."""
        if not isinstance(self._store, _MovableStore):
            raise ConfigurationError(
                "This database's clock cannot be moved. Use `with tenure.testing.isolated(app) as jobs`."
            )
        self._has_moved = True
        self._catch_up()  # so that schedules declared since count from before the move
        self._store.offset += times.seconds(duration)
        self._catch_up()

    def drain(self, *, limit: int = 1000, raise_errors: bool = False) -> int:
        """Run due jobs on this thread, and those that they make, one at a time. Returns how many attempts.

        With `raise_errors`, the first exception of a handler or a step is recorded and then raised here.
        """
        with contextlib.closing(asyncio.new_event_loop()) as loop, Inline.on(self.app, loop) as runner:
            ran = 0
            for ran, job in enumerate(self._due(limit), 1):  # noqa: B007
                self._settle(*runner.run(job), raise_errors=raise_errors)
        return ran

    async def adrain(self, *, limit: int = 1000, raise_errors: bool = False) -> int:
        """For async tests: async handlers run on the test's event loop, and sync ones on a thread."""
        async with Inline.here(self.app) as runner:
            ran = 0
            for ran, job in enumerate(self._due(limit), 1):  # noqa: B007
                self._settle(*await runner.run_async(job), raise_errors=raise_errors)
        return ran

    def _catch_up(self) -> bool:
        store, declared = self._store, self.app.schedules.declared()
        transact(store, lambda tx: schedules.declare(tx, declared))
        backlogs: list[Backlog[Any, Any]] = [
            Backlog(store, expiring_jobs(store, expiry.TIMED), expiry.advance),
            Backlog(store, due_records(store, gates.RATE), gates.reopen_rates),
            Backlog(store, due_records(store, workflows.ORPHANS), children.cancel_orphans),
        ]
        if self._has_moved:
            fire = partial(schedules.fire, declared=declared)
            backlogs.insert(0, Backlog(store, due_records(store, schedules.SCHEDULE), fire))
        return any([backlog.clear() for backlog in backlogs])  # noqa: C419

    def _due(self, limit: int) -> Iterator[Claimed]:
        claim = Claim("test#", sorted(self.app.tasks), None, 1, _LEASE)
        ran = 0
        self._catch_up()
        while (claimed := self._store.exchange([], claim).claimed) or self._catch_up():
            for job in claimed:
                lease, claim.after = (job.id, job.token), job.queue
                if ran == limit:
                    self._settle(Ending(*lease, Verdict.UNSTARTED), None, raise_errors=False)
                    raise DrainLimitReached(
                        f"After {limit:,} attempts there is still more to run, such as job {job.id} "
                        f"({job.task}). If that is right, raise limit=."
                    )
                if job.gated:
                    ((_, admitted),) = transact(
                        self._store, partial(gates.admit, leases=[lease], seconds=_LEASE)
                    )
                    if admitted is None or admitted.state is not State.RUNNING:
                        continue
                    job.start_as(admitted)
                ran += 1
                yield job

    def _settle(self, ending: Ending, error: BaseException | None, *, raise_errors: bool) -> None:
        ((_, job),) = transact(self._store, partial(attempts.settle, endings=[ending], max_recoveries=0))
        if error and not error.__traceback__ and job and job.state is State.SUCCEEDED:
            return  # the runner could not know that `complete` had been committed
        # Ctrl-C, and a test runner's own signals such as a timeout, must always reach the test.
        if error and ending.error and (raise_errors or not isinstance(error, Exception | SystemExit)):
            raise error
