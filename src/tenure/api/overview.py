"""The whole system at a glance, as `tenure status` and the dashboard show it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from tenure.api import census, health
from tenure.api.health import Health
from tenure.api.queues import QueueSnapshot, queue_snapshots
from tenure.model.job import State
from tenure.store.protocol import Query

if TYPE_CHECKING:
    from tenure.api.app import App


class Overview(Struct, frozen=True):
    counts: dict[State, int]
    capped: list[State]
    """The states whose counts stopped at the cap, and so mean "at least"."""
    queues: list[QueueSnapshot]
    health: Health


def overview(app: App, *, exact: bool) -> Overview:
    store = app.store
    counts = store.counts(Query()) if exact else census.queued(store) + census.others(store)
    queues = queue_snapshots(app, counts, exact=exact)
    return Overview(
        counts={state: sum(queue.counts[state] for queue in queues) for state in State},
        capped=[] if exact else census.capped(counts),
        queues=queues,
        health=health.check(store, [count for count in counts if count.state is State.QUEUED]),
    )
