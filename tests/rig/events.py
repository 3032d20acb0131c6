"""An append-only file that handlers in any process write to, and that a test reads.

In a handler:  emit("start", n=n, attempt=current().attempt)
In the test:   first, second = events.wait("start", count=2, n=7); os.kill(first.pid, signal.SIGKILL)

It also works the other way: a handler blocks in `events.wait("go")` until the test emits "go".
"""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

from rig.waiting import wait_until

VARIABLE = "TENURE_TEST_EVENTS"


def emit(name, /, **fields):
    """Record an event with JSON fields. Each also gets `name`, `pid` and `time` (seconds since the epoch)."""
    line = json.dumps({"name": name, "pid": os.getpid(), "time": time.time(), **fields}, default=str)
    with Path(os.environ[VARIABLE]).open("ab", buffering=0) as file:
        file.write(line.encode() + b"\n")  # one write in append mode, so lines never interleave


def read(name=None, /, **fields):
    """The events so far, oldest first, that have this name and these field values."""
    wanted = fields if name is None else {"name": name, **fields}
    complete_lines = Path(os.environ[VARIABLE]).read_bytes().split(b"\n")[:-1]
    found = map(json.loads, complete_lines)
    return [SimpleNamespace(**event) for event in found if wanted.items() <= event.items()]


def wait(name, /, count=1, timeout=20, **fields):
    """Wait until at least `count` events match, and return all that do."""
    __tracebackhide__ = True
    try:
        wait_until(lambda: len(read(name, **fields)) >= count, timeout)
    except AssertionError:
        seen = len(read(name, **fields))
        raise AssertionError(f"Saw {seen} of {count} {name!r} events {fields} in {timeout} s") from None
    return read(name, **fields)
