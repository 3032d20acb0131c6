"""Wait for a condition instead of sleeping."""

import inspect
import time


def wait_until(condition, timeout=20, *, interval=0.02):
    """Call `condition` until it returns something true, and return that. Fail after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still {value!r} after {timeout} s: {describe(condition)}")
        time.sleep(interval)
    return value


def describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
