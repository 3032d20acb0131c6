"""Deleting what has been kept long enough."""

from collections.abc import Mapping
from functools import partial

from tenure.model.job import State
from tenure.rules import activity, effects, presence
from tenure.rules.transact import transact
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Store

BATCH = 1000

_EXPIRING_RECORDS = (presence.NODE, presence.TICK, effects.EFFECT, activity.ACTIVITY)
"""The kinds of record that are deleted when they are due."""


def purge_batch(store: Store, ages: Mapping[State, float]) -> int:
    """Delete one short batch of each kind, so that claims go on between. Returns the number of jobs."""
    for kind in _EXPIRING_RECORDS:
        transact(store, partial(_drop_due, kind=kind))
    return sum(store.purge(state, age, BATCH) for state, age in ages.items())


def _drop_due(tx: Transaction, kind: str) -> None:
    due = tx.store.records(kind, within=0, limit=BATCH)
    tx.adopt_records(due)
    for record in due:
        tx.put((kind, record.name), None)
