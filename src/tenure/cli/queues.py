"""`tenure pause` and `tenure resume`."""

from collections.abc import Callable
from typing import Annotated

import typer

from tenure.api.app import App
from tenure.cli import output
from tenure.cli.options import Json, any_app, takes
from tenure.model.text import queue_name


def _named_queues(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="QUEUE", help="With none, the cluster-wide switch.")
    ] = None,
    flagged: Annotated[list[str] | None, typer.Option("--queue", "-q", hidden=True)] = None,
) -> list[str]:
    return [queue_name(name) for text in [*(names or ()), *(flagged or ())] for name in text.split(",")]


@takes(queues=_named_queues, app=any_app)
def pause(app: App, queues: list[str], json: Json = False) -> None:
    """Stop starting jobs, on some queues or everywhere. Running jobs go on."""
    known = {queue.name for queue in app.queues.list()} if queues else set()
    _switch(app, app.queues.pause, queues, "Paused", json=json)
    for name in queues:
        if name not in known:
            typer.echo(f"The queue {name!r} has no jobs. Is it spelled as you meant?", err=True)


@takes(queues=_named_queues, app=any_app)
def resume(app: App, queues: list[str], json: Json = False) -> None:
    """Undo a pause. Each queue's switch is separate from the cluster's."""
    _switch(app, app.queues.resume, queues, "Resumed", json=json)


def _switch(
    app: App, flip: Callable[[str | None], None], queues: list[str], done: str, *, json: bool
) -> None:
    names: list[str | None] = [*queues] or [None]
    for name in names:
        flip(name)
    health = app.health()
    if json:
        output.json({"paused": health.paused, "paused_queues": health.paused_queues})
        return
    for name in names:
        output.say(f"{done} the whole cluster." if name is None else f"{done} the queue {name}.")
    if queues and health.paused:
        output.say("The whole cluster is still paused. To go on, run: tenure resume", colour="yellow")
    if others := [name for name in health.paused_queues if name not in queues]:
        output.say(f"Still paused by name: {', '.join(others)}.", colour="yellow")
