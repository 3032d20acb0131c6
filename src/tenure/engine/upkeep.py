"""The work that time makes: jobs that fall due, leases that run out, and history past its retention."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from tenure.engine.journal import Journal
from tenure.engine.leadership import Leadership
from tenure.engine.settings import Settings
from tenure.model.job import State
from tenure.rules import expiry, retention
from tenure.rules.backlog import Backlog, expiring_jobs
from tenure.rules.presence import SWEEPER
from tenure.store.protocol import Store

_PURGE_INTERVAL = 60.0


class Upkeep:
    """Each step says how long to rest. `caught_up` holds when each last began and found nothing due."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        leadership: Leadership,
        journal: Journal,
        ages: Mapping[State, float],
        wake: Callable[[], None],
    ) -> None:
        self.caught_up = dict.fromkeys(["timers", "sweep"], 0.0)
        self.last_change = 0.0
        self._store = store
        self._settings = settings
        self._leadership = leadership
        self._journal = journal
        self._ages = ages
        self._wake = wake
        self._timers = Backlog(store, expiring_jobs(store, expiry.TIMED), expiry.advance)
        sweep = partial(expiry.sweep, max_recoveries=settings.max_recoveries)
        self._leases = Backlog(store, expiring_jobs(store, [State.RUNNING]), sweep)

    def timers(self) -> float:
        """Every worker does this, so a delay never waits for a leader."""
        started, poll = time.monotonic(), self._settings.poll_interval
        moved, more_in = self._timers.step(poll)
        if moved:
            self._changed()
        if more_in != 0:
            self.caught_up["timers"] = started
        return poll if more_in is None else more_in

    def sweep(self) -> float:
        started, interval = time.monotonic(), self._settings.sweep_interval
        if not self._settings.burst and not self._leadership.leads(SWEEPER):
            return min(interval, self._leadership.interval)
        if not self._leadership.steady():
            if not self._store.expiring([State.RUNNING], 0, 1):
                self.caught_up["sweep"] = started
            return min(interval, 0.25)
        recovered, more_in = self._leases.step(interval)
        if recovered:
            self._journal.settled(recovered)
            self._changed()
        if more_in != 0:
            self.caught_up["sweep"] = started
        return interval if more_in is None else more_in

    def purge(self) -> float:
        if not self._leadership.leads(SWEEPER):
            return 1.0
        started = time.monotonic()
        if retention.purge_batch(self._store, self._ages):
            return time.monotonic() - started  # half of the time is left to everyone else
        return max(min([_PURGE_INTERVAL, *self._ages.values()]), self._settings.sweep_interval)

    def _changed(self) -> None:
        self.last_change = time.monotonic()
        self._wake()
