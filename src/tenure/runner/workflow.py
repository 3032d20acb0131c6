"""Running a workflow's function until it returns or must be suspended."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tenure.api.flow import AsyncFlow, Flow
from tenure.model.job import Wait
from tenure.runner import program
from tenure.runner.replay import Replay, Suspended

if TYPE_CHECKING:
    from tenure.runner.current import Current

_QUIET_TURNS = 25
"""Turns of the event loop in which no branch has reached a step, before all are taken to be waiting."""
_GRACE = 0.5
"""Seconds more for a branch that may be awaiting something other than the flow."""


def run(current: Current, replay: Replay, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if inspect.iscoroutinefunction(inspect.unwrap(function)):  # an `async def` behind a plain decorator
        return run_async(current, replay, function, *args, **kwargs)

    def wait(wait: Wait) -> None:
        replay.waits[wait.step] = wait
        raise replay.suspend()

    def perform(method: str, *details: Any) -> Any:
        return program.run(current, getattr(replay, method)(*details), wait)

    perform("load")
    return function(Flow(perform), *args, **kwargs)


async def run_async(
    current: Current, replay: Replay, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    branches = _Branches(current, replay)
    await branches.perform("load")
    try:
        return await function(AsyncFlow(branches.perform), *args, **kwargs)
    finally:
        await branches.close()


class _Branches:
    """A branch that must wait is parked while the others go on. When none can, the workflow is cancelled."""

    def __init__(self, current: Current, replay: Replay) -> None:
        self._current = current
        self._replay = replay
        self._loop = current.runner.loop
        self._main = asyncio.current_task()
        self._working = 0
        self._moves = 0
        self._parked: set[asyncio.Future[None]] = set()
        self._idle: asyncio.Future[None] | None = None
        self._closed = False

    async def perform(self, method: str, *details: Any) -> Any:
        if self._closed:
            raise asyncio.CancelledError
        self._move(+1)
        try:
            return await program.run_async(self._current, getattr(self._replay, method)(*details), self._park)
        except Suspended:
            self._cancel()
            raise asyncio.CancelledError from None
        finally:
            self._move(-1)

    async def _park(self, wait: Wait) -> None:
        replay = self._replay
        parked: asyncio.Future[None] = self._loop.create_future()
        timer = None
        if wait.kind in ("sleep", "retry") and (delay := (wait.until or 0) - replay.now()) > 0:
            timer = self._loop.call_later(delay, lambda: None if parked.done() else parked.set_result(None))
        replay.waits[wait.step] = wait
        self._parked.add(parked)
        self._move(-1)
        try:
            if self._closed:
                raise asyncio.CancelledError
            await parked
        finally:
            self._parked.discard(parked)
            self._move(+1)
            if timer:
                timer.cancel()
            if not replay.suspended:  # its time came while other branches were at work, or it was given up
                del replay.waits[wait.step]

    def _move(self, change: int) -> None:
        self._working += change
        self._moves += 1
        if not self._working and self._idle and not self._idle.done():
            self._idle.set_result(None)
        elif not self._working and self._parked:
            self._loop.call_soon(self._settle, self._moves, _QUIET_TURNS)

    def _settle(self, moves: int, turns: int) -> None:
        if moves == self._moves and turns > 0:
            self._loop.call_soon(self._settle, moves, turns - 1)
        elif moves == self._moves and turns == 0 and not self._is_parked(self._main):
            self._loop.call_later(_GRACE, self._settle, moves, -1)
        elif moves == self._moves:
            self._cancel()

    def _is_parked(self, future: Any) -> bool:
        """Whether it is known to wait only for the flow. Where asyncio does not say, it is not known."""
        while awaited := getattr(future, "_fut_waiter", None):
            future = awaited
        gathered = [child for child in getattr(future, "_children", ()) if not child.done()]
        return all(map(self._is_parked, gathered)) if gathered else future in self._parked

    def _cancel(self) -> None:
        if not self._closed and self._main:
            self._replay.suspended = True
            self._main.cancel()

    async def close(self) -> None:
        """The function has ended. Steps that it left running are still this attempt's, and get recorded."""
        self._closed = True
        for parked in list(self._parked):
            parked.cancel()
        while self._working:
            self._idle = self._loop.create_future()
            try:
                await self._idle
            except asyncio.CancelledError:
                continue  # the attempt cannot end before its code has
