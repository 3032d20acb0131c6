"""Run a rule, add what follows from it, and commit; and start again if someone else got there first."""

import random
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from tenure.errors import Conflict, StoreError
from tenure.model.job import FINAL, Reason, State
from tenure.rules import children, gates, hooks, schedules
from tenure.rules.transaction import Transaction, logger
from tenure.store.protocol import Store

T = TypeVar("T")
Item = TypeVar("Item")


def transact(store: Store, rule: Callable[[Transaction], T], patience: float = 30.0) -> T:
    """Raises `Conflict` if the rule still conflicts after `patience` seconds."""
    give_up_at = time.monotonic() + patience
    pause = 0.0005
    while True:
        tx = Transaction(store)
        try:
            result = rule(tx)
            _follow_up(tx)
            tx.commit()
        except Conflict:
            if time.monotonic() >= give_up_at:
                raise
            time.sleep(random.uniform(0, pause))
            pause = min(pause * 2, 0.02)
        else:
            return result


def transact_each(
    store: Store, items: Sequence[Item], rule: Callable[[Transaction, Sequence[Item]], list[T]]
) -> tuple[list[T], list[Item]]:
    """Run a rule on a batch. Return its results, and the items that it could not get through.

    A batch that keeps conflicting, or that the rule chokes on, is halved, so one item never holds
    up the rest. Each commit stands alone: after a `StoreError`, some items may be done.
    """
    try:
        return transact(store, lambda tx: rule(tx, items), 0.05 if len(items) > 1 else 0.4), []
    except Exception as error:
        if isinstance(error, StoreError) and not isinstance(error, Conflict):
            raise
        if len(items) <= 1:
            if not isinstance(error, Conflict):
                logger().exception("Could not process %.200r", items)
            return [], list(items)
    half = len(items) // 2
    first, second = transact_each(store, items[:half], rule), transact_each(store, items[half:], rule)
    return first[0] + second[0], first[1] + second[1]


def _follow_up(tx: Transaction) -> None:
    """The consequences of an ending are the same whatever caused it, and commit together with it."""
    concluded: set[int] = set()
    while changed := tx.newly_saved():
        ended = [
            job for job in changed if job.final and job.id not in concluded and tx.read_as(job) not in FINAL
        ]
        concluded.update(job.id for job in ended)
        children.conclude(tx, ended)
        gates.release(tx, changed)
        schedules.count_runs(tx, changed)
        hooks.fire(tx, ended)
        for job in ended:
            if job.reason == Reason.DELETED or (job.state is State.SUCCEEDED and not job.spec.keep):
                tx.delete(job)
