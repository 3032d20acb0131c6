"""`tenure tick`."""

import contextlib
import sys
from typing import Annotated, Any

import typer

from tenure.api.ticks import TickReport
from tenure.cli import output
from tenure.cli.options import Json, Queues, Target, Url, app_with_tasks, duration, number
from tenure.model.times import describe

_ENDINGS = {
    "idle": "Nothing more was due.",
    "budget": "The budget was spent.",
    "limit": "The limit was reached.",
    "signal": "A signal ended it.",
}


def tick(
    target: Target = None,
    url: Url = None,
    budget: Annotated[str | None, duration("Start no job after this long. [default: 50s]")] = None,
    queues: Queues = None,
    limit: Annotated[int | None, number("Start at most this many jobs.")] = None,
    concurrency: Annotated[int, number("Jobs in flight.", "--concurrency", "-c")] = 20,
    scheduling: Annotated[bool, typer.Option(help="Whether to fire schedules.")] = True,
    max_duration: Annotated[str | None, duration("When the platform will kill this process.")] = None,
    lease: Annotated[str | None, duration("How long a silent tick keeps its jobs. [default: 60s]")] = None,
    max_recoveries: Annotated[int | None, number("Crashes that a job survives. [default: 3]")] = None,
    node_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="This tick's label. [default: hostname:pid]")
    ] = None,
    json: Json = False,
) -> None:
    """Fire due schedules, recover lost jobs, and run what is due. Then exit.

    For cron, or a platform that runs no worker. SIGTERM or Ctrl-C lets running jobs finish,
    and a second one requeues them.
    """
    options: Any = {name: value for name, value in locals().items() if name not in ("target", "url", "json")}
    from tenure.runner import console
    from tenure.worker.tick import tick as run

    with contextlib.redirect_stdout(sys.stderr if json else sys.stdout):  # handlers may print
        app = app_with_tasks(target, url)
        console.configure("text", "WARNING")
        report = run(app, options, signals=True)
    if json:
        output.json(report)
    else:
        output.say(f"{summary(report)} {_ENDINGS[report.stopped_by]}")


def summary(report: TickReport) -> str:
    outcomes = f" ({report.succeeded:,} succeeded, {report.failed:,} failed)" if report.ran else ""
    upkeep = {"fired": report.fired, "recovered": report.recovered, "purged": report.purged}
    parts = [f"Ran {output.count(report.ran)}{outcomes}", *(f"{k} {n:,}" for k, n in upkeep.items() if n)]
    return f"{', '.join(parts)} in {describe(round(report.duration, 3))}."
