"""A schedule, its progress, and which of its slots make jobs."""

import hashlib
import math
from itertools import islice, takewhile
from typing import Literal

import msgspec
from msgspec import Struct

from tenure.model.calendar import Timing
from tenure.model.job import Spec, Template

Missed = Literal["latest", "all", "skip"]
Overlap = Literal["skip", "allow"]

LATE = 120.0
"""A slot that is later than this was missed."""
HISTORY = 30
MOST_AT_ONCE = 200

StoredCall = tuple[Template, str]


class Schedule(Struct, omit_defaults=True):
    """What its owner says. It is written whole, with no read, so the caller's transaction can carry it."""

    call: StoredCall
    timing: Timing
    missed: Missed = "latest"
    overlap: Overlap = "skip"
    stop_after_failures: int | None = None
    on_stop: StoredCall | None = None
    declared: bool = False
    put_at: float = 0.0

    def is_valid(self) -> bool:
        """Whether jobs can be made from it. A stored one may have been damaged since it was checked."""
        try:
            for template, args in filter(None, [self.call, self.on_stop]):
                msgspec.json.decode(template.spec_json or "{}", type=Spec)
                msgspec.json.decode(args, type=dict)
        except msgspec.DecodeError:
            return False
        return self.timing.is_valid()

    def fingerprint(self) -> str:
        return hashlib.sha256(msgspec.json.encode(msgspec.structs.replace(self, put_at=0.0))).hexdigest()


class Run(Struct, array_like=True):
    slot: float
    outcome: str
    """Its job's final state or "enqueued"; or why it has no job: "missed", "overlap", "duplicate"."""
    job: int | None = None
    triggered: bool = False


class Cursor(Struct, omit_defaults=True):
    """What has happened to a schedule. It outlasts every `put` and every deploy."""

    timing: Timing | None = None
    anchor: float = 0.0
    last: float = 0.0
    """No slot at or before this makes a job. Moving it commits together with the jobs."""
    paused: bool = False
    stopped: bool = False
    """It was paused by its own failures."""
    failures: int = 0
    active: list[int] = []
    runs: list[Run] = []

    def follow(self, schedule: Schedule) -> None:
        """A new schedule, or one with new times, starts from when it was put, and does not backfill."""
        if self.timing != schedule.timing:
            self.timing, self.last = schedule.timing, max(self.last, schedule.put_at)
            self.anchor = math.floor(self.last) if (schedule.timing.every or 0) >= 60 else round(self.last, 3)

    def next_slot(self, schedule: Schedule) -> float | None:
        return None if self.paused else next(schedule.timing.slots(self.last, self.anchor), None)

    def note(self, runs: list[Run]) -> None:
        self.runs = [*self.runs, *runs][-HISTORY:]


def due_runs(schedule: Schedule, cursor: Cursor, now: float) -> list[Run]:
    """What becomes of the slots that have come, oldest first. Of many missed, only the last are listed."""
    timing, busy = schedule.timing, schedule.overlap == "skip" and bool(cursor.active)
    start, missed = cursor.last, []
    if schedule.missed != "all" and next(timing.slots(start, cursor.anchor), now) < now - LATE:
        missed = [
            slot for slot in timing.latest(HISTORY, start, now - LATE, cursor.anchor) if slot < now - LATE
        ]
        start = missed[-1] if missed else start
    slots = list(
        islice(takewhile(lambda slot: slot <= now, timing.slots(start, cursor.anchor)), MOST_AT_ONCE)
    )
    if len(slots) == MOST_AT_ONCE and schedule.missed != "all" and schedule.overlap == "skip":
        slots = timing.latest(HISTORY, start, now, cursor.anchor)  # the one that runs is the newest of all
    if schedule.missed == "latest" and missed and not slots:
        slots = [missed.pop()]
    if schedule.missed == "all" and slots and slots[0] < now - LATE:
        firing = slots  # they run one after another, if they must not overlap
    elif schedule.overlap == "skip":
        firing = [] if busy else slots if schedule.missed == "all" else slots[-1:]
    else:
        firing = slots
    runs = [Run(slot, "enqueued" if slot in firing else "overlap") for slot in slots]
    return [Run(slot, "missed") for slot in missed] + runs
