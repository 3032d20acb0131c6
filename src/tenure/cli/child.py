"""A `tenure worker` that another command starts, and that never outlives it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import IO

_VARIABLE = "TENURE_FOLLOW_PARENT"


def start_worker(arguments: Sequence[str], log: IO[bytes] | None = None) -> subprocess.Popen[bytes]:
    """It gets a process group of its own, so that one Ctrl-C does not reach it twice."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "tenure", "worker", *arguments],
        env={**os.environ, _VARIABLE: "1"},
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        process_group=0,
    )


def follow_parent() -> None:
    """In such a worker, drain when the parent's end of the pipe closes, as it does even on SIGKILL."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if os.environ.pop(_VARIABLE, None):
        threading.Thread(target=watch, name="tenure-parent", daemon=True).start()
