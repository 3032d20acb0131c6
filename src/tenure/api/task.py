"""A task is a declared function, and a call is a task with checked arguments."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Coroutine, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, Unpack, overload

import msgspec

from tenure.api import flow_control
from tenure.api.flow_control import FlowControl
from tenure.api.handle import JobHandle, job_id
from tenure.api.options import CallOptions, Options, updated
from tenure.api.templates import template_of
from tenure.errors import ConfigurationError, InvalidValue
from tenure.model.job import Hook, Outcome, Template
from tenure.model.signature import Signature, annotations_of

if TYPE_CHECKING:
    from tenure.api.app import App

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
T = TypeVar("T")

_NO_META: Any = MappingProxyType({})


class Call(msgspec.Struct, Generic[R_co], eq=False, gc=False):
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

    def __init__(self, function: Callable[..., Any], options: Options, *, workflow: bool) -> None:
        self.function = function
        self.options = options
        self.app: App | None = None
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
            type(function).__call__
        )
        self.scope: Mapping[str, Any] | None = None
        self.is_workflow = workflow
        self.parameters = list(inspect.signature(function).parameters)[workflow:]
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
            return Signature(self.function, self.options.name, self._implied | hints, self.is_workflow)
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
        self._template = template_of(options, declaration.options, workflow=declaration.is_workflow)
        self._keys: FlowControl | None = None
        """Set if each call has keys of its own."""
        self.has_flow_control = flow_control.is_used(options)
        if self.has_flow_control:
            keys = FlowControl(options, self._template, declaration.parameters)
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
        if self.declaration.is_workflow:
            raise ConfigurationError(
                f"{self.name} is a workflow, so it runs only as a job. Use enqueue or flow.call."
            )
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

    def prepare_json(self, arguments: str | bytes) -> Call[Any]:
        """`prepare`, from a JSON object of the arguments by name, as a form or a request would bring."""
        try:
            args, kwargs = self.declaration.signature.decode(arguments)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise InvalidValue(f"The arguments of {self.name} must be a JSON object: {error}.") from None
        return self.prepare(*args, **kwargs)

    def as_hook(self) -> Hook:
        parameters = list(inspect.signature(self.declaration.function).parameters.values())
        del parameters[: self.declaration.is_workflow]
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
