"""`tenure clock`."""

import contextlib
import os
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from tenure.cli import output
from tenure.cli.options import duration
from tenure.errors import RunInProgress


def clock(
    endpoint: Annotated[str, typer.Argument(metavar="URL", help="Such as https://example.com/jobs/api/run.")],
    every: Annotated[str | None, duration("How often to call. [default: 1m]")] = None,
    cron: Annotated[str | None, typer.Option(metavar="EXPRESSION", help="When to call, instead.")] = None,
    tz: Annotated[str | None, typer.Option(metavar="ZONE", help="The zone of --cron. [default: UTC]")] = None,
    timeout: Annotated[str, duration("How long to wait for an answer. [default: 90s]")] = "90s",
    retries: Annotated[int, typer.Option(metavar="N", help="Retries of a call that got no answer.")] = 2,
    backoff: Annotated[str, duration("The wait before a retry. [default: 5s]")] = "5s",
    webhook: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="TENURE_CLOCK_WEBHOOK",
            help="Gets a POST when the endpoint stops answering, and when it recovers.",
        ),
    ] = None,
    file: Annotated[Path, typer.Option(metavar="PATH", help="The SQLite file for the run history.")] = Path(
        "tenure-clock.db"
    ),
) -> None:
    """Call a run endpoint now and on a schedule, with the secret in CRON_SECRET.

    To see the run history: tenure jobs list --url sqlite:///tenure-clock.db
    """
    from tenure.contrib.clock import clock as make_app
    from tenure.runner import console
    from tenure.worker import Worker

    app = make_app(
        endpoint,
        os.environ.get("CRON_SECRET", ""),
        database=f"sqlite:///{quote(os.fsencode(file.expanduser()))}",
        every=every,
        cron=cron,
        tz=tz,
        timeout=timeout,
        retries=retries,
        backoff=backoff,
        webhook=webhook,
    )
    (name,) = app.schedules.declared()
    output.say(f"{app.schedules.get(name).description}: {name.rpartition(' ')[0]}. The history is in {file}.")
    with contextlib.suppress(RunInProgress):  # a wrong URL or secret shows at once
        app.schedules.trigger(name)
    console.configure("text", "INFO")
    Worker(app, lease="10s").run()
