"""What the forms offer, and reading what people type into them."""

import inspect
import json
import re
from typing import Any, NamedTuple

import msgspec

from tenure.api.app import App
from tenure.api.task import Task
from tenure.errors import ConfigurationError, InvalidValue
from tenure.model import text
from tenure.model.text import shown

_BLANKS = {"int": 0, "float": 0, "str": "", "bool": False, "list": [], "set": [], "tuple": [], "dict": {}}


class TaskChoice(NamedTuple):
    name: str
    signature: str = ""
    example: str = "{}"
    """Its required arguments, as JSON to fill in."""


def task_choices(app: App) -> list[TaskChoice]:
    return [_choice(app.tasks[name]) for name in sorted(app.tasks)]


def find_task(app: App, name: str) -> Task[..., Any]:
    text.refuse_unknown([name], app.tasks, "task")
    return app.tasks[name]


def read_json(typed: str, what: str) -> Any:
    try:
        return msgspec.json.decode(typed)
    except (ValueError, RecursionError) as error:
        raise InvalidValue(f'{what} must be JSON, with text in "double quotes": {error}.') from None


def read_when(typed: str) -> dict[str, Any]:
    """A delay or a time, as the keyword that takes it."""
    typed = typed.strip()
    if re.match(r"\d{4}-", typed):
        return {"run_at": re.sub(r"\s*UTC$", "Z", typed, flags=re.IGNORECASE)}
    return {"delay": 0 if typed.lower() == "now" else typed.lower().removeprefix("in ")}


def read_whole(typed: str, what: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,18}", typed.strip()):
        raise ConfigurationError(f"{what}={shown(typed)} must be a whole number.")
    return int(typed)


def _choice(task: Task[..., Any]) -> TaskChoice:
    declaration = task.declaration
    parameters = inspect.signature(declaration.function).parameters
    shown, example = [], {}
    for one in (parameters[name] for name in declaration.parameters):
        kind = one.annotation if isinstance(one.annotation, str) else inspect.formatannotation(one.annotation)
        required = one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        # A default may be a secret, so it is left out.
        shown.append(one.name + f": {kind}" * (one.annotation is not one.empty) + " = …" * (not required))
        if required:
            example[one.name] = _BLANKS.get(kind.partition("[")[0].lower())
    return TaskChoice(task.name, f"{task.name}({', '.join(shown)})", json.dumps(example, indent=2))
