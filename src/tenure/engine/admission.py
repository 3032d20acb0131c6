"""From a claim to a runner. Jobs with a key or a rate limit must pass their gates on the way."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from tenure.engine.budget import Budget
from tenure.engine.ledger import Ledger
from tenure.engine.runners import Runners
from tenure.engine.settings import Settings
from tenure.errors import Conflict
from tenure.model.attempt import Verdict
from tenure.model.job import Job, State
from tenure.rules import gates
from tenure.rules.transact import transact, transact_each
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Claim, Claimed, Query, Store

_CROWD = 16
"""Once this many jobs of one key were turned away, the rest are put in line without being claimed."""
_PARKED_AT_ONCE = 1000
_MOST_COUNTED = 10_000


class Admission:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        budget: Budget,
        ledger: Ledger,
        runners: Runners,
        claim: Claim,
        poke: Callable[[str], None],
    ) -> None:
        self.crowds: dict[str, int] = {}
        """Keys that claims pass over for now, each with the last id that was put in line."""
        self._store = store
        self._settings = settings
        self._budget = budget
        self._ledger = ledger
        self._runners = runners
        self._claim = claim
        self._poke = poke
        self._turned_away: Counter[str] = Counter()

    def receive(self, claimed: list[Claimed]) -> None:
        """Take in what a claim brought. The caller holds the ledger's lock."""
        ledger = self._ledger
        if self._budget.killed_at is not None:
            # Given back at once, they would be the first thing that this tick claimed again.
            ledger.set_aside |= {(job.id, job.token): job for job in claimed if not self._budget.fits(job)}
            claimed = [job for job in claimed if (job.id, job.token) not in ledger.set_aside]
        self._budget.jobs -= len(claimed)
        ledger.held.update({(job.id, job.token): job for job in claimed})
        ledger.reserved += [job for job in claimed if job.gated]
        self._runners.place([job for job in claimed if not job.gated])

    def admit(self) -> None:
        ledger = self._ledger
        with ledger.lock:
            reserved, ledger.reserved = {(job.id, job.token): job for job in ledger.reserved}, []
        if not reserved:
            return
        started, lease, left = time.monotonic(), self._budget.lease(self._settings.lease), list(reserved)
        try:
            decided, left = transact_each(self._store, left, partial(gates.admit, seconds=lease))
        finally:
            with ledger.lock:
                ledger.reserved += [reserved[one] for one in left]
        with ledger.lock:
            admitted, late = [], time.monotonic() - started > lease / 2
            for one, job in decided:
                if job and job.state is State.RUNNING and late:
                    ledger.reserved.append(reserved[one])  # its key may be another's by now, so ask again
                elif job and job.state is State.RUNNING:
                    admitted.append(reserved[one].start_as(job))
                    self._turned_away.pop(job.key or "", None)
                    if job.spec.limit:
                        ledger.keyed[one] = started + lease
                else:
                    del ledger.held[one]
                    self._budget.jobs += 1
                    if job and job.line:
                        self._turn_away(job)
            self._runners.place(admitted)

    def give_back(self) -> None:
        with self._ledger.lock:
            while self._ledger.set_aside:
                job = self._ledger.set_aside.popitem()[1]
                self._ledger.held[job.id, job.token] = job
                self._ledger.end((job.id, job.token), Verdict.UNSTARTED)
        self._runners.ring()

    def _turn_away(self, job: Job) -> None:
        if job.spec.rate:
            self._poke("rates")
        if len(self._turned_away) > _MOST_COUNTED:
            self._turned_away.clear()
        key = job.key or ""
        self._turned_away[key] += 1
        if self._turned_away[key] >= _CROWD:
            del self._turned_away[key]
            self.crowds.setdefault(key, job.id)  # or every job already in line would be read again
            self._claim.skip_keys = list(self.crowds)
            self._poke("crowds")

    def park_crowds(self, wake: Callable[[], None]) -> float:
        """A flood on one key would hold up all that is behind it, if each job had to be claimed first."""
        for key, after in list(self.crowds.items()):
            try:
                last = transact(self._store, partial(_park, key=key, after=after), 0.5)
            except Conflict:
                last = None  # another worker is at it, or the key is busy and so not much of an obstacle
            with self._ledger.lock:
                if last is None:
                    del self.crowds[key]
                    self._claim.skip_keys = list(self.crowds)
                    wake()
                else:
                    self.crowds[key] = last
        return 0 if self.crowds else 60


def _park(tx: Transaction, key: str, after: int) -> int | None:
    jobs = tx.find(Query(key=key, states=[State.QUEUED], id_above=after), _PARKED_AT_ONCE)
    gates.park(tx, jobs)
    return jobs[-1].id if len(jobs) == _PARKED_AT_ONCE else None
