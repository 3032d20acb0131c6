"""A workflow's steps, for people and programs to read."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tenure.model.job import Job, State
from tenure.model.steps import History, Mark, Step
from tenure.model.times import moment, optional_moment

StepState = Literal["succeeded", "failed", "timed_out", "waiting", "retrying", "abandoned"]


class StepSnapshot(Struct, frozen=True):
    name: str
    kind: str
    """"step", "sleep", "signal", "children" or "spawn"."""
    state: StepState
    started_at: datetime
    finished_at: datetime | None
    value: Any
    """As a JSON value."""
    error: str | None
    traceback: str | None
    failures: int
    """Failed tries, or children that did not succeed."""
    until: datetime | None
    signal: str | None
    jobs: list[int]
    """Its children, in order, or the job that it spawned."""


class Waiting(Struct, frozen=True):
    """One thing that a suspended workflow waits for."""

    step: str
    kind: str
    """"signal", "sleep", "children" or "retry"."""
    until: datetime | None
    signal: str | None


def waiting_for(job: Job) -> list[Waiting]:
    waits = job.status.waits if job.state in (State.WAITING, State.SCHEDULED) else []
    return [Waiting(wait.step, wait.kind, optional_moment(wait.until), wait.signal) for wait in waits]


def step_snapshots(job: Job, history: History) -> list[StepSnapshot]:
    return [_snapshot(job, step, step.first) for step in history.steps.values() if step.first]


def _awake_until(job: Job, sleep: Mark) -> float:
    """The end of a sleep has no record. One may also end within an attempt, if it is short."""
    if job.state is State.WAITING and all(wait.step != sleep.name for wait in job.status.waits):
        return sleep.until or 0
    return job.finished_at or job.started_at or 0


def _snapshot(job: Job, step: Step, first: Mark) -> StepSnapshot:
    last = step.done or (step.tries[-1] if step.tries else first)
    failed = [child for child in step.children.values() if child.state is not State.SUCCEEDED]
    state: StepState = "abandoned" if job.final else "retrying" if step.tries else "waiting"
    finished_at = None
    if step.done:
        state = ("timed_out" if first.kind == "signal" else "failed") if last.error else "succeeded"
        finished_at = last.at
    elif first.kind == "children" and len(step.children) == len(first.jobs):
        state, finished_at = (
            "failed" if failed else "succeeded",
            max(child.at for child in step.children.values()),
        )
    elif first.kind == "sleep" and (first.until or 0) <= _awake_until(job, first):
        state, finished_at = "succeeded", first.until
    return StepSnapshot(
        name=first.name,
        kind=first.kind,
        state=state,
        started_at=moment(first.began_at or first.at),
        finished_at=optional_moment(finished_at),
        value=msgspec.json.decode(last.value),
        error=failed[0].error if failed else last.error,
        traceback=last.traceback,
        failures=len(failed) + len(step.tries) + (state == "failed" and first.kind == "step"),
        until=optional_moment(last.until),
        signal=first.signal,
        jobs=first.jobs,
    )
