"""A task that this program knows only by name."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, Unpack

from tenure.api.handle import JobHandle, job_id
from tenure.api.options import CallOptions, Options, updated
from tenure.api.task import Call, Declaration, Task
from tenure.errors import InvalidValue
from tenure.model.codec import as_json_data

if TYPE_CHECKING:
    from tenure.api.app import App


class RemoteTask:
    """Its arguments go by name, and the worker checks them against the real task's annotations."""

    def __init__(self, app: App, options: Options, *, workflow: bool) -> None:
        self.name = options.name
        self._app = app
        self._options = options
        self._workflow = workflow
        self._tasks: dict[tuple[str, ...], Task[..., Any]] = {}

    def using(self, **options: Unpack[CallOptions]) -> RemoteTask:
        changed = updated(self._options, options, CallOptions.__optional_keys__)
        return RemoteTask(self._app, changed, workflow=self._workflow)

    def prepare(self, /, *args: object, **arguments: object) -> Call[Any]:
        if args:
            raise InvalidValue(f"Without the code of {self.name}, its arguments must be given by name.")
        data = {
            key: as_json_data(value, f"Argument {key!r} of {self.name}") for key, value in arguments.items()
        }
        names = tuple(data)
        if names not in self._tasks:
            self._tasks[names] = self._stand_in(names)
        return self._tasks[names].prepare(**data)

    def enqueue(self, /, *args: object, **arguments: object) -> JobHandle[Any]:
        return self._app.enqueue_many([self.prepare(*args, **arguments)])[0]

    async def aenqueue(self, /, *args: object, **arguments: object) -> JobHandle[Any]:
        return (await self._app.aenqueue_many([self.prepare(*args, **arguments)]))[0]

    def job(self, id: int | str) -> JobHandle[Any]:
        return JobHandle(self._app, None, job_id(id), False)

    def _stand_in(self, names: tuple[str, ...]) -> Task[..., Any]:
        def function() -> Any: ...

        kind = inspect.Parameter
        try:
            parameters = [kind("_flow", kind.POSITIONAL_ONLY)] * self._workflow
            parameters += [kind(name, kind.KEYWORD_ONLY) for name in names]
        except ValueError as error:
            raise InvalidValue(f"An argument of {self.name} has a bad name: {error}.") from None
        function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        declaration = Declaration(function, Options(name=self.name), workflow=self._workflow)
        declaration.app = self._app
        return Task(declaration, self._options)
