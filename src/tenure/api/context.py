"""What a handler sees of its own attempt, and how it says what should happen next."""

from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from datetime import datetime
from typing import Any, TypeVar, TypeVarTuple, overload

from tenure.model.times import Duration, seconds

T = TypeVar("T")
Args = TypeVarTuple("Args")
Co = Coroutine[Any, Any, T]
Errors = type[BaseException] | tuple[type[BaseException], ...]


class Permanent(Exception):
    """Raise this to fail the job now, whatever retries it has left."""

    __module__ = "tenure"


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

    @property
    def timed_out(self) -> bool:
        """Whether it is past its timeout or deadline. Middleware can tell that from a cancel by this."""
        return False

    def check(self) -> None:
        """Raise `Stopped` if `stopping` is set."""

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Show how far the job is. This is cheap: only the latest is written, a few times a second."""

    @overload
    def once(
        self, key: str, function: Callable[[*Args], Co[T]], /, *args: *Args, harmless: Errors = ()
    ) -> Co[T]: ...
    @overload
    def once(self, key: str, function: Callable[[*Args], T], /, *args: *Args, harmless: Errors = ()) -> T: ...
    def once(self, key: str, function: Any, /, *args: Any, harmless: Errors = ()) -> Any:  # type: ignore[misc]
        """Call a function at most once for this key, across attempts and jobs, and keep its value.

        If a crash or an exception has left the result unknown, this raises `EffectUnknown` until the key
        is forgotten. `harmless` names the exceptions which mean that nothing happened.
        """
        return self._once(key, function, args, harmless)

    @overload
    async def aonce(
        self, key: str, function: Callable[[*Args], Co[T]], /, *args: *Args, harmless: Errors = ()
    ) -> T: ...
    @overload
    async def aonce(
        self, key: str, function: Callable[[*Args], T], /, *args: *Args, harmless: Errors = ()
    ) -> T: ...
    async def aonce(self, key: str, function: Any, /, *args: Any, harmless: Errors = ()) -> Any:  # type: ignore[misc]
        return await self._aonce(key, function, args, harmless)

    def _once(self, key: str, function: Callable[..., Any], args: tuple[Any, ...], harmless: Errors) -> Any:
        return function(*args)

    async def _aonce(
        self, key: str, function: Callable[..., Any], args: tuple[Any, ...], harmless: Errors
    ) -> Any:
        value = function(*args)
        return await value if isinstance(value, Coroutine) else value

    def complete(self, value: object = None, *, connection: object = None) -> None:
        """Make the job's success, with this result, part of the handler's own transaction.

        Raises `LeaseLost` if the job has been taken away. The transaction must then roll back.
        """

    async def acomplete(self, value: object = None, *, connection: object = None) -> None:
        """The async form of `complete`."""


running: ContextVar[Context] = ContextVar("tenure_attempt", default=Context())  # noqa: B039


def current() -> Context:
    return running.get()
