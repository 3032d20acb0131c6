"""A task is a declared function, and a call is a task with checked arguments."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, Self, TypeVar, Unpack, overload

import msgspec

from tenure.api import flow_control
from tenure.api.flow_control import FlowControl
from tenure.api.schedule_options import ScheduleOptions, read_schedule
from tenure.model import text
from tenure.api.handle import JobHandle, job_id
from tenure.api.options import CallOptions, Options, TaskOptions, updated
from tenure.api.templates import template_of
from tenure.errors import ConfigurationError
from tenure.model.job import Hook, Outcome, Template
from tenure.model.signature import Signature, annotations_of

if TYPE_CHECKING:
    from tenure.api.app import App

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
T = TypeVar("T")

_NO_META: Any = MappingProxyType({})


class Call(msgspec.Struct, Generic[R_co], eq=False):
    """A job that is not enqueued yet. `task.prepare(...)` makes one."""

    task: Task[..., Any]
    template: Template
    args: str
    meta: dict[str, Any] = _NO_META
    """Only the copy that `on_enqueue` functions get has one that can be changed."""

    @property
    def queue(self) -> str:
        return self.template.queue

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments by name, as JSON values."""
        return msgspec.json.decode(self.args, type=dict[str, Any])

    def __repr__(self) -> str:
        return f"<Call of {self.template.task}>"


class Declaration:
    """What a task shares with the copies that `using` makes of it."""

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        self.function = function
        self.options = options
        self.app: App | None = None
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
            type(function).__call__
        )
        self.scope: Mapping[str, Any] | None = None
        self.is_workflow = False
        self.parameters = list(inspect.signature(function).parameters)
        self.schedule: dict[str, Any] = {}
        """The options of the schedule that it declares, if any."""
        self._implied: dict[str, Any] = {}

    def annotate(self, parameter: str, annotation: Any) -> None:
        if parameter not in self._implied:
            self._implied[parameter] = annotation
            self.__dict__.pop("signature", None)

    @functools.cached_property
    def signature(self) -> Signature:
        try:
            hints = annotations_of(self.function, self.scope)
            # The fields of an annotated class are resolved here, and may name later classes too.
            return Signature(self.function, self.options.name, self._implied | hints)
        except NameError as error:
            raise ConfigurationError(
                f"The annotations of {self.options.name} cannot be resolved: {error}. "
                "Tenure reads them at run time, so import the name outside `if TYPE_CHECKING`."
            ) from error


class Task(Generic[P, R_co]):
    """Calling a task runs its function here and now. `enqueue` has a worker run it."""

    def __init__(self, declaration: Declaration, options: Options) -> None:
        self.declaration = declaration
        self.options = options
        self.name = options.name
        self._template = template_of(options, declaration.options)
        self._keys: FlowControl | None = None
        """Set if each call has keys of its own."""
        if flow_control.is_used(options):
            keys = FlowControl(
                options, self._template, declaration.parameters, workflow=declaration.is_workflow
            )
            self._keys, self._template = (keys, self._template) if keys.varies else (None, keys.template({}))

    @property
    def app(self) -> App:
        if self.declaration.app is None:
            raise ConfigurationError(
                f"The task {self.name} belongs to no app yet. "
                f"Add it with app.include({self.declaration.function.__module__!r})."
            )
        return self.declaration.app

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        result: R_co = self.declaration.function(*args, **kwargs)
        return result

    def using(self, **options: Unpack[CallOptions]) -> Self:
        """The same task, with other options for the calls that are made through it."""
        return type(self)(self.declaration, updated(self.options, options, CallOptions.__optional_keys__))

    @overload
    def prepare(self: Task[P, Coroutine[Any, Any, T]], /, *args: P.args, **kwargs: P.kwargs) -> Call[T]: ...
    @overload
    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[R_co]: ...
    def prepare(self, /, *args: Any, **kwargs: Any) -> Call[Any]:
        """Check the arguments and make a `Call`, for `app.enqueue_many`."""
        signature = self.declaration.signature
        encoded = signature.encode_call(args, kwargs)
        if self._keys is None:
            return Call(self, self._template, encoded)
        return Call(self, self._keys.template(signature.with_defaults(signature.bind(args, kwargs))), encoded)

    @overload
    def enqueue(
        self: Task[P, Coroutine[Any, Any, T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> JobHandle[T]: ...
    @overload
    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> JobHandle[R_co]: ...
    def enqueue(self, /, *args: Any, **kwargs: Any) -> JobHandle[Any]:
        """Store a job. Once this returns, or the caller's transaction commits, the job is durable."""
        return self.app.enqueue_many([self.prepare(*args, **kwargs)])[0]

    @overload
    async def aenqueue(
        self: Task[P, Coroutine[Any, Any, T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> JobHandle[T]: ...
    @overload
    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> JobHandle[R_co]: ...
    async def aenqueue(self, /, *args: Any, **kwargs: Any) -> JobHandle[Any]:
        return (await self.app.aenqueue_many([self.prepare(*args, **kwargs)]))[0]

    @overload
    def job(self: Task[P, Coroutine[Any, Any, T]], id: int | str) -> JobHandle[T]: ...
    @overload
    def job(self, id: int | str) -> JobHandle[R_co]: ...
    def job(self, id: int | str) -> JobHandle[Any]:
        """The handle of one of this task's jobs."""
        return JobHandle(self.app, self.declaration, job_id(id), False)

    def as_hook(self) -> Hook:
        parameters = list(inspect.signature(self.declaration.function).parameters.values())
        annotation = parameters[0].annotation if parameters else None
        fits = annotation in (Outcome, Any, inspect.Parameter.empty) or str(annotation).endswith("Outcome")
        if not fits or any(other.default is other.empty for other in parameters[1:]):
            raise ConfigurationError(f"To be a hook, {self.name} must take one argument, a tenure.Outcome.")
        if self._keys or self.options.unique:
            raise ConfigurationError(
                f"To be a hook, {self.name} cannot be unique, or have a key from its argument."
            )
        if annotation is inspect.Parameter.empty:
            self.declaration.annotate(parameters[0].name, Outcome)
        return Hook(self._template, parameters[0].name)

    def __repr__(self) -> str:
        return f"<Task {self.name}>"


class Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Task[P, R]: ...


@overload
def task(function: Callable[P, R], /, **options: Unpack[TaskOptions]) -> Task[P, R]: ...
@overload
def task(**options: Unpack[TaskOptions]) -> Decorator: ...
def task(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Declare a task in a module that does not import the app. `app.include` adds it to one."""
    return declare(function, options, lambda _: None)


def declare(
    function: Callable[..., Any] | None, given: Mapping[str, Any], register: Callable[[Task[..., Any]], None]
) -> Any:
    """The work of `@task` and `@app.task`, with or without parentheses."""
    text.refuse_unknown(given, TaskOptions.__optional_keys__)
    timing = {k: v for k, v in given.items() if k in ScheduleOptions.__optional_keys__ and v is not None}
    own = {k: v for k, v in given.items() if k not in ScheduleOptions.__optional_keys__}
    options = updated(Options(), own, TaskOptions.__optional_keys__)
    scope = sys._getframe(2).f_locals  # so that annotations may name classes that are local to a function

    def decorate(function: Callable[..., Any]) -> Task[..., Any]:
        if not callable(function) or isinstance(function, Task | type):
            raise ConfigurationError(f"A task must be a function, not {function!r:.60}. Options go by name.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigurationError(f"{function.__name__} is a generator, so calling it would run nothing.")
        named = options if options.name else updated(options, {"name": _default_name(function)}, ["name"])
        declaration = Declaration(function, named)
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
        raise ConfigurationError(f"{function!r:.60} has no name of its own, so give the task one with name=.")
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
