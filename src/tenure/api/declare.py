"""The decorators that make a function a task or a workflow."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import (
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    TypeVar,
    Unpack,
    overload,
)

from tenure.api.options import Options, TaskOptions, updated
from tenure.api.schedule_options import ScheduleOptions, read_schedule
from tenure.api.task import Declaration, Task
from tenure.errors import ConfigurationError
from tenure.model import text
from tenure.model.job import Template

P = ParamSpec("P")
R = TypeVar("R")


class Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Task[P, R]: ...


@overload
def task(function: Callable[P, R], /, **options: Unpack[TaskOptions]) -> Task[P, R]: ...
@overload
def task(**options: Unpack[TaskOptions]) -> Decorator: ...
def task(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Declare a task in a module that does not import the app. `app.include` adds it to one."""
    return declare(function, options, lambda _: None)


class WorkflowDecorator(Protocol):
    def __call__(self, function: Callable[Concatenate[Any, P], R], /) -> Task[P, R]: ...


@overload
def workflow(function: Callable[Concatenate[Any, P], R], /, **options: Unpack[TaskOptions]) -> Task[P, R]: ...
@overload
def workflow(**options: Unpack[TaskOptions]) -> WorkflowDecorator: ...
def workflow(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """As `task`, for a workflow."""
    return declare(function, options, lambda _: None, workflow=True)


def declare(
    function: Callable[..., Any] | None,
    given: Mapping[str, Any],
    register: Callable[[Task[..., Any]], None],
    *,
    workflow: bool = False,
) -> Any:
    """The work of `@task` and `@app.task`, with or without parentheses."""
    text.refuse_unknown(given, TaskOptions.__optional_keys__)
    timing = {k: v for k, v in given.items() if k in ScheduleOptions.__optional_keys__ and v is not None}
    own = {k: v for k, v in given.items() if k not in ScheduleOptions.__optional_keys__}
    options = updated(Options(), own, TaskOptions.__optional_keys__)
    scope = sys._getframe(2).f_locals  # so that annotations may name classes that are local to a function

    def decorate(function: Callable[..., Any]) -> Task[..., Any]:
        if not callable(function) or isinstance(function, Task | type):
            raise ConfigurationError(
                f"A task must be a function, not {text.shown(function)}. Options go by name."
            )
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigurationError(f"{function.__name__} is a generator, so calling it would run nothing.")
        named = options if options.name else updated(options, {"name": _default_name(function)}, ["name"])
        if workflow and not _takes_a_flow(function):
            raise ConfigurationError(
                f"The first parameter of the workflow {named.name} must be its flow: Flow."
            )
        declaration = Declaration(function, named, workflow=workflow)
        declaration.scope = scope
        try:
            _ = declaration.signature
        except ConfigurationError as error:
            if not isinstance(error.__cause__, NameError):  # the name may be defined further down
                raise
        declared: Task[..., Any] = Task(declaration, named)
        if timing:
            read_schedule((Template(named.queue, named.name), "{}"), timing)
            _require_no_arguments(declaration)
            declaration.schedule = timing
        functools.update_wrapper(declared, function, updated=())
        register(declared)
        return declared

    return decorate if function is None else decorate(function)


def _takes_a_flow(function: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()), None)
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    return first.annotation in (first.empty, Any) or "Flow" in str(first.annotation)


def _require_no_arguments(declaration: Declaration) -> None:
    try:
        inspect.signature(declaration.function).bind(*[None] * declaration.is_workflow)
    except TypeError:
        raise ConfigurationError(
            f"{declaration.options.name} declares a schedule, so it must work with no arguments. "
            "To pass some, use app.schedules.put(name, task.prepare(...), ...)."
        ) from None


def _default_name(function: Callable[..., Any]) -> str:
    if not getattr(function, "__name__", "").isidentifier():
        raise ConfigurationError(
            f"{text.shown(function)} has no name of its own, so give the task one with name=."
        )
    return f"{module_name(function.__module__)}.{function.__qualname__.replace('<locals>.', '')}"


def module_name(name: str) -> str:
    """The name that a module has when it is imported, even if it is being run as a script."""
    module = sys.modules.get(name)
    if name not in ("__main__", "__mp_main__") or module is None:
        return name
    if module.__spec__:
        return module.__spec__.name
    file = getattr(module, "__file__", None)
    return importable_as(Path(file))[1] if file else "__main__"


def importable_as(file: Path) -> tuple[Path, str]:
    """The folder to import a file from, and its name there."""
    folder, parts = file.absolute().parent, [file.stem]
    while (folder / "__init__.py").exists():
        folder, parts = folder.parent, [folder.name, *parts]
    return folder, ".".join(parts).removesuffix(".__init__")
