"""`tenure effects`."""

from typing import Annotated

import typer

from tenure.api.app import App
from tenure.cli import output
from tenure.cli.options import Json, any_app, takes

cli = typer.Typer(no_args_is_help=True, help="Manage the keys of current().once.")


@cli.command()
@takes(app=any_app)
def forget(
    app: App,
    key: Annotated[str, typer.Argument(metavar="KEY", help="As it was given to once().")],
    json: Json = False,
) -> None:
    """Let the next once() with this key run its function again."""
    known = app.effects.forget(key)
    if json:
        output.json({"forgotten": known})
    elif known:
        output.say(f"Forgot the effect {key!r}.")
    if not known:
        output.complain(f"There is no effect {key!r}. Case and spaces count in a key.")
        raise typer.Exit(1)
