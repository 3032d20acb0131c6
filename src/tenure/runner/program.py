"""Logic that is written once and runs in both sync and async handlers.

A program is a generator. It yields what it needs done, and is sent the answer or thrown the error.
"""

from __future__ import annotations

import asyncio
import inspect
import sys
import time
from collections.abc import Callable, Generator
from functools import lru_cache, partial
from queue import SimpleQueue
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

from msgspec import Struct

from tenure.api.task import Task
from tenure.errors import ConfigurationError, StoreError
from tenure.model.codec import Codec
from tenure.model.job import Wait
from tenure.model.text import shown
from tenure.runner.logs import log
from tenure.store.protocol import Entry

if TYPE_CHECKING:
    from tenure.api.app import App
    from tenure.runner.current import Current

T = TypeVar("T")


class Invoke(Struct):
    """Call a function, sync or async."""

    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}
    bookkeeping: bool = False
    """It is done even if the caller has been cancelled."""


class NotBegun(BaseException):
    """Thrown into a program for what is left undone, because its caller has been cancelled."""


Program = Generator[Invoke | Entry | Wait, Any, T]
"""An `Entry` is recorded by the engine, which answers whether the lease held."""


def run(current: Current, program: Program[T], wait: Callable[[Wait], None] | None = None) -> T:
    resume: Callable[[Any], Any] = program.send
    answer: Any = None
    while True:
        try:
            need = resume(answer)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            if isinstance(need, Invoke):
                answer = need.function(*need.args, **need.kwargs)
                if inspect.iscoroutine(answer):
                    answer = current.await_on_loop(answer)
            elif isinstance(need, Entry):
                answer = _record(current, need)
            else:
                answer = wait and wait(need)
            resume = program.send
        except BaseException as error:
            resume, answer = program.throw, _throwable(error)


def _record(current: Current, entry: Entry) -> bool:
    """With no other job to share a round trip with, the way through the engine only adds four wake-ups.

    But a handler that takes the GIL must never catch a transaction open, so only some stores allow this.
    """
    runner, store = current.runner, current.runner.app.store
    if runner.has_one_job and getattr(store, "appends_in_one_statement", False):
        try:
            return store.append([(current.job.token, entry)])[0]
        except StoreError:
            pass  # the engine sits out the outage, and writing it twice does no harm
    box: SimpleQueue[bool] = SimpleQueue()
    runner.record(current.job.token, entry, box.put)
    return box.get()


async def run_async(current: Current, program: Program[T], wait: Callable[[Wait], Any] | None = None) -> T:
    """Neither a thread nor a write can be cancelled, so the program first records what came of them."""
    runner = current.runner
    resume: Callable[[Any], Any] = program.send
    answer: Any = None
    cancelled = False

    async def to_the_end(future: asyncio.Future[Any]) -> Any:
        nonlocal cancelled
        while not future.done():
            try:
                await asyncio.shield(future)
            except asyncio.CancelledError:
                cancelled = True
        return future.result()

    while True:
        try:
            need = resume(answer)
        except BaseException as end:
            if cancelled:
                raise asyncio.CancelledError from None
            if not isinstance(end, StopIteration):
                raise
            result: T = end.value
            return result
        try:
            if isinstance(need, Entry):
                recorded: asyncio.Future[bool] = runner.loop.create_future()
                runner.record(current.job.token, need, recorded.set_result)
                answer = await to_the_end(recorded)
            elif cancelled and not (isinstance(need, Invoke) and need.bookkeeping):
                raise NotBegun
            elif isinstance(need, Wait):
                answer = wait and await wait(need)
            elif is_async(need.function):
                answer = await need.function(*need.args, **need.kwargs)
            else:
                calling = runner.threads.call(_caught, need, runner.app)
                answer, raised = await to_the_end(asyncio.ensure_future(calling))
                if raised is not None:
                    raise raised
                if inspect.iscoroutine(answer) and cancelled:
                    answer.close()
                    raise asyncio.CancelledError
                if inspect.iscoroutine(answer):
                    answer = await answer
            resume = program.send
        except BaseException as error:
            resume, answer = program.throw, _throwable(error)


def _caught(invoke: Invoke, app: App) -> tuple[Any, BaseException | None]:
    """A future cannot carry every exception: StopIteration would leave it pending for ever."""
    try:
        with app.around_thread():
            return invoke.function(*invoke.args, **invoke.kwargs), None
    except BaseException as error:
        return None, error


def _throwable(error: BaseException) -> BaseException:
    if not isinstance(error, StopIteration):
        return error
    replacement = RuntimeError("The function raised StopIteration.")
    replacement.__cause__ = error
    return replacement


def persistently(current: Current, work: Callable[..., T], *args: Any) -> Invoke:
    """Database work that is safe to repeat. It outlasts an outage, as the attempt does."""

    def attempt() -> T:
        tries = 0
        while True:
            try:
                return work(*args)
            except StoreError as error:
                current.check()
                if tries % 120 == 0:
                    log.warning("Job %d waits for the database: %s", current.id, error)
                tries += 1
                time.sleep(0.25)

    return Invoke(attempt, bookkeeping=True)


def _innermost(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, partial | Task):
        function = function.func if isinstance(function, partial) else function.declaration.function
    return function


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(_innermost(function))


def result_codec(function: Callable[..., Any]) -> Codec:
    """By the function's return annotation. Without one, its value must be plain JSON data."""
    if isinstance(function, Task):
        return function.declaration.signature.result
    if not callable(function):
        raise ConfigurationError(
            f"Expected a function, not {shown(function)}. Pass it and its arguments apart."
        )
    inner = inspect.unwrap(_innermost(function))
    if isinstance(inner, type):
        return _codec(inner, inner.__module__)
    target = inner if inspect.isroutine(inner) else type(inner).__call__
    return _codec(
        getattr(target, "__annotations__", {}).get("return", Any), getattr(target, "__module__", None)
    )


@lru_cache(maxsize=1024)
def _codec(annotation: Any, module: str | None) -> Codec:
    """Only the return annotation is resolved, so the others may name what is imported for type checking."""
    holder = SimpleNamespace(__annotations__={"return": annotation})
    try:
        hints = get_type_hints(
            holder, getattr(sys.modules.get(module or ""), "__dict__", {}), include_extras=True
        )
        return Codec(hints["return"], "Its value")
    except NameError as error:
        raise ConfigurationError(
            f"The return annotation {annotation!r} cannot be resolved: {error}."
        ) from None
