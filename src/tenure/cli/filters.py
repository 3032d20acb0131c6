"""The options that choose jobs, shared by `tenure jobs list` and every action."""

from typing import Annotated, Any

import typer

from tenure.cli.calls import read_value
from tenure.cli.options import duration
from tenure.errors import ConfigurationError

Chosen = dict[str, Any]
"""Keywords for the methods of `app.jobs`."""


def _several(flag: str, metavar: str, help: str, *aliases: str) -> Any:
    return typer.Option(flag, *aliases, metavar=metavar, help=help)


def chosen_jobs(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Only these jobs.")] = None,
    state: Annotated[
        list[str] | None,
        _several("--state", "STATE", "In any of these states, such as failed,cancelled.", "-s"),
    ] = None,
    queue: Annotated[list[str] | None, _several("--queue", "NAME", "On any of these queues.", "-q")] = None,
    task: Annotated[
        list[str] | None, _several("--task", "NAME", "Of any of these tasks, by whole name.", "-t")
    ] = None,
    tag: Annotated[list[str] | None, _several("--tag", "TAG", "With all of these tags.")] = None,
    arg: Annotated[
        list[str] | None, _several("--arg", "NAME=VALUE", "With this argument. The value is JSON, or text.")
    ] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="With this in its arguments.")] = None,
    parent: Annotated[str | None, typer.Option(metavar="ID", help="Children of this workflow.")] = None,
    past_due: Annotated[bool, typer.Option("--past-due", help="Due for 5 minutes, and not started.")] = False,
    reason: Annotated[
        str | None, typer.Option("--reason", metavar="REASON", help="Ended for this, such as dead_letter.")
    ] = None,
    waiting_for: Annotated[
        str | None,
        typer.Option("--waiting-for", metavar="SIGNAL", help="Workflows that wait for this signal."),
    ] = None,
    older_than: Annotated[str | None, duration("Enqueued longer ago than this, such as 7d.")] = None,
    newer_than: Annotated[str | None, duration("Enqueued within this long.")] = None,
) -> Chosen:
    given = {
        "ids": _split(ids),
        "state": _split(state),
        "queue": _split(queue),
        "task": task or None,
        "tag": tag or None,
        "arguments": dict(map(_argument, arg)) if arg else None,
        "search": search,
        "parent": parent,
        "past_due": past_due or None,
        "reason": reason,
        "waiting_for": waiting_for,
        "older_than": older_than,
        "newer_than": newer_than,
    }
    return {name: value for name, value in given.items() if value is not None}


def explain_no_match(chosen: Chosen) -> None:
    """The end of a name is enough for `enqueue`, but a filter that guessed could delete the wrong jobs."""
    if any("." not in name for name in chosen.get("task", ())):
        typer.echo("--task takes a whole name, which is usually module.function.", err=True)


def _split(texts: list[str] | None) -> list[str] | None:
    """An empty word stays, to be refused. Dropping it would widen the filter."""
    return [word for text in texts for word in text.strip(", ").split(",")] if texts else None


def _argument(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ConfigurationError(f"--arg {text!r} must be a name and a value, as in --arg user_id=42.")
    return name.strip(), read_value(value, Any, f"--arg {name}")
