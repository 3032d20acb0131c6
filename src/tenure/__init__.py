"""Background jobs, schedules and durable workflows, kept in the database that you already have."""

from typing import TYPE_CHECKING

from tenure.api.app import App
from tenure.api.context import Context, Permanent, Snooze, current
from tenure.api.handle import JobHandle
from tenure.api.health import Health
from tenure.api.queues import QueueSnapshot
from tenure.api.schedules import ScheduleRun, ScheduleSnapshot
from tenure.api.ticks import TickReport
from tenure.model.calendar import next_runs
from tenure.errors import RunInProgress, ScheduleNotFound
from tenure.api.snapshot import Attempt, JobSnapshot
from tenure.api.task import Call, Task, task
from tenure.api.workers import WorkerSnapshot
from tenure.errors import (
    CommitInDoubt,
    ConfigurationError,
    InvalidValue,
    JobCancelled,
    JobFailed,
    JobNotFound,
    SchemaError,
    Stopped,
    StoreError,
    TenureError,
)
from tenure.model.backoff import Exponential
from tenure.model.job import Outcome, Progress, Reason, State

if TYPE_CHECKING:
    from tenure.worker import Worker
else:

    def __getattr__(name):
        # A program that only enqueues does not pay for importing asyncio and the engine.
        if name == "Worker":
            from tenure.worker import Worker

            return Worker
        raise AttributeError(f"module 'tenure' has no attribute {name!r}")


__all__ = [
    "App",
    "Attempt",
    "Call",
    "CommitInDoubt",
    "ConfigurationError",
    "Context",
    "Exponential",
    "Health",
    "InvalidValue",
    "JobCancelled",
    "JobFailed",
    "JobHandle",
    "JobNotFound",
    "JobSnapshot",
    "Outcome",
    "Permanent",
    "Progress",
    "QueueSnapshot",
    "Reason",
    "SchemaError",
    "Snooze",
    "State",
    "Stopped",
    "StoreError",
    "Task",
    "TenureError",
    "Worker",
    "WorkerSnapshot",
    "current",
    "task",
    "next_runs",
    "RunInProgress",
    "ScheduleNotFound",
    "ScheduleRun",
    "ScheduleSnapshot",
    "TickReport",
]
