"""The hot loop: record what has finished, claim as much as there is room for, and hand it out."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tenure.engine.admission import Admission
from tenure.engine.budget import Budget
from tenure.engine.journal import Journal
from tenure.engine.ledger import Ledger
from tenure.engine.runners import Runners
from tenure.engine.settings import Settings
from tenure.engine.steps import record_steps
from tenure.model.attempt import Ending, Verdict
from tenure.model.job import State
from tenure.rules import attempts
from tenure.rules.transact import transact_each
from tenure.store.protocol import Claim, Claimed, Done, Query, Store

Outcome = TypeVar("Outcome", Done, Ending)

_SOONEST_POLL = 0.004
_LONGEST_WAIT = 0.5
_OVERLAP_FROM = 64
"""From this concurrency on, jobs move in several batches, so the database and the runners work at once."""
_LARGEST_BATCH = 300
_MOST_BYTES = 16 * 1024 * 1024
"""Of results in one write."""


class Dispatch:
    """`threads` threads may call `step`. While one listens to the runners, another waits for the database."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        budget: Budget,
        ledger: Ledger,
        runners: Runners,
        journal: Journal,
        claim: Claim,
        poke: Callable[[str], None],
    ) -> None:
        self.claiming = True
        self.idle_since: float | None = None
        """When a claim began that found nothing, with nothing held. None if anything has happened since."""
        self.busy = 0
        """How many threads are at the database."""
        overlap = settings.concurrency >= _OVERLAP_FROM
        self.threads = 2 if overlap and store.concurrent_writes else 1
        self._largest_claim = min(-(-settings.concurrency // (2 if overlap else 1)), _LARGEST_BATCH)
        self._store = store
        self._settings = settings
        self._ledger = ledger
        self._runners = runners
        self._journal = journal
        self._claim = claim
        self._budget = budget
        self._poke = poke
        self.admission = Admission(store, settings, budget, ledger, runners, claim, poke)
        self._listening = threading.Lock()
        self._promised = 0
        """How many jobs the claims in progress may bring."""
        self._leaving = 0
        """How many successes are being recorded by those claims."""
        self._look_at = 0.0
        self._active_at = 0.0
        self._in_doubt = False
        self._shelved: list[Ending] = []
        """Endings that the rules could not get through. Trying them again at once would be a busy loop."""
        self._shelved_until = 0.0

    def wake(self) -> None:
        """Jobs may be ready."""
        self._active_at = time.monotonic()
        self._look_at = 0.0
        if len(self._ledger.held) < self._settings.concurrency:
            self._runners.ring()

    def step(self) -> float:
        ledger = self._ledger
        # Locks are not fair. A thread that keeps losing its turn must not look as if it had stalled.
        if not self._listening.acquire(timeout=_LONGEST_WAIT):
            return 0
        try:
            if ledger.done or ledger.endings or ledger.reserved or ledger.steps:
                rest = 0.0
            else:
                rest = self._look_at - time.monotonic() if self._room() else _LONGEST_WAIT
            self._runners.wait(min(max(rest, 0), _LONGEST_WAIT))
            if self._in_doubt and not self.busy:
                self._release_strays()
            with ledger.lock:
                self.busy += 1
                if self._shelved and time.monotonic() >= self._shelved_until:
                    ledger.endings += _take(self._shelved)
        finally:
            self._listening.release()
        try:
            if ledger.steps:
                record_steps(self._store, ledger, self._runners)
            if ledger.endings:
                self._settle()
            self._exchange()
            if ledger.reserved:
                self.admission.admit()
                self._look_at = 0.0
        finally:
            with ledger.lock:
                self.busy -= 1
                if self.threads > 1 and (ledger.endings or self._room()) and self._listening.locked():
                    self._runners.ring()  # the listener chose how long to sleep before this happened
            if not ledger.held and (self._settings.burst or not self.claiming):
                self._runners.attention.set()
        return 0

    def _room(self) -> int:
        if not self.claiming or self._budget.is_spent():
            return 0
        free = self._settings.concurrency - len(self._ledger.held) + self._leaving
        room = min(free, self._runners.room(), self._budget.jobs) - self._promised
        return int(max(min(room, self._largest_claim), 0))

    def _exchange(self) -> None:
        ledger, started = self._ledger, time.monotonic()
        with ledger.lock:
            done = _take(ledger.done, _LARGEST_BATCH)
            self._leaving += len(done)
            room = self._room() if done or started >= self._look_at else 0
            self._promised += room
            if room:
                # Stores thin out their wake-ups, so look again soon after any activity, then less often.
                pause = max(3 * (started - self._active_at), _SOONEST_POLL)
                self._look_at = started + min(pause, self._settings.poll_interval)
        if not done and not room:
            return
        claim = self._budget.shape(self._claim, room) if room else None
        try:
            exchanged = self._store.exchange(done, claim)
            claimed, refused = exchanged.claimed, set(exchanged.refused)
            if claim and claimed and time.monotonic() - started > claim.lease / 2:
                claimed = self._still_held(claimed)
        except BaseException:
            with ledger.lock:
                self._in_doubt = True
                self._promised, self._leaving = self._promised - room, self._leaving - len(done)
                ledger.done += done
            raise
        with ledger.lock:
            self._promised, self._leaving = self._promised - room, self._leaving - len(done)
            if claimed:
                self.admission.receive(claimed)
            recorded = [ledger.held.pop((job.id, job.token)) for job in done if job.id not in refused]
            if refused:  # the lease was lost, or something has happened to the job that the rules must see
                ledger.endings += [_as_ending(job) for job in done if job.id in refused]
            if claimed:
                self._claim.after = claimed[-1].queue
                self._active_at = now = time.monotonic()
                self._look_at = min(self._look_at, now if len(claimed) == room else now + _SOONEST_POLL)
            idle = claim and not (claim.skip_keys or claimed or done or ledger.held or self._promised)
            self.idle_since = started if idle else None
            self._journal.succeeded(recorded)

    def _still_held(self, claimed: list[Claimed]) -> list[Claimed]:
        """The answer came late. These leases may run out before the next heartbeat, or have done so."""
        leases = [(job.id, job.token) for job in claimed]
        renewed = set(self._store.renew(leases, self._budget.lease(self._settings.lease)))
        self._in_doubt |= len(renewed) < len(leases)  # a store may pass over a job that is being written
        return [job for job in claimed if job.id in renewed]

    def _settle(self) -> None:
        ledger = self._ledger
        with ledger.lock:
            endings = _take(ledger.endings)
        try:
            rule = partial(attempts.settle, max_recoveries=self._settings.max_recoveries)
            settled, left = transact_each(self._store, endings, rule)
        except BaseException:
            with ledger.lock:
                ledger.endings += endings
            raise
        with ledger.lock:
            if left:
                self._shelved += left
                self._shelved_until = time.monotonic() + _LONGEST_WAIT
            self._journal.settled(settled)
            for ending, _ in settled:
                ledger.held.pop((ending.id, ending.token), None)
            self._look_at, self.idle_since = 0.0, None
        if any(job and job.expires_at for _, job in settled):
            self._poke("timers")

    def _release_strays(self) -> None:
        """An exchange broke off, and may have claimed jobs that this worker never heard of."""
        me, most = self._claim.worker, 2 * self._settings.concurrency
        running = self._store.find(Query(states=[State.RUNNING], worker=me), most)
        blocked = self._store.expiring([State.BLOCKED], self._budget.lease(self._settings.lease), most + 1000)
        for job in (*running, *(job for job in blocked if job.token and job.worker == me)):
            lease = job.id, job.token or 0
            if lease not in self._ledger.held and lease not in self._ledger.set_aside:
                self._ledger.end(lease, Verdict.UNSTARTED)
        self._in_doubt = False


def _take(outcomes: list[Outcome], most: int = 1000) -> list[Outcome]:
    """Remove as many as one write should carry."""
    taken = outcomes[:most]
    while len(taken) > 1 and sum([len(outcome.result or "") for outcome in taken]) > _MOST_BYTES:
        del taken[len(taken) // 2 :]
    del outcomes[: len(taken)]
    return taken


def _as_ending(done: Done) -> Ending:
    log = done.entry.value if done.entry else None
    return Ending(done.id, done.token, Verdict.SUCCEEDED, done.result, log=log)
