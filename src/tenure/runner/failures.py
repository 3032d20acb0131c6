"""What is kept of a failure, and how long to wait after it."""

import random
import traceback
from pathlib import Path
from typing import Any

from tenure.model import backoff, times
from tenure.model.text import storable
from tenure.runner.logs import log

_HERE = str(Path(__file__).parent)


def wait_after(policy: Any, failure: int, error: BaseException) -> float:
    if callable(policy):
        try:
            return times.seconds(policy(failure, error), "The backoff function's result")
        except BaseException:
            log.exception("The task's backoff function failed, so the default backoff is used")
            policy = backoff.DEFAULT
    return backoff.delay(policy, failure, random.random())


def error_text(error: BaseException) -> str:
    try:
        message = str(error)
    except BaseException:
        message = "(its text could not be made)"
    return storable(f"{type(error).__name__}: {message}" if message else type(error).__name__, 2000)


def traceback_text(error: BaseException) -> str:
    """Without the runner's own frames."""
    try:
        trace = traceback.TracebackException.from_exception(error, compact=True)
        trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(_HERE)]
        return storable("".join(trace.format()), 16_000)
    except BaseException:
        return error_text(error)
