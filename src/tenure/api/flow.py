"""What a workflow's function is given. Both forms run the same rules, in `tenure.runner.replay`.

Each name is matched with its record, wherever in the function it comes, and may be used once in a run.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeVar, overload

if TYPE_CHECKING:
    from tenure.api.handle import JobHandle
    from tenure.api.signal import Signal
    from tenure.api.task import Call
    from tenure.errors import JobEnded
    from tenure.model.times import Duration

P = ParamSpec("P")
T = TypeVar("T")
Co = Coroutine[Any, Any, T]


class Flow:
    def __init__(self, perform: Callable[..., Any]) -> None:
        self._perform = perform

    @overload
    def step(self, name: str, function: Callable[P, Co[T]], /, *args: P.args, **kwargs: P.kwargs) -> T: ...
    @overload
    def step(self, name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...
    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run a function here, and record its value. Raises `StepFailed` when its retries run out."""
        return self._perform("step", name, function, args, kwargs)

    def call(self, name: str, call: Call[T], *, hold_key: bool = True) -> T:
        """Run a child job and wait for its result. Raises `JobFailed` or `JobCancelled`."""
        return self.gather(name, [call], hold_key=hold_key)[0]

    @overload
    def gather(
        self,
        name: str,
        calls: Iterable[Call[T]],
        *,
        return_exceptions: Literal[False] = False,
        hold_key: bool = True,
    ) -> list[T]: ...
    @overload
    def gather(
        self, name: str, calls: Iterable[Call[T]], *, return_exceptions: bool, hold_key: bool = True
    ) -> list[T | JobEnded]: ...
    def gather(
        self, name: str, calls: Iterable[Call[Any]], *, return_exceptions: bool = False, hold_key: bool = True
    ) -> Any:
        """Run child jobs and wait for all of them. Then return their results, or raise the first failure."""
        return self._perform("gather", name, calls, return_exceptions, hold_key)

    def spawn(self, name: str, call: Call[T]) -> JobHandle[T]:
        """Enqueue a job, once. It is not waited for, and outlives the workflow."""
        handle: JobHandle[T] = self._perform("spawn", name, call)
        return handle

    def sleep(self, name: str, duration: Duration, *, hold_key: bool = True) -> None:
        self._perform("sleep", name, duration, hold_key)

    def wait_for(
        self, name: str, signal: Signal[T], timeout: Duration | None = None, *, hold_key: bool = True
    ) -> T:
        """The value of the next such signal. Raises `WaitTimeout`."""
        value: T = self._perform("wait_for", name, signal, timeout, hold_key)
        return value


class AsyncFlow:
    """`Flow`, for an `async def` workflow. Its methods may run side by side, as under `asyncio.gather`."""

    def __init__(self, perform: Callable[..., Co[Any]]) -> None:
        self._perform = perform

    @overload
    def step(
        self, name: str, function: Callable[P, Co[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Co[T]: ...
    @overload
    def step(self, name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Co[T]: ...
    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Co[Any]:
        return self._perform("step", name, function, args, kwargs)

    async def call(self, name: str, call: Call[T], *, hold_key: bool = True) -> T:
        return (await self.gather(name, [call], hold_key=hold_key))[0]

    @overload
    def gather(
        self,
        name: str,
        calls: Iterable[Call[T]],
        *,
        return_exceptions: Literal[False] = False,
        hold_key: bool = True,
    ) -> Co[list[T]]: ...
    @overload
    def gather(
        self, name: str, calls: Iterable[Call[T]], *, return_exceptions: bool, hold_key: bool = True
    ) -> Co[list[T | JobEnded]]: ...
    def gather(
        self, name: str, calls: Iterable[Call[Any]], *, return_exceptions: bool = False, hold_key: bool = True
    ) -> Co[Any]:
        return self._perform("gather", name, calls, return_exceptions, hold_key)

    def spawn(self, name: str, call: Call[T]) -> Co[JobHandle[T]]:
        return self._perform("spawn", name, call)

    def sleep(self, name: str, duration: Duration, *, hold_key: bool = True) -> Co[None]:
        return self._perform("sleep", name, duration, hold_key)

    def wait_for(
        self, name: str, signal: Signal[T], timeout: Duration | None = None, *, hold_key: bool = True
    ) -> Co[T]:
        return self._perform("wait_for", name, signal, timeout, hold_key)
