"""Working through things that are due, a batch at a time."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from tenure.model.job import State
from tenure.rules.transact import transact_each
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Store

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)

BATCH = 500
_SHELVED_FOR = 5.0

Upcoming = Callable[[float, int], list[tuple[Key, float]]]
"""Given `within` and a limit, what is due by then, each with its time."""


class Backlog(Generic[Key, T]):
    """What cannot be processed is shelved for a while, so a batch of such things hides nothing behind it."""

    def __init__(
        self, store: Store, upcoming: Upcoming[Key], rule: Callable[[Transaction, Sequence[Key]], list[T]]
    ) -> None:
        self._store = store
        self._upcoming = upcoming
        self._rule = rule
        self._shelved: dict[Key, float] = {}

    def step(self, horizon: float = 0.0) -> tuple[list[T], float | None]:
        """Process one batch. Also say how soon there is more to do, if that is within `horizon`."""
        shelved = {key: until for key, until in self._shelved.items() if until > time.monotonic()}
        found = [pair for pair in self._upcoming(horizon, BATCH + len(shelved)) if pair[0] not in shelved]
        if not found:
            return [], None
        now = self._store.now()
        due = [key for key, at in found if at <= now]
        if not due:
            return [], min(at for _, at in found) - now
        results, left = transact_each(self._store, due, self._rule)
        self._shelved = shelved | dict.fromkeys(left, time.monotonic() + _SHELVED_FOR)
        return results, 0.0

    def clear(self) -> list[T]:
        """Process all that is due now."""
        results: list[T] = []
        while True:
            batch, more = self.step()
            results += batch
            if more != 0:
                return results


def expiring_jobs(store: Store, states: Sequence[State]) -> Upcoming[int]:
    return lambda within, limit: [
        (job.id, job.expires_at or 0) for job in store.expiring(states, within, limit)
    ]


def due_records(store: Store, kind: str) -> Upcoming[str]:
    return lambda within, limit: [
        (r.name, r.due_at or 0) for r in store.records(kind, within=within, limit=limit)
    ]
