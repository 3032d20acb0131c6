"""`app.workers`: the workers that are alive."""

from __future__ import annotations

import builtins
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from tenure.model.times import moment
from tenure.rules import presence
from tenure.store.protocol import Store
from tenure.threads import to_async

if TYPE_CHECKING:
    from tenure.api.app import App


class WorkerSnapshot(Struct, frozen=True):
    id: str
    name: str
    queues: list[str] | None
    """None means all."""
    tasks: list[str]
    concurrency: int
    running: int
    roles: dict[str, int]
    """The roles that it leads, each with its fence token."""
    scheduling: bool
    draining: bool
    stuck: list[int]
    """Jobs that were told to stop and have not, in a worker that cannot kill them."""
    stalled: list[str]
    """Its own loops that have stopped making progress."""
    started_at: datetime
    seen_at: datetime


class Workers:
    def __init__(self, app: App) -> None:
        self._app = app

    def list(self) -> builtins.list[WorkerSnapshot]:
        return live_workers(self._app.store, self._app.store.now())

    alist = to_async(list)


def live_workers(store: Store, now: float) -> list[WorkerSnapshot]:
    roles = presence.live_roles(store, now)
    return [
        WorkerSnapshot(
            id=node.id,
            name=node.name,
            queues=node.queues,
            tasks=node.tasks,
            concurrency=node.concurrency,
            running=node.running,
            roles={name: role.fence for name, role in roles.items() if role.holder == node.id},
            scheduling=node.scheduling,
            draining=node.draining,
            stuck=node.stuck,
            stalled=node.stalled,
            started_at=moment(node.started_at),
            seen_at=moment(node.seen_at),
        )
        for node in presence.live_nodes(store, now)
        if not node.tick
    ]
