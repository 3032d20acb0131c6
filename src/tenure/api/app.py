"""The app: a database, and the tasks that use it."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from types import ModuleType
from typing import Any, Concatenate, ParamSpec, TypeVar, Unpack, overload
from urllib.parse import quote

from tenure.api import census, health
from tenure.api.activity import Activity
from tenure.api.context import Context
from tenure.api.declare import Decorator, WorkflowDecorator, declare
from tenure.api.effects import Effects
from tenure.api.enqueue import Enqueue
from tenure.api.handle import JobHandle
from tenure.api.jobs import Jobs
from tenure.api.options import Options, TaskOptions, flag, updated
from tenure.api.overview import Overview, overview
from tenure.api.queues import Queues
from tenure.api.remote import RemoteTask
from tenure.api.schedules import Schedules
from tenure.api.task import Call, Declaration, Task
from tenure.api.ticks import TickOptions, TickReport
from tenure.api.workers import Workers
from tenure.errors import ConfigurationError
from tenure.model.codec import Codec
from tenure.model.job import State
from tenure.model.text import refuse_unknown, shown, storable, whole_number
from tenure.model.times import Duration, seconds
from tenure.rules import audit, expiry, retention
from tenure.rules.backlog import Backlog, expiring_jobs
from tenure.store import urls
from tenure.store.protocol import Store
from tenure.threads import in_thread, to_async

P = ParamSpec("P")
R = TypeVar("R")
Middleware = TypeVar("Middleware", bound=Callable[[Context], Iterator[None]])
StepMiddleware = TypeVar("StepMiddleware", bound=Callable[[Context, str], Iterator[None]])
EnqueueHook = TypeVar("EnqueueHook", bound=Callable[[Call[Any]], object])

URL_VARIABLE = "TENURE_DATABASE_URL"
RETENTION: dict[str, Duration | None] = {"succeeded": "3d", "cancelled": "7d", "failed": "30d"}

_ANY_RESULT = Codec(Any, "The result")
_outside_transaction = ContextVar("tenure_outside_transaction", default=False)


class App:
    """Making an app opens no connection. With no `url`, it reads TENURE_DATABASE_URL at first use.

    `retention` says how long final jobs are kept, by state, with None for ever. `lifespan` is entered
    once in each process that runs handlers. `connection` returns the transaction that enqueues should
    join, or None. `include` names modules whose tasks were declared with `tenure.task`.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        store: Store | None = None,
        migrate: bool = True,
        retention: Mapping[str, Duration | None] | None = None,
        lifespan: Callable[..., Any] | None = None,
        connection: Callable[[], object] | None = None,
        include: Iterable[str | ModuleType] = (),
    ) -> None:
        for name, function in ("lifespan", lifespan), ("connection", connection):
            if function is not None and not callable(function):
                raise ConfigurationError(f"App({name}=...) must be a function, not {shown(function)}.")
        if inspect.iscoroutinefunction(connection):
            raise ConfigurationError("App(connection=...) must be a plain `def` that returns the connection.")
        if store is not None:
            _check_store(store, url)
        if not isinstance(retention, Mapping | None):
            raise ConfigurationError(
                f"retention={shown(retention)} must map states to ages, as in {{'failed': '90d'}}."
            )
        refuse_unknown(retention or {}, RETENTION, "retention for")
        ages = {**RETENTION, **(retention or {})}
        self.retention = {State(state): seconds(age, state) for state, age in ages.items() if age is not None}
        self.lifespan = lifespan
        self._ambient = connection
        self.tasks: dict[str, Task[..., Any]] = {}
        self.middlewares: list[Callable[[Context], contextlib.AbstractContextManager[None]]] = []
        self.step_middlewares: list[Callable[[Context, str], contextlib.AbstractContextManager[None]]] = []
        self.around_thread: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
        """Entered on the thread to which an async handler gives a sync step or effect."""
        self.enqueue_hooks: list[Callable[[Call[Any]], object]] = []
        self.jobs = Jobs(self)
        self.activity = Activity(self)
        self.effects = Effects(self)
        self.queues = Queues(self)
        self.schedules = Schedules(self)
        self.workers = Workers(self)
        self._url = _anchored(url) if url else None
        self._migrate = flag(migrate, "migrate")
        self._given_store = self._store = store
        self._opening = threading.Lock()
        self.include(*([include] if isinstance(include, str | ModuleType | Task) else include))

    @overload
    def task(self, function: Callable[P, R], /, **options: Unpack[TaskOptions]) -> Task[P, R]: ...
    @overload
    def task(self, /, **options: Unpack[TaskOptions]) -> Decorator: ...
    def task(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """Declare a task."""
        return declare(function, options, self._register)

    @overload
    def workflow(
        self, function: Callable[Concatenate[Any, P], R], /, **options: Unpack[TaskOptions]
    ) -> Task[P, R]: ...
    @overload
    def workflow(self, /, **options: Unpack[TaskOptions]) -> WorkflowDecorator: ...
    def workflow(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """Declare a workflow: a task that takes a `Flow` first, and is replayed from its records."""
        return declare(function, options, self._register, workflow=True)

    def include(self, *sources: str | ModuleType | Task[..., Any]) -> None:
        """Add tasks that were declared with `tenure.task`: one by one, or all those of a module."""
        for source in sources:
            module = importlib.import_module(source) if isinstance(source, str) else source
            if not isinstance(module, ModuleType | Task | type):
                raise ConfigurationError(
                    f"include takes modules, their names, or tasks, not {shown(source)}."
                )
            for found in [module] if isinstance(module, Task) else list(vars(module).values()):
                if issubclass(type(found), Task):  # `isinstance` would evaluate a lazy object
                    self._register(found)

    def remote(self, name: str, *, workflow: bool = False) -> RemoteTask:
        """A task by its name, for a program that does not have its code.

        Only the task's retries, backoff and timeout come from its declaration. Its queue, keys and
        other options are fixed at enqueue, so give them again with `using`.
        """
        return RemoteTask(self, updated(Options(), {"name": name}, ["name"]), workflow=workflow)

    def _register(self, task: Task[..., Any]) -> None:
        declaration, known = task.declaration, self.tasks.get(task.name)
        if known and known.declaration is declaration:
            return
        if known and not _same_source(known.declaration.function, declaration.function):
            raise ConfigurationError(f"Two tasks are named {task.name!r}. Give one another with name=.")
        declaration.app = self
        self.tasks[task.name] = (
            task if task.options is declaration.options else Task(declaration, declaration.options)
        )
        for hook in task.options.on_success, task.options.on_failure, task.options.on_cancel:
            if hook and hook.declaration.app is None:
                self._register(hook)

    def middleware(self, function: Middleware) -> Middleware:
        """Wrap every attempt, sync or async, in a generator that takes `current()` and yields once."""
        self.middlewares.append(_wrapper(function, "job", "attempt"))
        return function

    def step_middleware(self, function: StepMiddleware) -> StepMiddleware:
        """As `middleware`, around each run of a step's function. It also takes the step's name."""
        self.step_middlewares.append(_wrapper(function, "job, name", "step"))
        return function

    def on_enqueue(self, function: EnqueueHook) -> EnqueueHook:
        """Show each `Call` to a function before it is stored. That may add to `call.meta`."""
        if inspect.iscoroutinefunction(function):
            raise ConfigurationError("An on_enqueue function must be a plain `def`.")
        self.enqueue_hooks.append(function)
        return function

    def enqueue_many(self, calls: Iterable[Call[R]], *, connection: object = None) -> list[JobHandle[R]]:
        """Store all of the calls or none, and return their handles in order."""
        return Enqueue(self, calls, connection).send()

    async def aenqueue_many(
        self, calls: Iterable[Call[R]], *, connection: object = None
    ) -> list[JobHandle[R]]:
        return await Enqueue(self, calls, connection).asend()

    def ambient_connection(self) -> object:
        """The transaction that a call with no `connection=` joins, or None."""
        return self._ambient() if self._ambient and not _outside_transaction.get() else None

    @contextlib.contextmanager
    def outside_transaction(self) -> Iterator[None]:
        """Within this, `App(connection=...)` is not asked, so an enqueue commits at once."""
        token = _outside_transaction.set(True)
        try:
            yield
        finally:
            _outside_transaction.reset(token)

    @property
    def store(self) -> Store:
        if self._store is None:
            with self._opening:
                self._store = self._store or self.open_store()
        return self._store

    def open_store(self, timeout: float = 60.0) -> Store:
        """A store with connections of its own, such as a worker needs for its heartbeat."""
        if self._given_store is not None:
            return self._given_store
        if not self._url and (found := os.environ.get(URL_VARIABLE, "").strip()):
            self._url = _anchored(found)
        if not self._url:
            raise ConfigurationError(
                "This app has no database. Pass a URL, as in App('sqlite:///jobs.db'), "
                f"or set {URL_VARIABLE}."
            )
        return urls.open_store(self._url, migrate=self._migrate, timeout=timeout)

    @contextlib.contextmanager
    def using_store(self, store: Store, *, ambient: bool = False) -> Iterator[None]:
        """Keep jobs elsewhere for a while, as a test does. `ambient` keeps the app's `connection=` in use."""
        before = self._given_store, self._store, self._ambient
        self._given_store = self._store = store
        self._ambient = self._ambient if ambient else None
        try:
            yield
        finally:
            self._given_store, self._store, self._ambient = before

    def result_codec(self, name: str, expected: Declaration | None = None) -> Codec:
        if expected and expected.options.name == name:
            return expected.signature.result
        return self.tasks[name].declaration.signature.result if name in self.tasks else _ANY_RESULT

    def migrate(self) -> list[int]:
        """Create or upgrade the schema, and return the versions that were applied."""
        return self.store.migrate()

    def tick(self, **options: Unpack[TickOptions]) -> TickReport:
        """Fire due schedules, sweep, purge, and run jobs here until nothing is due or the budget is spent."""
        from tenure.worker.tick import tick

        return tick(self, options)

    async def atick(self, **options: Unpack[TickOptions]) -> TickReport:
        """As `tick`, and async handlers run on the caller's event loop."""
        import asyncio

        from tenure.worker.tick import tick

        return await in_thread(tick, self, options, asyncio.get_running_loop())

    def sweep(self, max_recoveries: int = 3) -> int:
        """Recover every job whose lease has run out, and return their number."""
        rule = partial(expiry.sweep, max_recoveries=whole_number(max_recoveries, "max_recoveries", 0))
        return len(Backlog(self.store, expiring_jobs(self.store, [State.RUNNING]), rule).clear())

    def purge(self) -> int:
        """Delete every job that is past its retention, and return their number."""
        return sum(iter(partial(retention.purge_batch, self.store, self.retention), 0))

    def health(self) -> health.Health:
        return health.check(self.store, census.queued(self.store))

    def overview(self, *, exact: bool = False) -> Overview:
        """Counts, queues and health in one. Unless `exact`, counting stops at 10,000 jobs a state."""
        return overview(self, exact=exact)

    @contextlib.contextmanager
    def acting_as(self, name: str) -> Iterator[None]:
        """Within this, what is done to jobs is noted in their `audit` under this name."""
        token = audit.actor.set(storable(str(name), 200))
        try:
            yield
        finally:
            audit.actor.reset(token)

    def close(self) -> None:
        """Close idle connections. The app stays usable."""
        if self._store:
            self._store.close()

    amigrate = to_async(migrate)
    asweep = to_async(sweep)
    apurge = to_async(purge)
    aoverview = to_async(overview)
    ahealth = to_async(health)


def _wrapper(
    function: Callable[P, Iterator[None]], parameters: str, what: str
) -> Callable[P, contextlib.AbstractContextManager[None]]:
    is_generator: bool = inspect.isgeneratorfunction(function)
    if not is_generator:
        raise ConfigurationError(
            f"Middleware must be a plain generator, `def around({parameters})`. "
            f"The {what} runs at its `yield`."
        )
    return contextlib.contextmanager(function)


def _check_store(store: object, url: str | None) -> None:
    if url:
        raise ConfigurationError("Give App a URL or a store, not both.")
    members = [name for name in (*vars(Store), *Store.__annotations__) if not name.startswith("_")]
    found = {name: getattr(store, name, None) for name in members}
    # A subclass of the protocol inherits its empty methods.
    if missing := [
        k for k, v in found.items() if v is None or getattr(v, "__func__", v) is vars(Store).get(k)
    ]:
        raise ConfigurationError(
            f"{type(store).__name__} is not a Store: it lacks {', '.join(missing)}. Tenure needs every one, "
            "with compare-and-set in `exchange` and `commit`, and has no read-then-write fallback."
        )


def _anchored(url: str) -> str:
    """Check a URL, and make a file's path absolute, so that a later `chdir` cannot split the jobs in two."""
    backend, plain = urls.parse(url)
    if backend != "sqlite":
        return url
    from tenure.store.sqlite.database import path_of

    return f"sqlite:///{quote(os.fsencode(path_of(plain)))}"


def _same_source(*functions: Callable[..., Any]) -> bool:
    """The same source may be run twice, as a script and as an import, or in a reloaded module."""
    first, second = map(inspect.unwrap, functions)
    if not (inspect.isfunction(first) and inspect.isfunction(second)):
        return bool(first == second)
    if first.__code__ is second.__code__:  # made by a loop or a factory, so each may do something else
        return all(
            getattr(first, k) == getattr(second, k) for k in ("__closure__", "__defaults__", "__kwdefaults__")
        )
    return (
        len({(os.path.realpath(f.__code__.co_filename), f.__code__.co_firstlineno) for f in (first, second)})
        == 1
    )
