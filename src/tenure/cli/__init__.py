"""The `tenure` command."""

import typer

from tenure.cli import worker
from tenure.errors import TenureError

cli = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
cli.callback()(lambda: None)
cli.command()(worker.worker)


def main() -> None:
    try:
        cli(prog_name="tenure")
    except TenureError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None
