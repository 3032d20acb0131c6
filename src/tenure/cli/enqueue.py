"""`tenure enqueue`."""

import contextlib
from typing import Annotated, Any

import typer

from tenure.api.app import App
from tenure.cli import output
from tenure.cli.calls import Args, Queue, TaskName, Values, find_task, read_call
from tenure.cli.options import Json, app_with_tasks, duration, number, takes


@takes(app=app_with_tasks)
def enqueue(
    app: App,
    name: TaskName,
    values: Values = None,
    args: Args = None,
    queue: Queue = None,
    priority: Annotated[int | None, number("Higher runs first.")] = None,
    delay: Annotated[str | None, duration("Run it after this long, such as 90s or 1h30m.")] = None,
    run_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Run it then, such as 2030-01-31T09:00Z.")
    ] = None,
    retries: Annotated[int | None, number("Retries after a failure.")] = None,
    timeout: Annotated[str | None, duration("The limit for each attempt.")] = None,
    deadline: Annotated[str | None, duration("The limit for the whole job, from when it is due.")] = None,
    start_within: Annotated[str | None, duration("Cancel it unless it starts this soon.")] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="A label to filter by. Repeat it.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait and print the result. Exit with 1 if there is none.")
    ] = False,
    json: Json = False,
) -> None:
    """Store one job.

    For example: tenure enqueue welcome 42 locale=de --delay 1h
    """
    options: dict[str, Any] = {
        "queue": queue,
        "priority": priority,
        "delay": delay,
        "run_at": run_at,
        "retries": retries,
        "timeout": timeout,
        "deadline": deadline,
        "start_within": start_within,
        "tags": tags,
    }
    task = find_task(app, name).using(**{key: value for key, value in options.items() if value is not None})
    with app.outside_transaction():
        (job,) = app.enqueue_many([read_call(task, values, args)])
    report = {"id": job.id, "task": task.name, "queue": task.options.queue, "created": job.created}
    if not json:
        verb = "Enqueued" if job.created else "Found the unfinished"
        output.say(f"{verb} job {job.id} ({task.name}) on the queue {task.options.queue}.")
    if wait:
        with contextlib.suppress(TimeoutError):
            report["result"] = job.result(timeout=2)
        if "result" not in report:
            typer.echo(output.plain(f"Waiting for job {job.id}. {app.jobs.explain(job)}"), err=True)
            report["result"] = job.result()
    if json:
        output.json(report)
    elif wait:
        output.say(output.compact(report["result"]))
