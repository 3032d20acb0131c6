"""The `tenure` command. It holds no job logic: each command calls the public API."""

import atexit
import gc
import os
import signal
import sys


def main() -> None:
    gc.set_threshold(20_000)  # imports make little garbage, and looking for it is a tenth of a short command
    atexit.register(gc.freeze)
    if sys.argv[1:2] == ["worker"]:
        # A worker that is still importing holds no job, so it can leave at once. PID 1 never gets
        # a signal that it has no handler for, and the app's own code could swallow a SystemExit.
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda *_: os._exit(0))
    from tenure.cli import commands

    commands.run()
