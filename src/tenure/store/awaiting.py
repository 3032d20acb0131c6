"""Lets a store, which is synchronous, use a caller's async connection.

The store runs on a thread, and hands each call on the connection back to the caller's own task.
So there is no async copy of any store, and cancelling the caller leaves nothing behind that could
still write to its connection.
"""

import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from tenure.errors import ConfigurationError
from tenure.threads import in_thread

T = TypeVar("T")

_caller: ContextVar[Callable[[Callable[[], Awaitable[Any]]], Any]] = ContextVar("tenure_caller")


def is_async(connection: object) -> bool:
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
