"""Django looks after its connections around each request. This does the same around each attempt."""

import asyncio
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from asgiref.sync import SyncToAsync
from django.db import connections

from tenure.api.context import Context, current

_opened_by_jobs: weakref.WeakSet[Any] = weakref.WeakSet()
_lock = threading.Lock()
_on_loop: set[Context] = set()


def note_connection(connection: Any, **_: object) -> None:
    if current().id is not None:
        with _lock:
            _opened_by_jobs.add(connection)


def around_attempt(job: Context) -> Iterator[None]:
    if asyncio._get_running_loop():
        yield from _around_async(job)
        return
    _close_old()
    _check_before_next_use(connections.all(initialized_only=True))
    try:
        yield
    finally:
        _close_old()


def _around_async(job: Context) -> Iterator[None]:
    """Async handlers query from threads that they share, so one's end must not close another's cursor."""
    with _lock:
        _check_before_next_use(_opened_by_jobs)
    _on_loop.add(job)
    try:
        yield
    finally:
        _on_loop.discard(job)
        if not _on_loop and _opened_by_jobs:
            SyncToAsync.single_thread_executor.submit(_close_old)


def _check_before_next_use(opened: Iterable[Any]) -> None:
    """As CONN_HEALTH_CHECKS does. Without it, a connection that broke while idle would fail a job."""
    for connection in opened:
        if not connection.in_atomic_block:
            connection.health_check_enabled, connection.health_check_done = True, False


def _close_old() -> None:
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:  # a test's transaction, with the job run inside it
            connection.close_if_unusable_or_obsolete()
