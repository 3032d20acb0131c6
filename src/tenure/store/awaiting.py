"""Lets a store, which is synchronous, use a caller's async connection.

The store runs on a thread, and hands each call on the connection back to the caller's own task.
So there is no async copy of any store, and cancelling the caller leaves nothing behind that could
still write to its connection.
"""

import inspect
import sys
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from tenure.errors import ConfigurationError
from tenure.threads import in_thread

T = TypeVar("T")

_caller: ContextVar[Callable[[Callable[[], Awaitable[Any]]], Any]] = ContextVar("tenure_caller")


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, for the classes of a library that may not be imported, or even installed."""
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in classes)


def is_django(connection: object) -> bool:
    return is_instance(connection, "django.db.backends.base.base", "BaseDatabaseWrapper") or is_instance(
        connection, "django.utils.connection", "ConnectionProxy"
    )


def is_async(connection: object) -> bool:
    if any(is_instance(connection, driver, "Connection") for driver in ("aiosqlite", "asyncpg")):
        return True
    return any(
        inspect.iscoroutinefunction(getattr(connection, name, None)) for name in ("execute", "end_session")
    )


def awaited(start: Callable[[], Awaitable[T]]) -> T:
    """For a store: have the caller await `start()`, and return what that gives."""
    ask = _caller.get(None)
    if ask is None:
        raise ConfigurationError(
            "This connection is async, so use the async form, as in `await task.aenqueue()`."
        )
    result: T = ask(start)
    return result


async def carry(work: Callable[[], T], connection: object) -> T:
    """For an async caller: run store work that may use `connection`."""
    if connection is None:
        return await in_thread(work)
    if is_django(connection):  # Django keeps an async caller's connection on a thread
        carried: T = await sys.modules["asgiref.sync"].sync_to_async(work)()
        return carried
    if not is_async(connection):
        return work()  # a blocking connection may be tied to the caller's thread
    import asyncio
    from concurrent.futures import FIRST_COMPLETED, Future, wait

    loop = asyncio.get_running_loop()
    requests: asyncio.Queue[tuple[Callable[[], Awaitable[Any]], Future[Any]] | None] = asyncio.Queue()
    gone: Future[Any] = Future()

    def ask(start: Callable[[], Awaitable[Any]]) -> Any:
        answer: Future[Any] = Future()
        loop.call_soon_threadsafe(requests.put_nowait, (start, answer))
        return wait([answer, gone], return_when=FIRST_COMPLETED).done.pop().result()

    def run() -> T:
        _caller.set(ask)
        return work()

    running = asyncio.ensure_future(in_thread(run))
    running.add_done_callback(lambda _: requests.put_nowait(None))
    try:
        while request := await requests.get():
            start, answer = request
            try:
                answer.set_result(await start())
            except Exception as error:
                answer.set_exception(error)
        return running.result()
    finally:
        running.cancel()
        gone.set_exception(asyncio.CancelledError())
