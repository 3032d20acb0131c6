"""`tenure worker --reload`."""

import logging
import signal
import subprocess
from collections.abc import Sequence
from importlib.util import cache_from_source
from pathlib import Path

import watchfiles

from tenure.cli.child import start_worker

log = logging.getLogger("tenure")


def restart_on_change(arguments: Sequence[str]) -> int:
    """Keep a worker on the newest code until a signal comes, and return its last exit status."""
    worker: subprocess.Popen[bytes] | None = None
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        if worker:
            worker.terminate()

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, stop)
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    log.info("Watching the Python files in %s.", Path.cwd())
    batches = watchfiles.watch(
        Path.cwd(),
        watch_filter=None,  # it would swallow the turns of this loop while other files keep changing
        debounce=300,  # an SQLite file in the folder never goes quiet
        rust_timeout=100,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    due, is_source = True, watchfiles.PythonFilter()
    try:
        for changes in batches:
            if stopping:
                break
            if files := sorted({path for change, path in changes if is_source(change, path)}):
                log.info("%s changed, so the worker restarts.", Path(files[0]).name)
                for file in files:  # Python misses a second edit that has the same size and second
                    Path(cache_from_source(file)).unlink(missing_ok=True)
                if worker:
                    worker.terminate()
                    worker.wait()
                due = True
            if due and not stopping:
                worker, due = start_worker(arguments), False
                if stopping:
                    worker.terminate()
            elif worker and worker.poll() is not None and not stopping:
                log.warning("The worker has exited. It starts again when a file changes.")
                worker = None
    finally:
        batches.close()
    return max(worker.wait(), 0) if worker else 0
