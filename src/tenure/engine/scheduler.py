"""The scheduler's duty: keep declared schedules stored, and fire those that are due."""

import time
from collections.abc import Sequence

from tenure.model.job import Job
from tenure.rules import schedules
from tenure.rules.backlog import Backlog, due_records
from tenure.rules.transact import transact
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Store

_DECLARE_AGAIN = 30.0


class Scheduler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._backlog = Backlog(store, due_records(store, schedules.SCHEDULE), self._fire)
        self._declared: dict[str, str] = {}
        self._declared_at = 0.0

    def step(self, horizon: float = 0.0) -> tuple[list[Job], float | None]:
        declared = schedules.declared_by_live_nodes(self._store)
        fingerprints = {name: schedule.fingerprint() for name, schedule in declared.items()}
        if declared and (
            fingerprints != self._declared or time.monotonic() - self._declared_at > _DECLARE_AGAIN
        ):
            transact(self._store, lambda tx: schedules.declare(tx, declared))
            self._declared_at = time.monotonic()
        self._declared = fingerprints
        return self._backlog.step(horizon)

    def _fire(self, tx: Transaction, names: Sequence[str]) -> list[Job]:
        return schedules.fire(tx, names, self._declared)
