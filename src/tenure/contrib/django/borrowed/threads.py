"""Lets a job that a TestCase drains see the test's rows, on whichever thread it queries."""

import weakref
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from django.db import connections

from tenure.api.context import Context
from tenure.contrib.django.databases import in_test_case, under_test

_opened: weakref.WeakSet[Any] = weakref.WeakSet()


def note_connection(connection: Any, **_: object) -> None:
    if under_test():
        _opened.add(connection)


def around_attempt(job: Context) -> Iterator[None]:
    held = {one.alias: one for one in _opened if in_test_case(one)}
    if not held or not _is_drained(job):
        yield
        return
    by_thread, connections._connections = connections._connections, SimpleNamespace(**held)
    for connection in held.values():
        connection.inc_thread_sharing()
    try:
        yield
    finally:
        connections._connections = by_thread
        for connection in held.values():
            connection.dec_thread_sharing()


def _is_drained(job: Any) -> bool:
    """A drain runs one job at a time. A worker's jobs must never share a connection."""
    from tenure.testing.inline import Inline

    return isinstance(job.runner, Inline)
