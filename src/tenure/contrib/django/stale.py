"""Django looks after its connections around each request. This does the same around each attempt."""

import asyncio
import contextlib
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from asgiref.sync import SyncToAsync
from django.db import connections

from tenure.api.context import Context, current

_thread = threading.local()
_lock = threading.Lock()
_running: set[Context] = set()
_shared: weakref.WeakSet[Any] = weakref.WeakSet()
"""What jobs have opened on threads that are not theirs alone, as async code does through `sync_to_async`."""


def note_connection(connection: Any, **_: object) -> None:
    if current().id is not None and not getattr(_thread, "is_owned", False):
        with _lock:
            _shared.add(connection)


def around_attempt(job: Context) -> Iterator[None]:
    with _lock:
        _check_before_next_use(_shared)
        _running.add(job)
    try:
        with contextlib.nullcontext() if asyncio._get_running_loop() else on_own_thread():
            yield
    finally:
        with _lock:
            _running.discard(job)
            if _shared and not _running:  # one job's end must not close another's cursor
                SyncToAsync.single_thread_executor.submit(_close_old)


@contextlib.contextmanager
def on_own_thread() -> Iterator[None]:
    """Around code that has its thread to itself: a sync handler, or a sync step of an async one."""
    _close_old()
    _check_before_next_use(connections.all(initialized_only=True))
    _thread.is_owned = True
    try:
        yield
    finally:
        _thread.is_owned = False
        _close_old()


def _check_before_next_use(opened: Iterable[Any]) -> None:
    """As CONN_HEALTH_CHECKS does. Without it, a connection that broke while idle would fail a job."""
    for connection in opened:
        if not connection.in_atomic_block:
            connection.health_check_enabled, connection.health_check_done = True, False


def _close_old() -> None:
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:  # a test's transaction, with the job run inside it
            connection.close_if_unusable_or_obsolete()
