"""A backend for `django.tasks`, which Django has from 6.0. Each of its tasks is a task of the app as well."""

import contextlib
import dataclasses
import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

from django.conf import settings
from django.tasks import Task, TaskContext, TaskResult
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, InvalidTaskBackend, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued, task_finished, task_started
from django.utils import timezone
from django.utils.json import normalize_json
from django.utils.module_loading import import_string

from tenure.api.context import Permanent, Snooze, current
from tenure.api.handle import job_id
from tenure.api.options import Options, updated
from tenure.api.snapshot import JobSnapshot
from tenure.contrib.django import app, results
from tenure.errors import ConfigurationError, JobNotFound

META = "django.tasks"
"""Under this, a job's meta holds what a `TaskResult` needs and a job has no place for."""
OPTIONS = ("retries", "backoff", "timeout", "deadline", "unique", "concurrency_limit", "rate_limit")

_declared: dict[str, Task] = {}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TenureTask(Task):  # type: ignore[misc]
    """From Django 6.1, `@task` passes these on. None leaves one to the backend's OPTIONS."""

    retries: int | None = None
    backoff: Any = None
    timeout: Any = None
    deadline: Any = None
    unique: bool | None = None
    concurrency_limit: int | None = None
    rate_limit: str | None = None


class TenureBackend(BaseTaskBackend):  # type: ignore[misc]
    task_class = TenureTask
    supports_defer = supports_async_task = supports_get_result = supports_priority = True

    def __init__(self, alias: str, params: Mapping[str, Any]) -> None:
        super().__init__(alias, params)
        try:
            updated(Options(), self.options, OPTIONS)
        except ConfigurationError as error:
            raise InvalidTaskBackend(f"TASKS[{alias!r}]['OPTIONS']: {error}") from None

    def validate_task(self, task: Task) -> None:
        super().validate_task(task)
        try:
            _declare(task)
            app.tasks[task.module_path].using(**self._options(task))
        except ConfigurationError as error:
            raise InvalidTask(str(error)) from None

    def enqueue(self, task: Task, args: Sequence[Any], kwargs: Mapping[str, Any]) -> TaskResult:
        self.validate_task(task)
        run_at = task.run_after
        noted = {"backend": self.alias, "run_after": run_at and run_at.isoformat()}
        if run_at and timezone.is_naive(run_at):
            run_at = timezone.make_aware(run_at)
        args, kwargs = _as_json(args), _as_json(kwargs)
        options = self._options(task)
        job = (
            app.tasks[task.module_path]
            .using(run_at=run_at, meta={META: noted}, **options)
            .enqueue(args, kwargs)
        )
        result = results.enqueued(task, job.id, args, kwargs, self.alias)
        task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> TaskResult:
        try:
            number = job_id(result_id)
        except ConfigurationError:
            raise TaskResultDoesNotExist(result_id) from None
        try:
            job = app.jobs.get(number)
        except JobNotFound:
            raise TaskResultDoesNotExist(result_id) from None
        if META not in job.meta:
            raise TaskResultDoesNotExist(result_id)
        if job.task not in _declared:
            with contextlib.suppress(ImportError):
                _declare(import_string(job.task))
        if job.task not in _declared:
            raise TaskResultDoesNotExist(f"Job {job.id} is of {job.task}, which no longer exists.")
        return _result(job)

    def _options(self, task: Task) -> dict[str, Any]:
        own = {name: value for name in OPTIONS if (value := getattr(task, name, None)) is not None}
        # Django's own backends run a task once, so a task written for them may not be safe to repeat.
        return {"retries": 0, **self.options, **own, "queue": task.queue_name, "priority": int(task.priority)}


def adopt(modules: Iterable[ModuleType]) -> None:
    """Let workers run these modules' tasks, even those that only `using(backend=...)` sends here."""
    if any(issubclass(import_string(one["BACKEND"]), TenureBackend) for one in settings.TASKS.values()):
        for module in modules:
            for found in vars(module).values():
                if issubclass(type(found), Task):  # `isinstance` would evaluate a lazy object
                    _declare(found)


def _declare(task: Task) -> None:
    if task.module_path not in _declared:
        handler = _handler(task)
        handler.__module__ = task.func.__module__  # which a handler process has to import
        app.task(handler, name=task.module_path)
        _declared[task.module_path] = task


def _handler(task: Task) -> Callable[..., Any]:
    """Django's signals are sent from within the `except`, where receivers expect to find the error."""

    def run(args: list[Any], kwargs: dict[str, Any]) -> Any:
        result = _result(app.jobs.get(current().id))
        sender = type(result.task.get_backend())
        task_started.send(sender, task_result=result)
        try:
            value = _as_json(task.func(*_context(result), *args, **kwargs))
        except BaseException as error:
            if _is_final(error):
                task_finished.send_robust(sender, task_result=results.failed(result, error))
            raise
        task_finished.send_robust(sender, task_result=results.succeeded(result, value))
        return value

    async def run_async(args: list[Any], kwargs: dict[str, Any]) -> Any:
        result = _result(await app.jobs.aget(current().id))
        sender = type(result.task.get_backend())
        await task_started.asend(sender, task_result=result)
        try:
            value = _as_json(await task.func(*_context(result), *args, **kwargs))
        except BaseException as error:
            if _is_final(error):
                await task_finished.asend_robust(sender, task_result=results.failed(result, error))
            raise
        await task_finished.asend_robust(sender, task_result=results.succeeded(result, value))
        return value

    return run_async if inspect.iscoroutinefunction(task.func) else run


def _is_final(error: BaseException) -> bool:
    job = current()
    if job.stopping or isinstance(error, Snooze):  # it may only be moving to another worker
        return False
    return isinstance(error, Permanent) or job.is_last_attempt


def _context(result: TaskResult) -> list[TaskContext]:
    return [TaskContext(task_result=result)] if result.task.takes_context else []


def _result(job: JobSnapshot) -> TaskResult:
    return results.of_job(_declared[job.task], job, **job.meta.get(META, {}))


def _as_json(value: object) -> Any:
    """Django promises what a round trip through JSON gives: lists for tuples, and text for keys."""
    return json.loads(json.dumps(normalize_json(value)))
