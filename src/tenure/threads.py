"""Daemon threads on demand, and the async form of a blocking call."""

import contextvars
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Threads:
    """Like `ThreadPoolExecutor`, but it costs less per call, and a stuck thread does not block exit."""

    def __init__(self, name: str, most: int | None = None) -> None:
        self._name = name
        self._most = most
        self.forget()

    def forget(self) -> None:
        self._work: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._free: list[None] = []  # a counter that needs no lock
        self._started = 0

    def submit(self, work: Callable[[], object]) -> None:
        """`work` must not raise."""
        try:
            self._free.pop()
        except IndexError:
            if self._most is None or self._started < self._most:
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._started += 1
        self._work.put(work)

    async def call(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        import asyncio

        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        context = contextvars.copy_context()

        def deliver(setter: Callable[[Any], None], value: object) -> None:
            if not future.done():
                setter(value)

        def work() -> None:
            answer: tuple[Callable[[Any], None], object]
            try:
                answer = future.set_result, context.run(function, *args, **kwargs)
            except BaseException as error:
                answer = future.set_exception, error
            try:
                loop.call_soon_threadsafe(deliver, *answer)
            except RuntimeError:
                return  # the loop has closed, so nobody is waiting

        self.submit(work)
        return await future

    def close(self) -> None:
        for _ in range(self._started):
            self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            work()
            del work
            self._free.append(None)


_threads = Threads("tenure-async", most=32)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.forget)

in_thread = _threads.call


def to_async(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(function)
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(function, *args, **kwargs)

    return wrapper
