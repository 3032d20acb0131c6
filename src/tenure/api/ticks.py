"""What a tick takes, and what it reports."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, TypedDict

import msgspec
from msgspec import Struct

from tenure.model.times import Duration
from tenure.rules.presence import TICK
from tenure.rules.transaction import decode, new_version
from tenure.store.protocol import Record, Store

StoppedBy = Literal["idle", "budget", "limit", "signal"]

_KEPT_FOR = 7 * 86400


class TickOptions(TypedDict, total=False):
    budget: Duration | None
    queues: str | Iterable[str] | None
    limit: int | None
    scheduling: bool
    max_duration: Duration | None
    concurrency: int | None
    lease: Duration | None
    max_recoveries: int | None
    node_name: str | None


class TickReport(Struct, frozen=True):
    started_at: datetime
    duration: float
    stopped_by: StoppedBy
    node: str
    queues: list[str] | None
    fired: int
    """Jobs that schedules made."""
    recovered: int
    purged: int
    ran: int
    """Attempts. Those that neither succeeded nor failed were snoozed, suspended or cancelled."""
    succeeded: int
    failed: int
    """Attempts that failed, whether or not they will be retried."""


class PastTick(Struct):
    report: TickReport
    tasks: list[str]


def record(store: Store, tick: PastTick) -> None:
    name = ",".join(tick.report.queues or [])[:200]
    due_at = tick.report.started_at.timestamp() + _KEPT_FOR
    store.put_record(Record(TICK, name, msgspec.json.encode(tick).decode(), new_version(), due_at))


def recent(store: Store) -> list[PastTick]:
    """Oldest first."""
    ticks = filter(None, (decode(one, PastTick) for one in store.records(TICK)))
    return sorted(ticks, key=lambda tick: tick.report.started_at)
