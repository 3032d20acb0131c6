"""`tenure schedules`."""

from typing import Annotated, Any

import typer

from tenure.api.app import App
from tenure.api.schedules import ScheduleSnapshot
from tenure.cli import output
from tenure.cli.calls import Args, Queue, TaskName, Values, find_task, read_call
from tenure.cli.options import Json, any_app, app_with_tasks, duration, takes
from tenure.errors import ConfigurationError, ScheduleNotFound

cli = typer.Typer(no_args_is_help=True, help="List, make and manage schedules.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A declared schedule has its task's name.")]


@cli.command("list")
@takes(app=any_app)
def list_(app: App, json: Json = False) -> None:
    """List the schedules, with their next runs."""
    schedules = app.schedules.list()
    if json:
        output.json(schedules)
    elif not schedules:
        output.say("There are no schedules.")
    else:
        rows = [
            (
                one.name,
                _state(one),
                "" if one.declared else one.task or "",
                one.description,
                output.relative(one.next_run),
                one.runs[0].outcome if one.runs else "",
            )
            for one in schedules
        ]
        output.table(["NAME", "STATE", "TASK", "WHEN", "NEXT", "LAST"], rows, loose=["WHEN", "TASK"])


@cli.command()
@takes(app=any_app)
def show(app: App, name: Name, json: Json = False) -> None:
    """Show one schedule, with its recent runs and skipped slots."""
    one = _find(app, name)
    if json:
        output.json(one)
        return
    output.say(f"Schedule {one.name}: {_state(one)}", colour=output.colour_of(_state(one)), bold=True)
    if one.stopped:
        output.say("It was stopped by its own failures. Resume it to go on.")
    elif one.dormant:
        output.say("No live scheduling worker declares it, so only a tick would fire it.")
    output.say()
    output.fields(
        {
            "When": one.description,
            "Cron": one.cron,
            "Next run": output.moment(one.next_run),
            "Task": one.task,
            "Arguments": ", ".join(f"{key}={output.compact(value)}" for key, value in one.arguments.items()),
            "Queue": one.queue,
            "Missed": one.missed,
            "Overlap": one.overlap,
            "Failures in a row": one.failures or None,
            "Stops after": one.stop_after_failures and output.count(one.stop_after_failures, "failure"),
        }
    )
    if one.runs:
        output.say()
        rows = [
            (output.moment(run.slot), run.outcome, run.job or "", "triggered" if run.triggered else "")
            for run in one.runs
        ]
        output.table(["SLOT", "STATE", "JOB", "NOTE"], rows)


@cli.command()
@takes(app=app_with_tasks)
def put(
    app: App,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The schedule to make or replace.")],
    task: TaskName,
    values: Values = None,
    args: Args = None,
    cron: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="In quotes, such as '0 5 * * *' or @daily.")
    ] = None,
    tz: Annotated[str | None, typer.Option(metavar="ZONE", help="The zone of --cron. [default: UTC]")] = None,
    every: Annotated[str | None, duration("A fixed interval instead, such as 15m.")] = None,
    missed: Annotated[
        str, typer.Option(metavar="POLICY", help="Which missed slots run: latest, all or skip.")
    ] = "latest",
    overlap: Annotated[
        str, typer.Option(metavar="POLICY", help="While a run is unfinished: skip or allow.")
    ] = "skip",
    stop_after_failures: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after this many failed runs in a row.")
    ] = None,
    queue: Queue = None,
    json: Json = False,
) -> None:
    """Make or replace a schedule. Its pause and history stay.

    For example: tenure schedules put source:7 fetch 7 --cron '0 * * * *'
    """
    if (cron is None) == (every is None):
        raise ConfigurationError("Say when, with either --cron '0 5 * * *' or --every 15m.")
    options: dict[str, Any] = {"cron": cron, "tz": tz, "every": every, "missed": missed, "overlap": overlap}
    found = find_task(app, task) if queue is None else find_task(app, task).using(queue=queue)
    call = read_call(found, values, args)
    with app.outside_transaction():
        app.schedules.put(name, call, stop_after_failures=stop_after_failures, **options)
    _tell(app.schedules.get(name), "Saved", json=json)


@cli.command()
@takes(app=any_app)
def pause(app: App, name: Name, json: Json = False) -> None:
    """Stop a schedule from firing. A run that has begun goes on."""
    app.schedules.pause(name := _find(app, name).name)
    _tell(app.schedules.get(name), "Paused", json=json)


@cli.command()
@takes(app=any_app)
def resume(app: App, name: Name, json: Json = False) -> None:
    """Go on from now, after a pause or a stop. Slots that passed meanwhile are not run."""
    app.schedules.resume(name := _find(app, name).name)
    _tell(app.schedules.get(name), "Resumed", json=json)


@cli.command()
@takes(app=any_app)
def trigger(app: App, name: Name, json: Json = False) -> None:
    """Enqueue a run now. Exit with 1 if it would be an overlap that the schedule skips."""
    job = app.schedules.trigger(name := _find(app, name).name)
    if json:
        output.json({"id": job.id, "schedule": name, "created": job.created})
    else:
        verb = "Enqueued" if job.created else "Found the unfinished"
        output.say(f"{verb} job {job.id} for the schedule {name}.")


@cli.command()
@takes(app=any_app)
def delete(app: App, name: Name, json: Json = False) -> None:
    """Delete a schedule and its history, by its whole name. Its jobs stay."""
    if not app.schedules.delete(name):
        raise ScheduleNotFound(name.strip())
    if json:
        output.json({"deleted": name.strip()})
    else:
        output.say(f"Deleted the schedule {name.strip()}.")


def _find(app: App, name: str) -> ScheduleSnapshot:
    """A declared schedule also answers to the end of its name, as its task does."""
    try:
        return app.schedules.get(name)
    except ScheduleNotFound:
        found = [s for s in app.schedules.list() if s.declared and s.name.endswith(f".{name.strip()}")]
        if not found:
            raise
    if len(found) > 1:
        names = " or ".join(one.name for one in found)
        raise ConfigurationError(f"{name!r} could be {names}. Give the whole name.")
    return found[0]


def _state(one: ScheduleSnapshot) -> str:
    states = {"damaged": one.damaged, "stopped": one.stopped, "paused": one.paused, "dormant": one.dormant}
    return next((word for word, applies in states.items() if applies), "active")


def _tell(one: ScheduleSnapshot, done: str, *, json: bool) -> None:
    if json:
        output.json(one)
        return
    output.say(f"{done} the schedule {one.name}: {one.description}.")
    if one.next_run:
        output.say(f"Next run: {output.moment(one.next_run)}.")
    elif one.paused and done != "Paused":
        output.say(f"It is still {_state(one)}. Resume it to go on.", colour="yellow")
