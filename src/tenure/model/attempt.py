"""How an attempt ended, and what is kept of it."""

from enum import StrEnum

from msgspec import Struct

from tenure.model.job import Progress, Wait

KEPT = 100
"""A job keeps the history and logs of this many of its latest attempts."""


class Verdict(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    PERMANENT = "permanent"
    TIMEOUT = "timeout"
    DEADLINE = "deadline"
    SNOOZED = "snoozed"
    SUSPENDED = "suspended"
    CANCELLED = "cancelled"
    CRASHED = "crashed"
    """Its process died, or its lease ran out."""
    RELEASED = "released"
    """A worker gave it back, as in a drain."""
    UNSTARTED = "unstarted"
    """It was claimed and given back, which is not an attempt at all."""
    EVICTED = "evicted"
    """Its process was replaced because another job there would not stop."""


class Ending(Struct, omit_defaults=True):
    """The end of one attempt, not yet recorded."""

    id: int
    token: int
    verdict: Verdict
    result: str | None = None
    error: str | None = None
    traceback: str | None = None
    delay: float | None = None
    """The wait before the next attempt. None after a failure means that no retry is left."""
    progress: Progress | None = None
    log: str | None = None
    waits: list[Wait] = []
    wakes: int = 0
    """The job's count of them when the attempt began."""
    recorded: bool = False
    """Whether it recorded a step of its workflow."""
    waited: float = 0.0
    """From due to started. The rules fill this in."""
    may_have_receipt: bool = False
    """The handler has called `complete`, or nobody knows whether it has."""


class Note(Struct):
    """What a running attempt has to show so far."""

    id: int
    token: int
    progress: Progress | None
    log: str | None


class PastAttempt(Struct, omit_defaults=True):
    """An ended attempt, as it is stored. A success is not: the job itself says the same."""

    verdict: Verdict
    worker: str | None
    started_at: float | None
    finished_at: float
    error: str | None = None
    traceback: str | None = None


class LogLine(Struct, array_like=True):
    at: float
    level: str
    logger: str
    message: str


def attempt_entry(number: int) -> str:
    return f"attempt:{number}"


def log_entry(number: int) -> str:
    return f"log:{number}"
