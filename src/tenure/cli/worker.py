"""`tenure worker`."""

import contextlib
import gc
import signal
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from tenure.cli.options import Queues, Target, Url, app_with_tasks, duration, number
from tenure.errors import ConfigurationError


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


_LEVELS = ("debug", "info", "warning", "error", "critical")
_NOT_SETTINGS = ("target", "url", "reload", "log_format", "log_level", "health_port", "health_host")


def _level(text: str) -> str:
    word = text.strip().lower()
    if word != "warn" and word not in _LEVELS:
        raise typer.BadParameter(f"{text!r} is not one of {', '.join(_LEVELS)}.")
    return word.upper()


def worker(
    target: Target = None,
    url: Url = None,
    queues: Queues = None,
    concurrency: Annotated[int, number("Jobs in flight, in total.", "--concurrency", "-c")] = 20,
    processes: Annotated[int, number("Child processes that run handlers. At least 1.")] = 1,
    burst: Annotated[bool, typer.Option("--burst", help="Exit once nothing is due.")] = False,
    reload: Annotated[
        bool, typer.Option("--reload", help="Restart when a Python file changes. For development.")
    ] = False,
    scheduling: Annotated[bool, typer.Option(help="Whether to seek the scheduler's role.")] = True,
    log_format: Annotated[
        LogFormat, typer.Option(case_sensitive=False, help="Readable lines, or one JSON object a line.")
    ] = LogFormat.TEXT,
    log_level: Annotated[
        str, typer.Option(callback=_level, metavar="LEVEL", help=f"One of {', '.join(_LEVELS)}.")
    ] = "info",
    health_port: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=65535, help="Serve /livez, /readyz and /metrics on this port."),
    ] = None,
    health_host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where --health-port listens.")
    ] = "0.0.0.0",
    lease: Annotated[str | None, duration("How long a silent worker keeps its jobs. [default: 10s]")] = None,
    drain_timeout: Annotated[
        str | None, duration("How long running jobs get after SIGTERM. [default: 25s]")
    ] = None,
    max_recoveries: Annotated[
        int | None, number("Crashes that a job survives. The next makes it a dead letter. [default: 3]")
    ] = None,
    max_jobs: Annotated[int | None, number("Replace a handler process after this many jobs.")] = None,
    max_memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Replace a handler process above this, such as 500MB.")
    ] = None,
    node_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="This worker's label. [default: hostname:pid]")
    ] = None,
    heartbeat_interval: Annotated[
        str | None, duration("How often leases are renewed. [default: a third of the lease]")
    ] = None,
    poll_interval: Annotated[
        str | None, duration("How often an idle worker looks for jobs unprompted. [default: 500ms]")
    ] = None,
    sweep_interval: Annotated[
        str | None, duration("How often expired leases are looked for. [default: 1s]")
    ] = None,
    leader_lease: Annotated[
        str | None, duration("How long a silent leader keeps its role. [default: 10s]")
    ] = None,
    stop_grace: Annotated[
        str | None, duration("How long a handler gets to stop on a timeout or drain. [default: 1s]")
    ] = None,
    cancel_grace: Annotated[
        str | None, duration("How long a handler gets to stop on a cancel. [default: 3s]")
    ] = None,
    stall_timeout: Annotated[
        str | None, duration("Exit if one of the worker's own loops hangs this long. [default: 2m]")
    ] = None,
) -> None:
    """Run jobs until told to stop.

    SIGTERM or Ctrl-C lets running jobs finish, and a second one requeues them at once.
    The exit status is 0 after a clean drain, and 1 if jobs were requeued.
    """
    settings: Any = {name: value for name, value in locals().items() if name not in _NOT_SETTINGS}
    from tenure.cli import child
    from tenure.engine.settings import read_settings
    from tenure.runner import console

    child.follow_parent()
    if processes < 1:
        raise ConfigurationError(
            "--processes must be at least 1. To run handlers inside a program of your own, use tenure.Worker."
        )
    read_settings(settings)  # a mistake is told before the app's slow import
    logs: tuple[console.Format, str] = "json" if log_format is LogFormat.JSON else "text", log_level
    if reload and target:
        if burst:
            raise ConfigurationError("--burst exits when it is done, and --reload stays. Choose one.")
        from tenure.cli.reload import restart_on_change

        console.configure(*logs)
        raise typer.Exit(restart_on_change([word for word in sys.argv[2:] if word != "--reload"]))
    from tenure.worker import Worker

    app = app_with_tasks(target, url)
    console.configure(*logs)
    gc.freeze()
    try:
        with contextlib.ExitStack() as stack:
            running = Worker(app, logs=logs, **settings)
            if health_port:
                from tenure.worker.probes import probes

                stack.enter_context(probes(running.vitals, health_host, health_port))
            running.run()
    finally:
        for late in signal.SIGTERM, signal.SIGINT:  # a late signal must not change the exit status
            signal.signal(late, signal.SIG_IGN)
