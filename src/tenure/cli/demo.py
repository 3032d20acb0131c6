"""`tenure demo`."""

import contextlib
import importlib
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import Popen
from typing import Annotated
from urllib.parse import quote

import typer

from tenure.api.app import URL_VARIABLE
from tenure.cli import output, views
from tenure.errors import ConfigurationError, TenureError

_LEASE = "2s"
_PATIENCE = 60.0


def demo(
    serve: Annotated[
        bool | None,
        typer.Option(
            "--serve/--no-serve",
            help="End by serving the dashboard over a live workload, or just exit.",
            show_default="serve in a terminal",
        ),
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 0,
) -> None:
    """Watch real jobs survive a failure and a killed worker, then explore the dashboard."""
    import tempfile

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it cleans up
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tenure-demo-")))
        os.environ[URL_VARIABLE] = f"sqlite:///{quote(str(folder / 'jobs.db'))}"
        _tell_the_story(stack, folder)
        output.say("\nNo job was lost. To run your own: tenure worker --app myapp:app")
        if serve or (serve is None and sys.stdout.isatty() and _can_serve()):
            _serve(stack, port)
        elif serve is None and not sys.stdout.isatty():
            output.say("To see the dashboard over a live workload: tenure demo --serve")


def _can_serve() -> bool:
    try:
        importlib.import_module("tenure.web")
    except ConfigurationError as missing:
        output.say(str(missing))
        return False
    return True


def _start_worker(stack: contextlib.ExitStack, log: Path, module: str, *options: str) -> Popen[bytes]:
    from tenure.cli.child import start_worker

    arguments = ["--app", f"{module}:app", "--drain-timeout", "0", *options]
    process = stack.enter_context(start_worker(arguments, stack.enter_context(log.open("ab"))))
    stack.callback(process.terminate)
    return process


def _serve(stack: contextlib.ExitStack, port: int) -> None:
    import threading

    from tenure.cli import dashboard, demo_shop
    from tenure.cli.demo_tasks import app

    importlib.import_module("tenure.web")  # a missing extra is told before anything starts
    for name in "TENURE_READ_TOKEN", "TENURE_ADMIN_TOKEN", "CRON_SECRET":  # those are for a real app
        os.environ.pop(name, None)
    output.say("\n4. The dashboard, over a small shop's jobs", bold=True)
    for options in ["--concurrency", "16"], ["--concurrency", "8", "--queue", "payments,emails"]:
        _start_worker(stack, Path(os.devnull), demo_shop.__name__, *options)
    workflow = demo_shop.open_shop()
    closing = threading.Event()
    orders = threading.Thread(target=demo_shop.trade, args=[closing], name="tenure-demo")
    orders.start()
    stack.callback(orders.join)
    stack.callback(closing.set)
    output.say(f"Job {workflow} is a workflow that will wait for your answer: true or false.", indent=3)
    output.say("The queue 'reports' is paused. Ctrl-C stops everything, and deletes the jobs.", indent=3)
    output.say()
    dashboard.serve(app, port=port)


def _tell_the_story(stack: contextlib.ExitStack, folder: Path) -> None:
    from tenure.cli import demo_tasks as tasks

    stack.callback(tasks.app.close)
    log = folder / "worker.log"

    def start() -> Popen[bytes]:
        return _start_worker(stack, log, tasks.__name__, "--lease", _LEASE)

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
    worker.terminate()
    worker.wait()
