"""The hot loop: record what has finished, claim as much as there is room for, and hand it out."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from tenure.engine.journal import Journal
from tenure.engine.ledger import Ledger
from tenure.engine.runners import Runners
from tenure.engine.settings import Settings
from tenure.model.attempt import Ending, Verdict
from tenure.model.job import State
from tenure.rules import attempts
from tenure.rules.transact import transact_each
from tenure.store.protocol import Claim, Done, Query, Store

_SOONEST_POLL = 0.004
_OVERLAP_FROM = 64
"""From this concurrency on, a claim takes half at most, so the database and the runners work at once."""
_MOST_BYTES = 16 * 1024 * 1024
"""Of results in one write."""


class Dispatch:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        ledger: Ledger,
        runners: Runners,
        journal: Journal,
        claim: Claim,
        on_scheduled: Callable[[], None],
    ) -> None:
        self.claiming = True
        self.idle_since: float | None = None
        """When a claim began that found nothing, with nothing held. None if anything has happened since."""
        self.in_exchange = False
        self._store = store
        self._settings = settings
        self._ledger = ledger
        self._runners = runners
        self._journal = journal
        self._claim = claim
        self._on_scheduled = on_scheduled
        concurrency = settings.concurrency
        self._largest_claim = concurrency if concurrency < _OVERLAP_FROM else -(-concurrency // 2)
        self._look_at = 0.0
        self._active_at = 0.0
        self._in_doubt = False

    def wake(self) -> None:
        """Jobs may be ready."""
        self._active_at = time.monotonic()
        self._look_at = 0.0
        if len(self._ledger.held) < self._settings.concurrency:
            self._runners.ring()

    def step(self) -> float:
        ledger = self._ledger
        if ledger.done or ledger.endings:
            rest = 0.0
        else:
            rest = self._look_at - time.monotonic() if self._room(0) else 1.0
        self._runners.wait(min(max(rest, 0), 1.0))
        if self._in_doubt:
            self._release_strays()
        if ledger.endings:
            self._settle()
        done = _one_write(ledger.done)
        self.in_exchange = True
        try:
            room = self._room(len(done)) if done or time.monotonic() >= self._look_at else 0
            if done or room:
                self._exchange(done, room)
        finally:
            self.in_exchange = False
        return 0

    def _room(self, finished: int) -> int:
        if not self.claiming:
            return 0
        free = self._settings.concurrency - len(self._ledger.held) + finished
        return int(max(min(free, self._largest_claim, self._runners.room()), 0))

    def _exchange(self, done: list[Done], room: int) -> None:
        ledger, claim = self._ledger, self._claim
        claim.limit = room
        started = time.monotonic()
        if room:
            # Stores thin out their wake-ups, so look again soon after any activity, and then less and less often.
            pause = max(3 * (started - self._active_at), _SOONEST_POLL)
            self._look_at = started + min(pause, self._settings.poll_interval)
        self._in_doubt = True
        exchanged = self._store.exchange(done, claim if room else None)
        self._in_doubt = False
        claimed, refused = exchanged.claimed, set(exchanged.refused)
        with ledger.lock:
            ledger.held.update({(job.id, job.token): job for job in claimed})
            self._runners.place(claimed)
            del ledger.done[: len(done)]
            recorded = [ledger.held.pop((job.id, job.token)) for job in done if job.id not in refused]
            # Either the lease was lost, or something has happened to the job that the rules must see.
            ledger.endings += [_as_ending(job) for job in done if job.id in refused]
        self._journal.succeeded(recorded)
        if claimed:
            claim.after = claimed[-1].queue
            self._active_at = now = time.monotonic()
            self._look_at = min(self._look_at, now if len(claimed) == room else now + _SOONEST_POLL)
        self.idle_since = started if room and not done and not ledger.held else None
        if not ledger.held and (self._settings.burst or not self.claiming):
            self._runners.attention.set()

    def _settle(self) -> None:
        ledger = self._ledger
        endings = _one_write(ledger.endings)
        rule = partial(attempts.settle, max_recoveries=self._settings.max_recoveries)
        settled, left = transact_each(self._store, endings, rule)
        with ledger.lock:
            ledger.endings[: len(endings)] = []
            ledger.endings += left
            for ending, _ in settled:
                ledger.held.pop((ending.id, ending.token), None)
        self._journal.settled(settled)
        self._look_at, self.idle_since = 0.0, None
        if any(job and job.expires_at for _, job in settled):
            self._on_scheduled()

    def _release_strays(self) -> None:
        """An exchange broke off, and may have claimed jobs that this worker never heard of."""
        mine = self._store.find(
            Query(states=[State.RUNNING], worker=self._claim.worker), 2 * self._settings.concurrency
        )
        for job in mine:
            if job.token and (job.id, job.token) not in self._ledger.held:
                self._ledger.end((job.id, job.token), Verdict.RELEASED)
        self._in_doubt = False


Outcome = TypeVar("Outcome", Done, Ending)


def _one_write(outcomes: Sequence[Outcome]) -> list[Outcome]:
    taken = list(outcomes)
    while len(taken) > 1 and sum([len(outcome.result or "") for outcome in taken]) > _MOST_BYTES:
        del taken[len(taken) // 2 :]
    return taken


def _as_ending(done: Done) -> Ending:
    return Ending(done.id, done.token, Verdict.SUCCEEDED, done.result, log=done.entry and done.entry.value)
