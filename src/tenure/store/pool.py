"""A small pool of connections that opens them on demand and never carries one across a fork."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from tenure.errors import StoreError

SIZE = 10


class Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Closable)


class Pool(Generic[C]):
    def __init__(self, connect: Callable[[], C], timeout: float, fork_wait: float = 0.0) -> None:
        """A fork waits up to `fork_wait` seconds for the connections that are in use."""
        self._fork_wait = fork_wait
        self._connect = connect
        self._timeout = timeout
        self._idle: list[C] = []
        self._reset()
        _pools.add(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._lent = 0
        self._waiting = 0
        self._forking = 0

    def take(self, urgently: Callable[[], C] | None = None) -> C:
        """A caller that cannot wait brings its own way to connect, and may go over the pool's size."""
        with self._lock:
            if not urgently and not self._has_room() and not self._wait(self._has_room, self._timeout):
                raise StoreError(f"All {SIZE} database connections were busy for {self._timeout:g} s.")
            self._lent += 1
            if self._idle:
                return self._idle.pop()
        try:
            return (urgently or self._connect)()
        except BaseException:
            self.give(None)
            raise

    def take_spare(self) -> C | None:
        """An idle connection, for an event loop. A loop that held them all could block on its own pool."""
        with self._lock:
            if not self._idle or self._forking or self._lent >= SIZE // 2:
                return None
            self._lent += 1
            return self._idle.pop()

    def give(self, connection: C | None) -> None:
        """Return a connection, or None for one that was closed."""
        with self._lock:
            self._lent -= 1
            if connection is not None:
                self._idle.append(connection)
            if self._waiting:  # waking a thousand threads for one connection would take most of the time
                self._changed.notify(self._waiting if self._forking else 1)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _has_room(self) -> bool:
        return self._lent < SIZE and not self._forking

    def _wait(self, condition: Callable[[], bool], timeout: float) -> bool:
        self._waiting += 1
        try:
            return self._changed.wait_for(condition, timeout)
        finally:
            self._waiting -= 1

    def before_fork(self) -> None:
        with self._lock:
            self._forking += 1
            self._wait(lambda: not self._lent, self._fork_wait)
        self.close()

    def in_parent(self) -> None:
        with self._lock:
            self._forking = max(self._forking - 1, 0)
            self._changed.notify_all()

    def in_child(self) -> None:
        _inherited.extend(self._idle)
        self._idle = []
        self._reset()


_pools: weakref.WeakSet[Pool[Any]] = weakref.WeakSet()
_inherited: list[Closable] = []
"""Connections that belong to the parent process. They are kept so that they are never closed here."""


def _on_each(method: Callable[[Pool[Closable]], None]) -> Callable[[], None]:
    def run() -> None:
        for pool in list(_pools):
            method(pool)

    return run


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_on_each(Pool.before_fork),
        after_in_parent=_on_each(Pool.in_parent),
        after_in_child=_on_each(Pool.in_child),
    )
