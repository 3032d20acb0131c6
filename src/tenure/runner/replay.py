"""What each method of a flow does: take its record if it has one, and else do the work and record that."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from tenure.api.context import Permanent, Snooze
from tenure.api.enqueue import MOST_BYTES, with_meta
from tenure.api.handle import JobHandle
from tenure.api.schedule_options import stored_call
from tenure.api.signal import Signal
from tenure.api.task import Call, Task
from tenure.errors import (
    ChildCancelled,
    ChildFailed,
    ConfigurationError,
    InvalidValue,
    StepFailed,
    Stopped,
    TenureError,
    WaitTimeout,
)
from tenure.model import text, times
from tenure.model.codec import Codec
from tenure.model.job import State, Wait, read_status, to_json
from tenure.model.schedule import StoredCall
from tenure.model.steps import History, Kind, Mark, Part, Step
from tenure.rules import children, workflows
from tenure.rules.transact import transact
from tenure.runner.failures import error_text, traceback_text, wait_after
from tenure.runner.middleware import around
from tenure.runner.program import Invoke, Program, persistently, result_codec
from tenure.store.protocol import Entry

if TYPE_CHECKING:
    from tenure.runner.current import Current

MOST_STEPS = 100_000
MOST_CHILDREN = 100_000

_inside: ContextVar[tuple[object, str] | None] = ContextVar("tenure_step", default=None)


class Suspended(BaseException):
    """Unwinds a workflow that cannot go on for now. It passes through `except Exception`."""


class WorkflowError(Permanent):
    """The workflow's code is wrong, or no longer fits its records. Another attempt would do no better."""


class Replay:
    """One run of a workflow's function."""

    def __init__(self, current: Current) -> None:
        self.status = read_status(current.job.status_json)
        self.waits: dict[str, Wait] = {}
        self.suspended = False
        self.recorded = False
        self.last_error: str | None = None
        self._current = current
        self._job = current.job
        self._app = current.runner.app
        self._history = History()
        self._used: set[str] = set()
        self._committing = threading.Lock()  # branches that all write the job would only conflict
        self._clock = current.job.started_at - time.monotonic()
        # A workflow that waited only to retry is woken when that is due, or by an operator's run_now.
        retries = [wait.until or 0 for wait in self.status.waits if wait.kind == "retry"]
        self._due_until = min(retries) if retries and len(retries) == len(self.status.waits) else 0

    def now(self) -> float:
        """The database's clock, as of the claim and counted on from there."""
        return self._clock + time.monotonic()

    def _after(self, seconds: float) -> Program[float]:
        """`now` is behind by the time from the claim to the start, which would cut a wait short."""
        now: float = yield persistently(self._current, self._app.store.now)
        self._clock = now - time.monotonic()
        return now + seconds

    def load(self) -> Program[None]:
        if self._job.attempt > 1 or self.status.wakes:
            self._history = yield persistently(
                self._current, workflows.history, self._app.store, self._job.id
            )

    def suspend(self) -> Suspended:
        self.suspended = True
        return Suspended()

    def step(
        self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Program[Any]:
        name, step, mark = self._reach(name, "step")
        if isinstance(function, Task) and (function.declaration.is_workflow or function.has_flow_control):
            raise WorkflowError(
                f"The step {name!r} cannot run {function.name} in place, as that is a workflow or has "
                f"a key or rate limit. Run it as a child, with flow.call({name!r}, task.prepare(...))."
            )
        codec = _checked(result_codec, function)
        while step.done is None:
            if step.tries and not self._is_due(tried := step.tries[-1]):
                if tried.error:
                    self.last_error = f"The step {name!r} failed: {tried.error}"
                yield Wait(name, "retry", tried.until)
            elif self.recorded and self._current.runner.winding_down:
                yield Wait(name, "retry", self.now())  # the tick is over, so the next one goes on from here
            else:
                yield from self._try(step, mark, Invoke(function, args, kwargs), codec)
        if step.done.error:
            raise StepFailed(name, step.done.error)
        return self._decode(codec, step.done)

    def _is_due(self, tried: Mark) -> bool:
        hurried = 0 if tried.token == self._job.token else self._due_until
        return (tried.until or 0) <= max(self.now(), hurried)

    def _try(self, step: Step, mark: Callable[..., Mark], invoke: Invoke, codec: Codec) -> Program[None]:
        self._halt_if_stopping()
        began_at, number = self.now(), step.tries[-1].index + 1 if step.tries else 1
        name, value = mark("done").name, None
        inside = _inside.set((self, name))
        try:
            with around(self._app.step_middlewares, self._current, name):
                value = yield invoke
            if self._current.noticed:  # it may have returned early
                raise self.suspend()
            try:
                outcome = mark("done", value=Raw(codec.encode(value)))
            except InvalidValue as refusal:
                raise Permanent(refusal) from None
        except Snooze as snooze:
            outcome = mark("tried", index=number, until=self.now() + snooze.seconds)
        except Exception as error:
            self._halt_if_stopping()  # being told to stop is no failure of the step's
            options = invoke.function.options if isinstance(invoke.function, Task) else None
            retries = options.retries if options else self._current.option("retries")
            failure = sum(bool(tried.error) for tried in step.tries) + 1
            outcome = mark("done", error=error_text(error), traceback=traceback_text(error))
            if failure <= retries and not isinstance(error, Permanent):
                wait = wait_after(
                    options.backoff if options else self._current.option("backoff"), failure, error
                )
                outcome.part, outcome.index, outcome.until = "tried", number, self.now() + wait
                self._current.step_will_retry(error)
        finally:
            _inside.reset(inside)
        outcome.began_at = began_at
        yield from self._record(outcome)

    def gather(
        self, name: str, calls: Iterable[Call[Any]], return_exceptions: bool, hold_key: bool
    ) -> Program[list[Any]]:
        name, step, mark = self._reach(name, "children")
        if not isinstance(calls, Iterable):
            raise WorkflowError(f"The step {name!r} needs a list of calls, not {text.shown(calls)}.")
        calls = list(calls)
        if step.begun and len(step.begun.jobs) != len(calls):
            raise self._mismatch(name, f"it had {len(step.begun.jobs)} children, and now has {len(calls)}")
        if len(step.children) < len(calls):
            if name not in self.status.pending:
                missing = {
                    index: self._stored(call)
                    for index, call in enumerate(calls)
                    if index not in step.children
                }
                if (
                    len(missing) > MOST_CHILDREN
                    or sum(len(args) for _, args in missing.values()) > MOST_BYTES
                ):
                    raise WorkflowError(
                        f"One gather takes at most {MOST_CHILDREN:,} calls and 192 MiB. Split it up."
                    )
                yield from self._commit(
                    partial(children.begin, mark=mark("begun"), calls=missing, hold_key=hold_key)
                )
            yield Wait(name, "children", hold_key=hold_key)
        results = [self._result(call, step.children[index]) for index, call in enumerate(calls)]
        failures = (
            result
            for index, result in enumerate(results)
            if step.children[index].state is not State.SUCCEEDED
        )
        if not return_exceptions and (failure := next(failures, None)):
            raise failure
        return results

    def spawn(self, name: str, call: Call[Any]) -> Program[JobHandle[Any]]:
        name, step, mark = self._reach(name, "spawn")
        if step.done is None:
            yield from self._commit(partial(children.spawn, mark=mark("done"), call=self._stored(call)))
        return JobHandle(self._app, call.task.declaration, step.done.jobs[0] if step.done else 0, True)

    def sleep(self, name: str, duration: times.Duration, hold_key: bool) -> Program[None]:
        name, step, mark = self._reach(name, "sleep")
        if step.begun is None:
            until = yield from self._after(_checked(times.seconds, duration))
            yield from self._record(mark("begun", until=until))
        while step.begun and (step.begun.until or 0) > self.now():
            yield Wait(name, "sleep", step.begun.until, hold_key=hold_key)

    def wait_for(
        self, name: str, signal: Signal[Any], timeout: times.Duration | None, hold_key: bool
    ) -> Program[Any]:
        name, step, mark = self._reach(name, "signal")
        if not isinstance(signal, Signal):
            raise WorkflowError(
                f"The step {name!r} needs a Signal, such as Signal[bool]('approved'), not {signal!r}."
            )
        if step.done is None:
            seconds = None if timeout is None else _checked(times.seconds, timeout, "timeout")
            until = step.begun.until if step.begun else None
            if sent := self._history.take_signal(name, signal.name, until):
                yield from self._record(mark("done", signal=signal.name, value=sent.value, took=sent.entry))
            elif until is not None and until <= self._job.started_at:  # so no timely signal is missing here
                yield from self._record(
                    mark("done", signal=signal.name, until=until, error="No signal came in time.")
                )
            else:
                if step.begun is None:
                    until = None if seconds is None else (yield from self._after(seconds))
                    yield from self._record(mark("begun", signal=signal.name, until=until))
                yield Wait(name, "signal", until, signal.name, hold_key)
        if step.done is None or step.done.error:
            raise WaitTimeout(name, f"No {signal.name!r} signal came in time.")
        return self._decode(signal.codec, step.done)

    def _reach(self, name: str, kind: Kind) -> tuple[str, Step, Callable[..., Mark]]:
        """The step's clean name, its records, and what makes a new one."""
        if self.suspended:
            raise Suspended
        name = _checked(text.name, name, "step")
        if (inside := _inside.get()) and inside[0] is self:
            raise WorkflowError(
                f"The step {inside[1]!r} uses the flow. Only the workflow's own function may."
            )
        if name in self._used:
            raise WorkflowError(
                f"The name {name!r} is used twice in one run. In a loop, add the item's id to it."
            )
        if len(self._used) >= MOST_STEPS:
            raise WorkflowError(
                f"A workflow has at most {MOST_STEPS:,} steps. Go on in a new one, with flow.spawn."
            )
        self._used.add(name)
        step = self._history.steps[name]
        first = step.first
        if first and first.kind != kind:
            raise self._mismatch(name, f"it was recorded as {first.kind!r}, and is now {kind!r}")
        if first is None:
            self._history.last_order += 1
        order = first.order if first else self._history.last_order

        def mark(part: Part, **fields: Any) -> Mark:
            return Mark(name, kind, part, order, self.now(), token=self._job.token, **fields)

        return name, step, mark

    def _record(self, mark: Mark) -> Program[None]:
        if self.suspended or not (yield Entry(self._job.id, mark.entry, to_json(mark))):
            raise self.suspend()
        self._history.add(mark)
        self.recorded = True

    def _commit(self, rule: Callable[..., Mark]) -> Program[None]:
        self._halt_if_stopping()

        def commit() -> Mark:
            with self._committing:
                return transact(self._app.store, partial(rule, job_id=self._job.id))

        try:
            mark = yield persistently(self._current, commit)
        except Stopped:  # the lease is lost, or the attempt was stopped during an outage
            raise self.suspend() from None
        except ConfigurationError as error:
            raise WorkflowError(str(error)) from None
        self._history.add(mark)
        self.recorded = True

    def _halt_if_stopping(self) -> None:
        if self._current.stopping:
            raise self.suspend()

    def _stored(self, call: Call[Any]) -> StoredCall:
        _checked(stored_call, call, "A child")
        return with_meta(self._app, call), call.args

    def _result(self, call: Call[Any], outcome: Mark) -> Any:
        if outcome.state is State.SUCCEEDED:
            return self._decode(self._app.result_codec(outcome.task or "", call.task.declaration), outcome)
        error = ChildFailed if outcome.state is State.FAILED else ChildCancelled
        return error(outcome.name, outcome.jobs[0], outcome.task or "", outcome.reason or "", outcome.error)

    def _decode(self, codec: Codec, mark: Mark) -> Any:
        try:
            return codec.decode(mark.value)
        except InvalidValue as error:
            raise self._mismatch(mark.name, str(error)) from None

    def _mismatch(self, name: str, how: str) -> WorkflowError:
        return WorkflowError(
            f"The record of the step {name!r} does not fit the code: {how}. "
            f"To run it afresh, use app.jobs.retry({self._job.id}, from_step={name!r})."
        )


def _checked(check: Callable[..., Any], *args: Any) -> Any:
    try:
        return check(*args)
    except TenureError as error:
        raise WorkflowError(str(error)) from None
