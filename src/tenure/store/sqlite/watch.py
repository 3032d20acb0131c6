"""Noticing commits. Each touches the write-ahead log, and watching that takes no connection and no lock."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event

from tenure.store.waits import ready

_INTERVAL = 0.005
_LONGEST_WAIT = 0.25
_FLUSH = 0.0003
"""A commit is written, then flushed, and only then seen. If that takes longer, workers soon look again."""
_IN_MODIFY = 2


def watch(log: Path, wake: Callable[[], None], stop: Event) -> None:
    seen = -1
    with _writes_in(log.parent) as writes:
        while not stop.is_set():
            try:
                changed = log.stat().st_mtime_ns
            except OSError:
                changed = 0
            if changed != seen:
                seen = changed
                wake()
            time.sleep(_INTERVAL)
            if writes is not None and ready(writes, _LONGEST_WAIT):
                time.sleep(_FLUSH)
                os.read(writes, 65536)


@contextlib.contextmanager
def _writes_in(folder: Path) -> Iterator[int | None]:
    """Where Linux can say when a file is written, an idle worker need not look 200 times a second."""
    import ctypes  # here, as only workers need it

    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is None or (inotify := libc.inotify_init1(os.O_CLOEXEC)) < 0:
        yield None
        return
    try:
        yield inotify if libc.inotify_add_watch(inotify, os.fsencode(folder), _IN_MODIFY) >= 0 else None
    finally:
        os.close(inotify)
