"""From words on the command line to a task and its typed arguments."""

import inspect
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import typer

from tenure.api.app import App
from tenure.api.task import Call, Task
from tenure.errors import ConfigurationError, InvalidValue
from tenure.model.codec import Codec, encode_json
from tenure.model.signature import annotations_of
from tenure.model.text import refuse_unknown

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="Its name, or the end of its name.")]
Values = Annotated[
    list[str] | None,
    typer.Argument(metavar="ARGUMENT", help="VALUE or NAME=VALUE, read as its annotated type."),
]
Args = Annotated[
    str | None, typer.Option(metavar="JSON", help="The arguments as one JSON object or array instead.")
]
Queue = Annotated[str | None, typer.Option("--queue", "-q", metavar="NAME", help="Another queue.")]

Given = str | msgspec.Raw
"""A word from the shell, or a piece of JSON."""

_PYTHON_WORDS = {"true": "true", "false": "false", "none": "null"}


def find_task(app: App, name: str) -> Task[..., Any]:
    name = name.strip().replace(":", ".")
    found = [name] if name in app.tasks else [full for full in app.tasks if full.endswith(f".{name}")]
    if not app.tasks:
        raise ConfigurationError("This app has no tasks. Import the modules that declare them.")
    if not found:
        refuse_unknown([name], {*app.tasks} if "." in name else {n.split(".")[-1] for n in app.tasks}, "task")
    if len(found) > 1:
        raise ConfigurationError(f"{name!r} could be {' or '.join(sorted(found))}. Give the whole name.")
    return app.tasks[found[0]]


def read_call(task: Task[..., Any], values: list[str] | None, args: str | None) -> Call[Any]:
    if values and args is not None:
        raise ConfigurationError("Give the arguments one by one or with --args, not both.")
    return _prepare(task, *(_from_words(values or []) if args is None else _from_json(args)))


def _from_words(words: Sequence[str]) -> tuple[list[Given], dict[str, Given]]:
    positional: list[Given] = []
    named: dict[str, Given] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or not name.isidentifier():
            positional.append(word)
        elif name in named:
            raise ConfigurationError(f"The argument {name!r} is given twice.")
        else:
            named[name] = value
    return positional, named


def _from_json(text: str) -> tuple[list[Given], dict[str, Given]]:
    try:
        given = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw]).decode(text)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InvalidValue(f"""--args must be JSON such as '{{"user_id": 42}}': {error}.""") from None
    return ([*given], {}) if isinstance(given, list) else ([], {**given})


def _prepare(task: Task[..., Any], positional: list[Given], named: dict[str, Given]) -> Call[Any]:
    declaration = task.declaration
    bound = declaration.signature.bind(tuple(positional), named)
    hints = annotations_of(declaration.function, declaration.scope)

    def read(name: str, given: Any) -> Any:
        if isinstance(given, tuple):  # *args
            return tuple(read(name, one) for one in given)
        if isinstance(given, dict):  # **kwargs
            return {key: read(name, one) for key, one in given.items()}
        return read_value(given, hints.get(name, Any), f"Argument {name!r} of {task.name}")

    arguments = inspect.signature(declaration.function).bind_partial()
    arguments.arguments.update({name: read(name, given) for name, given in bound.items()})
    return task.prepare(*arguments.args, **arguments.kwargs)


def read_value(given: Given, annotation: Any, what: str) -> Any:
    """A word is JSON if that fits the annotation, and otherwise text."""
    codec = Codec(annotation, what)
    try:
        if not isinstance(given, str):
            return codec.decode(given)
        if annotation is str:
            return given
        try:
            return codec.decode(_PYTHON_WORDS.get(given.lower(), given))
        except InvalidValue as as_json:
            try:
                return codec.decode(encode_json(given))
            except (InvalidValue, UnicodeError):
                if given.lstrip().startswith(("[", "{")):
                    raise as_json from None
                raise
    except (RecursionError, UnicodeError):
        raise InvalidValue(f"{what} is nested too deeply, or is not valid UTF-8.") from None
