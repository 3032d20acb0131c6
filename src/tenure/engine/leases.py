"""Keeping this worker's leases, and noticing when a job is cancelled or no longer its own."""

import time

from tenure.engine.ledger import Ledger
from tenure.engine.runners import Runners
from tenure.engine.settings import Settings
from tenure.model.attempt import Verdict
from tenure.rules import attempts
from tenure.rules.transact import transact_each
from tenure.store.protocol import Lease, Store

_WATCH_INTERVAL = 0.25
_SHORTEST_RETRY = 0.02


class Leases:
    def __init__(self, store: Store, settings: Settings, ledger: Ledger, runners: Runners) -> None:
        self._store = store
        self._settings = settings
        self._ledger = ledger
        self._runners = runners
        self._watched: set[Lease] = set()

    def renew(self) -> float:
        started = time.monotonic()
        if leases := self._ledger.leases():
            renewed = set(self._store.renew(leases, self._settings.lease))
            # A store may pass over a job that is being written. That must not cost it a whole beat.
            if missed := [lease for lease in leases if lease[0] not in renewed]:
                time.sleep(_SHORTEST_RETRY)
                renewed.update(self._store.renew(missed, self._settings.lease))
            keyed = self._ledger.keyed
            for lease in keyed.copy().keys() & leases:
                if lease[0] in renewed and lease in keyed:
                    keyed[lease] = started + self._settings.lease
        return self._settings.heartbeat_interval - (time.monotonic() - started)

    def protect_keys(self) -> None:
        """Stop jobs with a concurrency key before their leases can run out, and another holder start."""
        lease = self._settings.lease
        grace = min(self._settings.stop_grace, lease * 0.15)
        soon = time.monotonic() + grace + min(0.5, lease * 0.15)
        for one, safe_until in self._ledger.keyed.copy().items():
            if one not in self._ledger.held:
                self._ledger.keyed.pop(one, None)
            elif safe_until <= soon:
                self._runners.stop(one, Verdict.RELEASED, grace)

    def watch(self) -> float:
        """Write progress and logs, and look at the jobs that were already here the last time."""
        with self._ledger.lock:
            notes = dict(self._ledger.notes)
            held = set(self._ledger.held)
        if notes:
            transact_each(self._store, list(notes.values()), attempts.take_notes)
            with self._ledger.lock:
                self._ledger.notes = {
                    key: new for key, new in self._ledger.notes.items() if notes.get(key) is not new
                }
        lasting, self._watched = held & self._watched, held
        if lasting:
            jobs = {job.id: job for job in self._store.load([job_id for job_id, _ in lasting], ()).jobs}
            for lease in lasting:
                job = jobs.get(lease[0])
                if job is None or job.token != lease[1]:
                    self._runners.stop(lease, Verdict.RELEASED, self._settings.stop_grace)
                elif job.status.cancel:
                    self._runners.stop(lease, Verdict.CANCELLED, self._settings.cancel_grace)
        return min(_WATCH_INTERVAL, self._settings.heartbeat_interval, self._settings.poll_interval)
