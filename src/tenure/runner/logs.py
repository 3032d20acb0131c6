"""Keeping what a handler logs with its attempt."""

import contextlib
import logging
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from tenure.api.context import running
from tenure.model.attempt import LogLine
from tenure.model.job import to_json
from tenure.model.text import storable

log = logging.getLogger("tenure")

LONGEST_LINE = 4000
MOST_CHARACTERS = 64_000
_LINE_OVERHEAD = 60


class Captured:
    """The latest lines that fit."""

    def __init__(self) -> None:
        self._lines: deque[LogLine] = deque()
        self._size = 0
        self._dropped = 0

    def add(self, line: LogLine) -> None:
        self._lines.append(line)
        self._size += _size(line)
        while self._size > MOST_CHARACTERS:
            self._size -= _size(self._lines.popleft())
            self._dropped += 1

    def text(self) -> str:
        lines = list(self._lines.copy())
        if self._dropped:
            lines.insert(
                0, LogLine(lines[0].at, "WARNING", "tenure", f"{self._dropped:,} earlier lines were dropped.")
            )
        return to_json(lines)


def _size(line: LogLine) -> int:
    return len(line.message) + len(line.logger) + _LINE_OVERHEAD


class _Capture(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Being the root's only handler must not silence what Python would print with none.
        fallback = logging.lastResort
        if fallback and record.levelno >= fallback.level and logging.root.handlers == [self]:
            fallback.handle(record)
        execution: Any = running.get()
        if execution.id is None:
            return
        try:
            message = self.format(record)
        except Exception:
            message = f"{record.msg!r} (its arguments did not fit)"
        execution.captured = execution.captured or Captured()
        level, logger = storable(record.levelname, 20), storable(record.name, 200)
        execution.captured.add(LogLine(record.created, level, logger, storable(message, LONGEST_LINE)))
        execution.changed()


_handler = _Capture()
_lock = threading.Lock()
_levels: list[int] = []
"""The root logger's level before each runner in this process began."""


@contextlib.contextmanager
def capturing() -> Iterator[None]:
    root = logging.root
    with _lock:
        _levels.append(root.level)
        unconfigured = not root.handlers and root.level == logging.WARNING
        if unconfigured:
            root.setLevel(logging.INFO)
        root.addHandler(_handler)
    try:
        yield
    finally:
        with _lock:
            level = _levels.pop()
            if not _levels:
                if root.handlers == [_handler]:
                    root.setLevel(level)
                root.removeHandler(_handler)
