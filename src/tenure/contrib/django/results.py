"""A job, as `django.tasks` describes one."""

import dataclasses
import re
import traceback
from datetime import datetime
from typing import Any

from django.conf import settings
from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone

from tenure.api.snapshot import Attempt, JobSnapshot
from tenure.model.job import State

_STATUS = {
    State.RUNNING: TaskResultStatus.RUNNING,
    State.SUCCEEDED: TaskResultStatus.SUCCESSFUL,
    State.FAILED: TaskResultStatus.FAILED,
    State.CANCELLED: TaskResultStatus.FAILED,
}


def enqueued(task: Task, job_id: int, args: list[Any], kwargs: dict[str, Any], backend: str) -> TaskResult:
    """Made without a read, because the job may be in a transaction that has not committed."""
    return TaskResult(
        task=task,
        id=str(job_id),
        status=TaskResultStatus.READY,
        enqueued_at=timezone.now(),
        started_at=None,
        last_attempted_at=None,
        finished_at=None,
        args=args,
        kwargs=kwargs,
        backend=backend,
        errors=[],
        worker_ids=[],
    )


def of_job(
    declared: Task, job: JobSnapshot, backend: str | None = None, run_after: str | None = None
) -> TaskResult:
    # Not `using`, which would refuse a queue that has left the settings since.
    task = object.__new__(type(declared))
    fields = {field.name: getattr(declared, field.name) for field in dataclasses.fields(declared)}
    fields |= {"priority": job.priority, "queue_name": job.queue, "backend": backend or declared.backend}
    _set(task, **fields | {"run_after": run_after and datetime.fromisoformat(run_after)})
    starts = [attempt.started_at for attempt in job.attempts] or [None]
    return _set(
        enqueued(task, job.id, job.arguments["args"], job.arguments["kwargs"], task.backend),
        status=_STATUS.get(job.state, TaskResultStatus.READY),
        enqueued_at=_local(job.created_at),
        started_at=_local(starts[0]),
        last_attempted_at=_local(starts[-1]),
        finished_at=_local(job.finished_at),
        errors=_errors(job),
        worker_ids=[attempt.worker or "" for attempt in job.attempts],
        _return_value=job.result,
    )


def succeeded(result: TaskResult, value: object) -> TaskResult:
    return _set(result, status=TaskResultStatus.SUCCESSFUL, finished_at=timezone.now(), _return_value=value)


def failed(result: TaskResult, error: BaseException) -> TaskResult:
    path = f"{type(error).__module__}.{type(error).__qualname__}"
    last = TaskError(exception_class_path=path, traceback="".join(traceback.format_exception(error)))
    return _set(
        result, status=TaskResultStatus.FAILED, finished_at=timezone.now(), errors=[*result.errors, last]
    )


def _errors(job: JobSnapshot) -> list[TaskError]:
    errors = [
        TaskError(exception_class_path=_class_path(attempt), traceback=attempt.traceback)
        for attempt in job.attempts
        if attempt.traceback
    ]
    raised = job.attempts and job.attempts[-1].traceback
    if job.state is State.CANCELLED or (job.state is State.FAILED and not raised):
        path = "tenure.JobCancelled" if job.state is State.CANCELLED else "tenure.JobFailed"
        errors.append(TaskError(exception_class_path=path, traceback=f"{path}: {job.error or job.reason}\n"))
    return errors


def _class_path(attempt: Attempt) -> str:
    """An attempt's error has the class's name, and its traceback has the module too."""
    name = re.escape((attempt.error or "").partition(":")[0])
    paths = re.findall(rf"^(?:  \| )?((?:[\w<>]+\.)*{name})(?::|$)", attempt.traceback or "", re.MULTILINE)
    path: str = paths[-1] if paths else "Exception"
    return path if "." in path else f"builtins.{path}"


def _local(moment: datetime | None) -> datetime | None:
    return moment if moment is None or settings.USE_TZ else timezone.make_naive(moment)


def _set(frozen: Any, **values: object) -> Any:
    for name, value in values.items():
        object.__setattr__(frozen, name, value)
    return frozen
