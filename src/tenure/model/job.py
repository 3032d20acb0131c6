"""A job as it is stored.

A store reads and indexes the fields of `Job`. Everything else about a job lives in two JSON
texts that a store only keeps: its `Spec`, fixed at enqueue, and its `Status`, which the rules change.
"""

from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tenure.model.backoff import Curve


class State(StrEnum):
    SCHEDULED = "scheduled"
    QUEUED = "queued"
    BLOCKED = "blocked"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


FINAL = (State.SUCCEEDED, State.FAILED, State.CANCELLED)
UNFINISHED = tuple(state for state in State if state not in FINAL)


class Reason(StrEnum):
    """Why a job is final."""

    COMPLETED = "completed"
    RETRIES_EXHAUSTED = "retries_exhausted"
    PERMANENT = "permanent"
    TIMEOUT = "timeout"
    DEADLINE = "deadline"
    DEAD_LETTER = "dead_letter"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"
    NOT_STARTED = "not_started"
    PARENT_ENDED = "parent_ended"
    DELETED = "deleted"


class Template(Struct, omit_defaults=True):
    """All that is needed to make a job, except its arguments, its id and the time."""

    queue: str
    task: str
    priority: int = 0
    delay: float = 0.0
    run_at: float | None = None
    deadline: float | None = None
    review: bool = False
    """The job expires as soon as it exists, so that the rules look at it."""
    plain: bool = True
    gated: bool = False
    key: str | None = None
    unique_key: str | None = None
    tags: str = ""
    spec_json: str = ""

    def timing(self, now: float) -> tuple[State, float, float | None]:
        """The state, due time and expiry of a job that is made at `now`."""
        run_at = now + self.delay if self.run_at is None else self.run_at
        if run_at > now:
            return State.SCHEDULED, run_at, now if self.review else run_at
        deadline = None if self.deadline is None else run_at + self.deadline
        return State.QUEUED, run_at, now if self.review else deadline

    def job(self, job_id: int, args: str, now: float) -> "Job":
        state, run_at, expires_at = self.timing(now)
        return Job(
            id=job_id,
            queue=self.queue,
            task=self.task,
            state=state,
            priority=self.priority,
            created_at=now,
            run_at=run_at,
            expires_at=expires_at,
            plain=self.plain,
            gated=self.gated,
            key=self.key,
            unique_key=self.unique_key,
            tags=self.tags,
            spec_json=self.spec_json,
            args=args,
        )


class Hook(Struct):
    """A job to make when another one ends. Its one argument, `parameter`, gets the `Outcome`."""

    template: Template
    parameter: str


class Spec(Struct, omit_defaults=True):
    """Options fixed at enqueue. The first three are set only where a call overrides its task."""

    retries: int | None = None
    backoff: Curve | None = None
    timeout: float | None = None
    """Zero means that the call removed its task's timeout."""
    deadline: float | None = None
    start_within: float | None = None
    keep: bool = True
    hooks: dict[State, Hook] = {}
    meta: dict[str, Any] = {}
    limit: int = 0
    """How many may hold its concurrency key at once. Zero if it has none."""
    ordered: bool = False
    keeps_key: bool = False
    """It holds its key between attempts too, as a workflow does."""
    supersede: bool = False
    debounce_max: float | None = None
    rate: tuple[int, float] | None = None
    rate_key: str = ""
    unique_until_start: bool = False
    schedule: str | None = None
    scheduled_for: float | None = None
    workflow: bool = False
    held_above: list[tuple[str, int]] = []
    """The concurrency keys that its ancestors hold while they wait for it, each with its limit."""
    refusal: str | None = None
    """Why it cannot run. It fails with this when a worker takes it."""


class Progress(Struct, frozen=True):
    done: int | float
    total: int | float | None = None
    message: str | None = None


class Wait(Struct, omit_defaults=True):
    """One thing that a suspended workflow waits for."""

    step: str
    kind: Literal["signal", "sleep", "children", "retry"]
    until: float | None = None
    signal: str | None = None
    hold_key: bool = True


class Pending(Struct, array_like=True):
    """The children of one `gather` that have not ended."""

    token: int
    """Of the attempt that started them, so that a child from before a retry is not counted."""
    left: int
    order: int


class Waiter(Struct, array_like=True):
    """A workflow that waits for this job, and the place that the outcome has there."""

    job: int
    step: str
    token: int
    index: int


class Status(Struct, omit_defaults=True):
    failures: int = 0
    recoveries: int = 0
    evictions: int = 0
    """How often its process was replaced because another job there would not stop."""
    alone: bool = False
    """Its next attempt gets a process of its own."""
    error: str | None = None
    progress: Progress | None = None
    cancel: Reason | None = None
    """It is still running, and will end as cancelled for this reason once its code has stopped."""
    due_at: float | None = None
    """When it was first due, once `run_at` has moved on. Its deadline counts from then."""
    holds_key: bool = False
    burst_since: float | None = None
    """When the first of the debounced jobs that it stands for was enqueued."""
    counted: bool = False
    """Its failure has been counted against its schedule."""
    waits: list[Wait] = []
    """What its last attempt was suspended for."""
    wakes: int = 0
    """Counts signals and finished gathers. A workflow is suspended only if it has seen them all."""
    pending: dict[str, Pending] = {}
    waiters: list[Waiter] = []


class Job(Struct, dict=True):
    id: int
    queue: str
    task: str
    state: State
    priority: int
    created_at: float
    run_at: float
    expires_at: float | None = None
    """When the present state runs out: the due time, the lease, a wait's timeout or the deadline."""
    started_at: float | None = None
    finished_at: float | None = None
    attempt: int = 0
    token: int | None = None
    """The fence of the present claim. No two claims of a job have the same one."""
    worker: str | None = None
    version: int = 0
    """Rises with every write to the job."""
    plain: bool = True
    """Its success has no consequences, so the store may record it without asking the rules."""
    gated: bool = False
    """A claim only reserves it, and the rules decide whether it starts."""
    key: str | None = None
    unique_key: str | None = None
    line: str | None = None
    """The line that it waits in while it is blocked."""
    parent: int | None = None
    tags: str = ""
    """Each tag, between two newlines."""
    reason: str | None = None
    spec_json: str = ""
    status_json: str = ""
    args: str = ""
    """With `result`, the payload, which a store loads only on request."""
    result: str | None = None

    @cached_property
    def spec(self) -> Spec:
        return read_spec(self.spec_json)

    @cached_property
    def status(self) -> Status:
        return read_status(self.status_json)

    @property
    def final(self) -> bool:
        return self.state in FINAL

    @property
    def error(self) -> str | None:
        """Its latest error, unless it went on to succeed."""
        return None if self.state is State.SUCCEEDED else self.status.error

    @property
    def deadline_at(self) -> float | None:
        return deadline_at(self.spec, self.status, self.run_at)

    @property
    def gives_up_at(self) -> float | None:
        """When it stops waiting for a worker: at its deadline, or sooner if it had to start by then."""
        within, deadline = self.spec.start_within, self.deadline_at
        if within is None or self.attempt:
            return deadline
        return min(self.run_at + within, deadline or float("inf"))


class Outcome(Struct, frozen=True):
    """How a job ended, as its `on_success`, `on_failure` or `on_cancel` task receives it."""

    id: int
    task: str
    state: State
    reason: str
    arguments: dict[str, Any]
    result: Any = None
    error: str | None = None


def deadline_at(spec: Spec, status: Status, run_at: float) -> float | None:
    return None if spec.deadline is None else (status.due_at or run_at) + spec.deadline


_decode_spec = msgspec.json.Decoder(Spec).decode
_decode_status = msgspec.json.Decoder(Status).decode


def read_spec(text: str) -> Spec:
    """This never raises, nor does `read_status`: one damaged row must not stop its whole batch."""
    try:
        return _decode_spec(text) if text else Spec()
    except msgspec.DecodeError:
        return Spec(refusal="The job's stored options are damaged and cannot be read.")


def read_status(text: str) -> Status:
    try:
        return _decode_status(text) if text else Status()
    except msgspec.DecodeError:
        return Status()


def to_json(value: object) -> str:
    """JSON text for storing. What holds only defaults becomes "", which costs nothing to read."""
    text = msgspec.json.encode(value).decode()
    return "" if text == "{}" else text


def join_tags(tags: list[str]) -> str:
    return "".join(f"\n{tag}" for tag in tags) + "\n" if tags else ""
