"""`tenure demo`."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from tenure.api.app import URL_VARIABLE
from tenure.cli import output, views
from tenure.errors import TenureError

_LEASE = "2s"
_PATIENCE = 60.0


def demo() -> None:
    """Watch real jobs survive a failure and a killed worker."""
    import tempfile

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it cleans up
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tenure-demo-")))
        os.environ[URL_VARIABLE] = f"sqlite:///{quote(str(folder / 'jobs.db'))}"
        _tell_the_story(stack, folder)
    output.say("\nNo job was lost. To run your own: tenure worker --app myapp:app")


def _tell_the_story(stack: contextlib.ExitStack, folder: Path) -> None:
    from subprocess import Popen

    from tenure.cli import demo_tasks as tasks
    from tenure.cli.child import start_worker

    stack.callback(tasks.app.close)
    log = folder / "worker.log"

    def start() -> Popen[bytes]:
        arguments = ["--app", f"{tasks.__name__}:app", "--lease", _LEASE, "--drain-timeout", "0"]
        process = stack.enter_context(start_worker(arguments, stack.enter_context(log.open("ab"))))
        stack.callback(process.terminate)
        return process

    def wait_for(condition: Callable[[], object]) -> None:
        give_up_at = time.monotonic() + _PATIENCE
        while not condition():
            if worker.poll() is not None or time.monotonic() > give_up_at:
                raise TenureError(f"The demo's worker did not do its jobs. It wrote:\n{log.read_text()}")
            time.sleep(0.02)

    def tell(text: str, colour: str | None = None) -> None:
        output.say(text, colour=colour, indent=3)

    output.say("1. Enqueue jobs, and start a worker", bold=True)
    welcomes = [tasks.welcome.enqueue(f"{name}@example.com") for name in ("sales", "support")]
    worker = start()
    tell(f"The jobs are in {folder / 'jobs.db'}. The worker is process {worker.pid}.")
    wait_for(lambda: all(job.get().finished_at for job in welcomes))
    for job in welcomes:
        tell(f"Job {job} succeeded: {job.result()}", "green")

    output.say("\n2. A job fails, and is retried", bold=True)
    charge = tasks.charge.enqueue(order=1042)
    wait_for(lambda: charge.get().failures)
    tell(f"Job {charge} failed: {charge.get().attempts[0].error}", "yellow")
    wait_for(lambda: charge.get().finished_at)
    tell(f"Job {charge} succeeded on attempt {charge.get().attempt}: {charge.result()}", "green")

    output.say("\n3. The worker is killed in the middle of a job", bold=True)
    report = tasks.report.enqueue(pages=8)
    wait_for(lambda: report.get().progress)
    tell(f"Job {report} is running.")
    os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    tell(f"Killed process {worker.pid} with SIGKILL.", "red")
    worker = start()
    tell(f"Started process {worker.pid}. The dead worker's lease runs out within {_LEASE}.")
    wait_for(lambda: report.get().recoveries)
    tell(f"Job {report} was recovered, and spent no retry.", "yellow")
    wait_for(lambda: report.get().finished_at)
    tell(f"Job {report} succeeded on attempt {report.get().attempt}: {report.result()}", "green")

    output.say("\n$ tenure jobs list", bold=True)
    views.job_table(tasks.app.jobs.list())
