"""`manage.py tenure ...` is the `tenure` command, on the project's app."""

import argparse
import contextlib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from tenure import cli
from tenure.contrib.django import app


class Command(BaseCommand):  # type: ignore[misc]
    help = "Run a worker, or look after jobs. See: manage.py tenure --help"
    requires_system_checks = ()

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("args", nargs=argparse.REMAINDER)

    def run_from_argv(self, argv: Sequence[str]) -> None:
        applied = argparse.ArgumentParser(add_help=False, allow_abbrev=False)  # by Django, before this runs
        applied.add_argument("--settings")
        applied.add_argument("--pythonpath")
        arguments = applied.parse_known_args(argv[2:])[1]
        if "--reload" in arguments:  # its workers do not start from manage.py
            os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
        with _as_tenure(arguments):
            cli.main()

    def handle(self, *arguments: str, **options: Any) -> None:
        """For `call_command`, whose caller expects an exception and not an exit."""
        from tenure.cli import commands

        written = io.BytesIO()
        text = io.TextIOWrapper(written, "utf-8", write_through=True)  # JSON is printed as bytes
        try:
            with _as_tenure(arguments), contextlib.redirect_stdout(text):
                commands.run()
        except SystemExit as end:
            if end.code:
                raise CommandError(f"tenure exited with status {end.code}.", returncode=end.code) from None
        finally:
            self.stdout.write(written.getvalue().decode(), ending="")


@contextlib.contextmanager
def _as_tenure(arguments: Sequence[str]) -> Iterator[None]:
    argv, target = sys.argv, os.environ.get("TENURE_APP")
    sys.argv, os.environ["TENURE_APP"] = ["tenure", *arguments], app.location
    try:
        yield
    finally:
        sys.argv = argv
        del os.environ["TENURE_APP"]
        if target is not None:
            os.environ["TENURE_APP"] = target
