"""A job as it was at one moment, for people and programs to read."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from tenure.api.steps import StepSnapshot, Waiting, step_snapshots, waiting_for
from tenure.errors import InvalidValue
from tenure.model.attempt import LogLine, PastAttempt, attempt_entry, log_entry
from tenure.model.codec import Codec
from tenure.model.job import Job, Progress, State
from tenure.model.steps import PREFIX, History
from tenure.model.times import moment, optional_moment
from tenure.rules import audit
from tenure.store.protocol import Count, Entry


class LogRecord(Struct, frozen=True):
    at: datetime
    level: str
    logger: str
    message: str


class Attempt(Struct, frozen=True):
    number: int
    outcome: str
    """"running", or one of the words of `Verdict`."""
    worker: str | None
    started_at: datetime | None
    finished_at: datetime | None
    error: str | None
    traceback: str | None
    logs: list[LogRecord]


class AuditRecord(Struct, frozen=True):
    at: datetime
    actor: str
    action: str


class JobSnapshot(Struct, frozen=True):
    id: int
    task: str
    queue: str
    state: State
    reason: str | None
    priority: int
    arguments: dict[str, Any]
    """By name, as JSON values."""
    result: Any
    """As its annotated type if this app has the task, and else as a JSON value."""
    error: str | None
    progress: Progress | None
    attempt: int
    """How many attempts have started."""
    failures: int
    recoveries: int
    cancelling: bool
    tags: list[str]
    meta: dict[str, Any]
    worker: str | None
    created_at: datetime
    run_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    deadline_at: datetime | None
    concurrency_key: str | None
    unique_key: str | None
    schedule: str | None
    scheduled_for: datetime | None
    parent: int | None
    workflow: bool
    waiting_for: list[Waiting]
    children: dict[State, int]
    """How many are in each state. `jobs.list` leaves this and those below empty."""
    steps: list[StepSnapshot]
    attempts: list[Attempt]
    """Oldest first."""
    audit: list[AuditRecord]
    """What people have done to it, oldest first. See `app.acting_as`."""


def snapshot(
    job: Job, result: Codec, entries: Sequence[Entry] | None = None, children: Sequence[Count] = ()
) -> JobSnapshot:
    status = job.status
    history = History(entry.value for entry in entries or () if entry.name.startswith(PREFIX))
    return JobSnapshot(
        id=job.id,
        task=job.task,
        queue=job.queue,
        state=job.state,
        reason=job.reason,
        priority=job.priority,
        arguments=_json(job.args) or {},
        result=_result(job, result),
        error=job.error,
        progress=status.progress,
        attempt=job.attempt,
        failures=status.failures,
        recoveries=status.recoveries,
        cancelling=status.cancel is not None,
        tags=job.tags.split("\n")[1:-1],
        meta=job.spec.meta,
        worker=worker_name(job.worker),
        created_at=moment(job.created_at),
        run_at=moment(job.run_at),
        started_at=optional_moment(job.started_at),
        finished_at=optional_moment(job.finished_at),
        deadline_at=optional_moment(job.deadline_at),
        concurrency_key=job.key if job.spec.limit else None,
        unique_key=job.unique_key,
        schedule=job.spec.schedule,
        scheduled_for=optional_moment(job.spec.scheduled_for),
        parent=job.parent,
        workflow=job.spec.workflow,
        waiting_for=waiting_for(job),
        children={one.state: sum(c.jobs for c in children if c.state is one.state) for one in children},
        audit=_audit(entries or ()),
        steps=step_snapshots(job, history),
        attempts=[]
        if entries is None
        else _attempts(job, {entry.name: entry.value or "" for entry in entries}),
    )


def worker_name(node_id: str | None) -> str | None:
    """A node's id is its name, "#", and something unique."""
    return node_id and node_id.rpartition("#")[0]


def _audit(entries: Sequence[Entry]) -> list[AuditRecord]:
    deeds = [
        msgspec.json.decode(e.value or "", type=audit.Deed)
        for e in entries
        if e.name.startswith(audit.PREFIX)
    ]
    return [
        AuditRecord(moment(deed.at), deed.actor, deed.action)
        for deed in sorted(deeds, key=lambda deed: deed.at)
    ]


def _json(text: str | None) -> Any:
    try:
        return msgspec.json.decode(text or "null")
    except msgspec.DecodeError:
        return None


def _result(job: Job, codec: Codec) -> Any:
    try:
        return None if job.result is None else codec.decode(job.result)
    except InvalidValue:  # the task's annotation has changed since
        return _json(job.result)


def _attempts(job: Job, entries: dict[str, str]) -> list[Attempt]:
    attempts = []
    for number in range(max(job.attempt - len(entries), 1), job.attempt + 1):
        lines = msgspec.json.decode(entries.get(log_entry(number), "[]"), type=list[LogLine])
        logs = [LogRecord(moment(line.at), line.level, line.logger, line.message) for line in lines]
        if stored := entries.get(attempt_entry(number)):
            past = msgspec.json.decode(stored, type=PastAttempt)
            times = optional_moment(past.started_at), moment(past.finished_at)
            outcome, worker = past.verdict.value, worker_name(past.worker)
            attempts.append(Attempt(number, outcome, worker, *times, past.error, past.traceback, logs))
        elif number == job.attempt and job.state in (State.RUNNING, State.SUCCEEDED):
            span = optional_moment(job.started_at), optional_moment(job.finished_at)
            attempts.append(
                Attempt(number, job.state.value, worker_name(job.worker), *span, None, None, logs)
            )
    return attempts
