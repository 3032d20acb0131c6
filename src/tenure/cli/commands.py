"""The list of commands, and how an error leaves the program."""

import io
import re
import sys
from typing import Annotated

import typer

from tenure.cli import (
    clock,
    dashboard,
    demo,
    effects,
    enqueue,
    jobs,
    migrate,
    output,
    queues,
    schedules,
    status,
    tick,
    worker,
)
from tenure.errors import JobEnded, JobFinished, JobNotFound, RunInProgress, ScheduleNotFound, TenureError

_NOT_DONE = (JobEnded, JobFinished, JobNotFound, RunInProgress, ScheduleNotFound, TimeoutError)
"""The command was sound, but its job or schedule did not allow it."""

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
cli.command()(worker.worker)
cli.command()(tick.tick)
cli.command()(dashboard.dashboard)
cli.command()(clock.clock)
cli.command()(enqueue.enqueue)
cli.command()(status.status)
cli.command()(status.workers)
cli.command()(queues.pause)
cli.command()(queues.resume)
cli.command()(migrate.migrate)
cli.command()(demo.demo)
cli.add_typer(jobs.cli, name="jobs")
cli.add_typer(schedules.cli, name="schedules")
cli.add_typer(effects.cli, name="effects")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.say(f"tenure {version('tenure')}")
        raise typer.Exit


@cli.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Background jobs, kept in the database that you already have. To see it work, run `tenure demo`."""


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="tenure")
    except (TenureError, TimeoutError) as error:
        output.complain(f"Error: {_in_flags(str(error))}")
        raise SystemExit(1 if isinstance(error, _NOT_DONE) else 2) from None


def _in_flags(message: str) -> str:
    """The API says `drain_timeout=` of what was typed as `--drain-timeout`."""
    keyword = re.match(r"[a-z_]*", message)
    name = keyword[0] if keyword else ""
    flag = "--" + name.replace("_", "-")
    typed = {argument.partition("=")[0] for argument in sys.argv}
    return flag + message.removeprefix(name) if name and flag in typed else message
