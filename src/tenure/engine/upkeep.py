"""The work that time makes: what falls due, leases that run out, and history past its retention."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from tenure.engine.journal import Journal
from tenure.engine.leadership import Leadership
from tenure.engine.scheduler import Scheduler
from tenure.engine.settings import Settings
from tenure.model.job import State
from tenure.rules import children, expiry, gates, retention, workflows
from tenure.rules.backlog import Backlog, due_records, expiring_jobs
from tenure.rules.presence import SCHEDULER, SWEEPER
from tenure.store.protocol import Store

_PURGE_INTERVAL = 60.0

Step = Callable[[float], tuple[Sequence[object], float | None]]


class Upkeep:
    """Each of `duties` does one batch and says how long to rest."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        leadership: Leadership,
        journal: Journal,
        ages: Mapping[State, float],
        wake: Callable[[], None],
    ) -> None:
        self._store = store
        self._settings = settings
        self._leadership = leadership
        self._journal = journal
        self._ages = ages
        self._wake = wake
        sweep = partial(expiry.sweep, max_recoveries=settings.max_recoveries)
        self._leases = Backlog(store, expiring_jobs(store, [State.RUNNING]), sweep)
        self._scheduler = Scheduler(store)
        # Every worker does these three, so none ever waits for a leader.
        timers = Backlog(store, expiring_jobs(store, expiry.TIMED), expiry.advance)
        rates = Backlog(store, due_records(store, gates.RATE), gates.reopen_rates)
        orphans = Backlog(store, due_records(store, workflows.ORPHANS), children.cancel_orphans)
        self.duties: dict[str, Callable[[], float]] = {
            "timers": partial(self._do, "timers", timers.step, settings.poll_interval),
            "rates": partial(self._do, "rates", rates.step, settings.poll_interval),
            "orphans": partial(self._do, "orphans", orphans.step, settings.poll_interval),
            "sweep": self._sweep,
            "purge": self._purge,
        }
        if settings.scheduling:
            self.duties["schedules"] = self._schedules
        self.caught_up = dict.fromkeys(self.duties, 0.0)
        """When each duty last began and found nothing due."""
        self.last_change = 0.0
        self.done: Counter[str] = Counter()

    def _leads(self, role: str) -> bool:
        """A burst or a tick does not stay long enough to be elected. Roles only save duplicate work."""
        return self._settings.burst or self._leadership.leads(role)

    def _do(self, duty: str, step: Step, interval: float) -> float:
        started = time.monotonic()
        results, more_in = step(interval)
        if results:
            self.done[duty] += len(results)
            self.last_change = time.monotonic()
            self._wake()
        if more_in != 0:
            self.caught_up[duty] = started
        return interval if more_in is None else more_in

    def _schedules(self) -> float:
        interval = self._settings.poll_interval
        return self._do("schedules", self._scheduler.step, interval) if self._leads(SCHEDULER) else interval

    def _sweep(self) -> float:
        started, interval = time.monotonic(), self._settings.sweep_interval
        if not self._leads(SWEEPER):
            return min(interval, self._leadership.interval)
        if self._leadership.steady():
            return self._do("sweep", self._recover, interval)
        if not self._store.expiring([State.RUNNING], 0, 1):
            self.caught_up["sweep"] = started
        return min(interval, 0.25)

    def _recover(self, horizon: float) -> tuple[Sequence[object], float | None]:
        recovered, more_in = self._leases.step(horizon)
        self._journal.settled(recovered)
        return recovered, more_in

    def _purge(self) -> float:
        if not self._leads(SWEEPER):
            return 1.0
        started = time.monotonic()
        if purged := retention.purge_batch(self._store, self._ages):
            self.done["purge"] += purged
            return time.monotonic() - started  # half of the time is left to everyone else
        self.caught_up["purge"] = started
        return max(min([_PURGE_INTERVAL, *self._ages.values()]), self._settings.sweep_interval)
