"""What a handler sees of its own attempt, and how it says what should happen next."""

from contextvars import ContextVar
from datetime import datetime
from typing import Any

from tenure.model.times import Duration, seconds


class Permanent(Exception):
    """Raise this to fail the job now, whatever retries it has left."""


class Snooze(Exception):
    """Raise this to run the job again later, without spending a retry."""

    def __init__(self, duration: Duration) -> None:
        super().__init__(duration)
        self.seconds = seconds(duration, "Snooze")


class Context:
    """The attempt that is running. This base class is the inert one that code sees outside a job."""

    __slots__ = ()

    @property
    def id(self) -> int | Any:
        """The job's id, or None outside a job. The same goes for `task` and `queue`."""
        return None

    @property
    def task(self) -> str | Any:
        return None

    @property
    def queue(self) -> str | Any:
        return None

    @property
    def attempt(self) -> int:
        """Counts every execution from 1, whether the last one failed, snoozed or crashed."""
        return 1

    @property
    def is_last_attempt(self) -> bool:
        """Whether a failure now would be final."""
        return True

    @property
    def meta(self) -> dict[str, Any]:
        return {}

    @property
    def scheduled_for(self) -> datetime | None:
        """The slot that this job is the run of, if a schedule made it."""
        return None

    @property
    def resources(self) -> Any:
        """What the app's `lifespan` yielded."""
        return None

    @property
    def stopping(self) -> bool:
        """Whether the attempt should stop: on a cancel, a timeout, a drain or a lost lease."""
        return False

    def check(self) -> None:
        """Raise `Stopped` if `stopping` is set."""

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Show how far the job is. This is cheap: only the latest is written, a few times a second."""


running: ContextVar[Context] = ContextVar("tenure_attempt", default=Context())  # noqa: B039


def current() -> Context:
    return running.get()
