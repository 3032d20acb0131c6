"""`tenure jobs`."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
import typer

from tenure.api.app import App
from tenure.api.handle import job_id
from tenure.api.jobs import APPLIES_TO
from tenure.api.signal import encode_signal
from tenure.cli import output, views
from tenure.cli.calls import read_value
from tenure.cli.filters import Chosen, chosen_jobs, explain_no_match
from tenure.cli.options import Json, any_app, duration, takes
from tenure.errors import ConfigurationError, InvalidValue, JobNotFound
from tenure.model.job import State
from tenure.model.text import shown

cli = typer.Typer(no_args_is_help=True, help="List, inspect, signal, retry, cancel, move and delete jobs.")

_LONG_WORK = 500
_MOST_EXPLAINED = 10
_VERBS = {
    "cancel": ("cancel", "Cancelled"),
    "retry": ("retry", "Retried"),
    "retry_from_step": ("retry", "Retried"),
    "run_now": ("queue", "Queued"),
    "reschedule": ("reschedule", "Rescheduled"),
    "delete": ("delete", "Deleted"),
}
_DESTRUCTIVE = ("cancel", "retry_from_step", "delete")


@cli.command("list")
@takes(chosen=chosen_jobs, app=any_app)
def list_jobs(
    app: App,
    chosen: Chosen,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="The most jobs to show.")] = 50,
    before: Annotated[str | None, typer.Option(metavar="ID", help="Go on from this job.")] = None,
    json: Json = False,
) -> None:
    """List jobs, newest first."""
    jobs = app.jobs.list(limit=limit, before=before, **chosen)
    if json:
        output.json(jobs)
    elif not jobs:
        output.say("No jobs match." if chosen or before else "There are no jobs.")
        explain_no_match(chosen)
    else:
        views.job_table(jobs)
        if len(jobs) == limit and app.jobs.list(limit=1, before=jobs[-1], **chosen):
            typer.echo(f"There are more. For the next page, add --before {jobs[-1].id}", err=True)


@cli.command()
@takes(app=any_app)
def show(
    app: App, id: Annotated[str, typer.Argument(metavar="ID", help="The job.")], json: Json = False
) -> None:
    """Show one job, with its steps, children, attempts, errors and logs."""
    job, explanation = app.jobs.get(id), app.jobs.explain(id)
    if json:
        output.json(msgspec.structs.asdict(job) | {"explanation": explanation})
    else:
        views.job_details(job, explanation, lambda ids: app.jobs.list(ids, limit=None))


@cli.command(context_settings={"ignore_unknown_options": True})  # so that the value may be a negative number
@takes(app=any_app)
def signal(
    app: App,
    id: Annotated[str, typer.Argument(metavar="ID", help="The workflow.")],
    name: Annotated[str, typer.Argument(metavar="SIGNAL", help="The signal's name.")],
    value: Annotated[str, typer.Argument(metavar="VALUE", help="JSON, or else text.")] = "null",
    step: Annotated[str | None, typer.Option(metavar="NAME", help="Only for this wait, and once.")] = None,
    json: Json = False,
) -> None:
    """Send a signal to a workflow. With --app, the value is checked against the signal's type.

    For example: tenure jobs signal 42 review '{"approved": true}' --step review
    """
    if value.startswith("--"):
        raise ConfigurationError(f"There is no option {value}. To send that text, put it in JSON quotes.")
    awaited = [wait.signal for wait in app.jobs.get(id).waiting_for if wait.signal]
    data = read_value(value, Any, "The value")
    if isinstance(data, str) and value.lstrip().startswith(("{", "[")):
        raise InvalidValue(f"The value {shown(value)} is not valid JSON.")
    sent = app.jobs.signal(id, name, _as_declared(name, data, value), step=step)
    if json:
        output.json({"sent": sent})
    elif sent:
        output.say(f"Sent the signal {name.strip()!r} to job {job_id(id)}.")
    if not sent:
        output.complain(f"Not sent: the step {step!r} has already had its signal, or has timed out.")
        raise typer.Exit(1)
    if awaited and name.strip() not in awaited:
        output.complain(f"It is kept for later: the job now waits for {', '.join(map(repr, awaited))}.")


def _as_declared(name: str, data: Any, word: str) -> Any:
    """A word such as 007 or 12 is text, if that is what the signal carries."""
    try:
        encode_signal(name, data)
    except InvalidValue:
        with contextlib.suppress(InvalidValue):
            if data is not None and encode_signal(name, word):
                return word
    return data


class _Action:
    """The options of an action, and the asking and telling around it."""

    def __init__(
        self,
        all: Annotated[bool, typer.Option("--all", help="Every job, with no filter.")] = False,
        yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
        dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the jobs.")] = False,
        json: Json = False,
    ) -> None:
        self._all, self._yes, self._dry_run, self._json = all, yes, dry_run, json

    def apply(self, app: App, chosen: Chosen, name: str, method: Callable[..., int]) -> None:
        if not chosen and not self._all:
            raise ConfigurationError("Say which jobs: by id, with a filter such as --state failed, or --all.")
        (verb, done), states = _VERBS[name], APPLIES_TO[name]
        chosen = chosen or {"older_than": 0}
        counts = app.jobs.counts(**chosen)
        parts = {state: counts[state] for state in states if counts[state]}
        total = sum(parts.values())
        if not any(counts.values()):
            explain_no_match(chosen)
        which = f"{output.count(total)} ({', '.join(f'{n:,} {state}' for state, n in parts.items())})"
        if self._dry_run:
            self._tell({"matched": total}, f"This would {verb} {which if total else 'no jobs'}.")
            return
        must_ask = name in _DESTRUCTIVE and "ids" not in chosen and not self._yes
        if must_ask and total:
            _confirm(f"{verb.capitalize()} {which}?")
        if must_ask and not total:
            changed = 0  # whatever has arrived since the count was not agreed to
        elif total > _LONG_WORK:
            with output.progress(verb.capitalize(), total) as advance:
                changed = method(on_progress=advance, **chosen)
        else:
            changed = method(**chosen)
        self._tell({"changed": changed}, f"{done} {output.count(changed)}.")
        ids = sorted(set(map(job_id, chosen.get("ids", ()))))
        if changed < len(ids):
            scope = "exist" if set(states) == set(State) else f"are {' or '.join(states)}"
            scope += " and match the filter" if len(chosen) > 1 else ""
            output.complain(f"Passed over {len(ids) - changed:,}: this applies to jobs that {scope}.")
            for id in [] if changed else ids[:_MOST_EXPLAINED]:
                output.complain(_explain(app, id))
            raise typer.Exit(1)

    def _tell(self, data: dict[str, Any], sentence: str) -> None:
        if self._json:
            output.json(data)
        else:
            output.say(sentence)


def _confirm(question: str) -> None:
    typer.echo(f"{question} [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer.endswith("\n") or not sys.stdin.isatty():
        typer.echo(err=True)
    if answer.strip().lower() not in ("y", "yes"):
        output.complain("Nothing was changed." + ("" if answer else " To go ahead unasked, add --yes."))
        raise typer.Exit(1)


def _explain(app: App, id: int) -> str:
    try:
        return f"Job {id}: {app.jobs.explain(id)}"
    except JobNotFound as error:
        return str(error)


_acts = takes(chosen=chosen_jobs, action=_Action, app=any_app)


@cli.command()
@_acts
def retry(
    app: App,
    chosen: Chosen,
    action: _Action,
    from_step: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Restart workflows, forgetting this step and later ones."),
    ] = None,
) -> None:
    """Queue failed and cancelled jobs again, with all of their retries."""
    if from_step is None:
        action.apply(app, chosen, "retry", app.jobs.retry)
        return

    def restart(ids: Any = None, **filter: Any) -> int:
        # For one job alone, the error of a misspelt step lists those that it has.
        return app.jobs.retry(ids[0] if ids and len(ids) == 1 else ids, from_step=from_step, **filter)

    action.apply(app, chosen, "retry_from_step", restart)


@cli.command()
@_acts
def cancel(app: App, chosen: Chosen, action: _Action) -> None:
    """Cancel unfinished jobs, and stop the code of running ones."""
    action.apply(app, chosen, "cancel", app.jobs.cancel)


@cli.command()
@_acts
def run_now(app: App, chosen: Chosen, action: _Action) -> None:
    """Make scheduled jobs due now."""
    action.apply(app, chosen, "run_now", app.jobs.run_now)


@cli.command()
@_acts
def reschedule(
    app: App,
    chosen: Chosen,
    action: _Action,
    delay: Annotated[str | None, duration("Move them to this long from now.")] = None,
    run_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Move them to then, such as 2030-01-31T09:00Z.")
    ] = None,
) -> None:
    """Move scheduled and queued jobs to another time."""
    if (delay is None) == (run_at is None):
        raise ConfigurationError("Say when, with either --delay 1h or --run-at 2030-01-31T09:00Z.")
    action.apply(app, chosen, "reschedule", partial(app.jobs.reschedule, delay=delay, run_at=run_at))


@cli.command()
@_acts
def delete(app: App, chosen: Chosen, action: _Action) -> None:
    """Delete jobs and their history. Unfinished ones are cancelled first."""
    action.apply(app, chosen, "delete", app.jobs.delete)
