"""The options that several commands share, and finding the app that they name."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any

import typer

from tenure.api.app import URL_VARIABLE, App
from tenure.api.loading import load_app
from tenure.errors import ConfigurationError

Command = Callable[..., None]

Target = Annotated[
    str | None,
    typer.Option(
        "--app",
        "-A",
        envvar="TENURE_APP",
        metavar="MODULE:APP",
        help="The app, imported from the current directory.",
    ),
]
Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help=f"The database. By default the app's, or else {URL_VARIABLE}."),
]
Queues = Annotated[
    list[str] | None,
    typer.Option(
        "--queue", "--queues", "-q", metavar="NAME", help="Serve only these: repeat it, or write a,b."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def duration(help: str) -> Any:
    return typer.Option(metavar="DURATION", help=help, show_default=False)


def number(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="N", help=help)


def app_with_tasks(target: Target = None, url: Url = None) -> App:
    """For a command that needs the tasks' code."""
    if not target:
        raise ConfigurationError("Say where your tasks are, as in --app myapp:app, or set TENURE_APP.")
    if url is None:
        return load_app(target)
    wanted = _app_on(url).store.describe()
    os.environ[URL_VARIABLE] = url  # child processes import the app too
    app = load_app(target)
    if app.store.describe() != wanted:
        raise ConfigurationError(
            f"{target} names its own database, {app.store.describe()}, so --url cannot move it. "
            "Leave out --url, or write App() with no URL."
        )
    return app


def any_app(target: Target = None, url: Url = None) -> App:
    """For a command that needs only the database."""
    if url is not None:
        return _app_on(url)
    if target:
        return load_app(target)
    if not os.environ.get(URL_VARIABLE, "").strip():
        raise ConfigurationError(
            "Say which database, with --app myapp:app or --url sqlite:///jobs.db, "
            f"or set TENURE_APP or {URL_VARIABLE}."
        )
    return App()


def _app_on(url: str) -> App:
    if not url.strip():  # an unset shell variable must not select some other database
        raise ConfigurationError("--url is empty. Give a URL such as sqlite:///jobs.db, or leave it out.")
    return App(url)


def takes(**readers: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command each reader's options, and pass it what the reader makes of them."""

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.name not in readers]
        shared = {name: inspect.signature(reader).parameters for name, reader in readers.items()}

        @functools.wraps(command)
        def run(**given: Any) -> None:
            made = {name: readers[name](**{key: given.pop(key) for key in shared[name]}) for name in shared}
            command(**made, **given)

        parameters = [*own, *(p for group in shared.values() for p in group.values())]
        signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        run.__dict__["__signature__"] = signature
        return run

    return decorate
