"""Background jobs, schedules and durable workflows, kept in the database that you already have."""

from typing import TYPE_CHECKING

from tenure.api.app import App
from tenure.api.context import Context, Permanent, Snooze, current
from tenure.api.declare import task, workflow
from tenure.api.flow import AsyncFlow, Flow
from tenure.api.handle import JobHandle
from tenure.api.health import Health
from tenure.api.overview import Overview
from tenure.api.queues import QueueSnapshot
from tenure.api.remote import RemoteTask
from tenure.api.schedules import ScheduleRun, ScheduleSnapshot
from tenure.api.signal import Signal
from tenure.api.snapshot import Attempt, JobSnapshot
from tenure.api.steps import StepSnapshot, Waiting
from tenure.api.task import Call, Task
from tenure.api.ticks import TickReport
from tenure.api.workers import WorkerSnapshot
from tenure.errors import (
    ChildCancelled,
    ChildFailed,
    CommitInDoubt,
    ConfigurationError,
    Conflict,
    EffectUnknown,
    InvalidValue,
    JobCancelled,
    JobEnded,
    JobFailed,
    JobFinished,
    JobNotFound,
    LeaseLost,
    Locked,
    RunInProgress,
    ScheduleNotFound,
    SchemaError,
    StepFailed,
    Stopped,
    StoreError,
    TenureError,
    WaitTimeout,
)
from tenure.model.backoff import Exponential
from tenure.model.calendar import next_runs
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
    "AsyncFlow",
    "Attempt",
    "Call",
    "ChildCancelled",
    "ChildFailed",
    "CommitInDoubt",
    "ConfigurationError",
    "Conflict",
    "Context",
    "EffectUnknown",
    "Exponential",
    "Flow",
    "Health",
    "InvalidValue",
    "JobCancelled",
    "JobEnded",
    "JobFailed",
    "JobFinished",
    "JobHandle",
    "JobNotFound",
    "JobSnapshot",
    "LeaseLost",
    "Locked",
    "Outcome",
    "Overview",
    "Permanent",
    "Progress",
    "QueueSnapshot",
    "Reason",
    "RemoteTask",
    "RunInProgress",
    "ScheduleNotFound",
    "ScheduleRun",
    "ScheduleSnapshot",
    "SchemaError",
    "Signal",
    "Snooze",
    "State",
    "StepFailed",
    "StepSnapshot",
    "Stopped",
    "StoreError",
    "Task",
    "TenureError",
    "TickReport",
    "WaitTimeout",
    "Waiting",
    "Worker",
    "WorkerSnapshot",
    "current",
    "next_runs",
    "task",
    "workflow",
]
