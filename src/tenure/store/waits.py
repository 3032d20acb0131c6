"""A request that is written once, and waited for either by a thread or on an event loop.

It is a generator. It yields each wait on its socket, and is sent whether the socket became ready.
"""

import select
from collections.abc import Generator
from contextlib import closing
from typing import Any, TypeVar

T = TypeVar("T")

Waits = Generator[tuple[int, float, bool], bool, T]
"""Yields the arguments of `ready`."""


def ready(socket: int, seconds: float, to_write: bool = False) -> bool:
    if not hasattr(select, "poll"):
        return any(select.select([socket], [socket] if to_write else [], [], seconds))
    poll = select.poll()  # select() fails on a descriptor above 1023
    poll.register(socket, select.POLLIN | (select.POLLOUT if to_write else 0))
    return bool(poll.poll(seconds * 1000))


def blocking(waits: Waits[T]) -> T:
    try:
        wait = next(waits)
        while True:
            wait = waits.send(ready(*wait))
    except StopIteration as stop:
        result: T = stop.value
        return result
    finally:
        waits.close()


async def on_loop(waits: Waits[T]) -> T:
    import asyncio

    loop = asyncio.get_running_loop()

    def wake(is_ready: bool) -> None:
        if not woken.done():
            woken.set_result(is_ready)

    answer: Any = None
    with closing(waits):
        while True:
            try:
                socket, seconds, to_write = waits.send(answer)
            except StopIteration as stop:
                result: T = stop.value
                return result
            woken: asyncio.Future[bool] = loop.create_future()
            timer = loop.call_later(seconds, wake, False)
            try:
                loop.add_reader(socket, wake, True)
                if to_write:
                    loop.add_writer(socket, wake, True)
                # A loop that was held up may run the timer before it looks at the socket.
                answer = await woken or ready(socket, 0, to_write)
            finally:
                timer.cancel()
                loop.remove_reader(socket)
                if to_write:
                    loop.remove_writer(socket)
