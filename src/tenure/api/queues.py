"""`app.queues`: pausing and resuming, and what each queue holds."""

from __future__ import annotations

import builtins
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from tenure.api import census
from tenure.model import text
from tenure.model.job import State
from tenure.model.times import optional_moment
from tenure.rules.transact import transact
from tenure.store.protocol import PAUSE, Count
from tenure.threads import to_async

if TYPE_CHECKING:
    from tenure.api.app import App


class QueueSnapshot(Struct, frozen=True):
    name: str
    paused: bool
    """Its own switch. The cluster's is separate."""
    counts: dict[State, int]
    capped: list[State]
    """The states whose counts stopped at a cap of 10,000, and so mean "at least"."""
    oldest_queued_at: datetime | None


class Queues:
    """With no name, `pause` and `resume` act on a cluster-wide switch, and leave each queue's own alone."""

    def __init__(self, app: App) -> None:
        self._app = app

    def pause(self, name: str | None = None) -> None:
        """No job is claimed after this returns. Those that are running go on."""
        transact(self._app.store, lambda tx: tx.put(_switch(name), tx.now))

    def resume(self, name: str | None = None) -> None:
        transact(self._app.store, lambda tx: tx.put(_switch(name), None))

    def is_paused(self, name: str | None = None) -> bool:
        return bool(self._app.store.load((), [_switch(name)]).records)

    def list(self) -> builtins.list[QueueSnapshot]:
        """Every queue that has jobs, is paused, or is named by one of this app's tasks."""
        store = self._app.store
        return queue_snapshots(self._app, census.queued(store) + census.others(store), exact=False)

    apause = to_async(pause)
    aresume = to_async(resume)
    ais_paused = to_async(is_paused)
    alist = to_async(list)


def queue_snapshots(app: App, counts: list[Count], *, exact: bool) -> list[QueueSnapshot]:
    paused = {record.name for record in app.store.records(PAUSE)} - {""}
    names = paused | {count.queue for count in counts} | {t.options.queue for t in app.tasks.values()}
    totals = {name: dict.fromkeys(State, 0) for name in sorted(names)}
    oldest: dict[str, float] = {}
    for count in counts:
        totals[count.queue][count.state] += count.jobs
        if count.state is State.QUEUED:
            oldest[count.queue] = min(count.oldest, oldest.get(count.queue, count.oldest))
    return [
        QueueSnapshot(
            name,
            name in paused,
            total,
            [] if exact else census.capped(counts, name),
            optional_moment(oldest.get(name)),
        )
        for name, total in totals.items()
    ]


def _switch(name: str | None) -> tuple[str, str]:
    return PAUSE, "" if name is None else text.queue_name(name)
