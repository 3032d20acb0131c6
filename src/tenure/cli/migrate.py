"""`tenure migrate`."""

from typing import Annotated

import typer

from tenure.api.app import App
from tenure.cli import output
from tenure.cli.options import Json, any_app, takes


@takes(app=any_app)
def migrate(
    app: App,
    sql: Annotated[
        bool, typer.Option("--sql", help="Print the script for an empty database, and do not connect.")
    ] = False,
    json: Json = False,
) -> None:
    """Create or upgrade Tenure's tables."""
    if sql and json:
        output.json({"sql": app.store.migration_script()})
    elif sql:
        typer.echo(app.store.migration_script())
    elif json:
        output.json({"applied": app.migrate()})
    elif applied := app.migrate():
        output.say(f"Migrated {app.store.describe()} to schema version {applied[-1]}.")
    else:
        output.say(f"{app.store.describe()} is up to date.")
