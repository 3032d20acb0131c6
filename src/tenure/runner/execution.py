"""One attempt of one job, from its arguments to its outcome."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from tenure.api.context import Context, Errors, Permanent, Snooze, running
from tenure.errors import InvalidValue, StepFailed, Stopped
from tenure.model import times
from tenure.model.attempt import Ending, Note, Verdict, log_entry
from tenure.model.job import Progress, deadline_at, read_spec, read_status
from tenure.model.text import storable
from tenure.runner import effects, program, workflow
from tenure.runner.failures import error_text, traceback_text, wait_after
from tenure.runner.logs import Captured, log
from tenure.runner.replay import Replay
from tenure.store.awaiting import carry
from tenure.store.protocol import Claimed, Done, Entry
from tenure.wire import Limit

if TYPE_CHECKING:
    from tenure.api.task import Declaration
    from tenure.runner.runner import Runner

_shared_spec = lru_cache(maxsize=256)(read_spec)
_UNKNOWN_TASK_WAIT = 10
_FINAL = (Permanent, StepFailed)
"""A failed step has had its retries, and a replay would only raise the same again."""
_WHY = {
    Verdict.CANCELLED: "was cancelled",
    Verdict.TIMEOUT: "timed out",
    Verdict.DEADLINE: "reached its deadline",
    Verdict.RELEASED: "is being taken off this worker",
}


class Execution(Context):
    """It is also what the handler sees as `current()`."""

    # Most attempts never set these, so they cost nothing to start with.
    future: asyncio.Future[None] | None = None
    timer: asyncio.TimerHandle | None = None
    captured: Captured | None = None
    completed = False
    _replay: Replay | None = None
    _progress: Progress | None = None
    _meta: dict[str, Any] | None = None
    _stop: Verdict | None = None
    _limit: tuple[float, Verdict] | None = None
    _begun = False
    _noticed = False
    _note_due = False

    def __init__(self, runner: Runner, job: Claimed) -> None:
        self.runner = runner
        self.job = job
        self.spec = _shared_spec(job.spec_json)
        task = runner.app.tasks.get(job.task)
        self.declaration: Declaration | None = task.declaration if task else None

    @property
    def id(self) -> int:
        return self.job.id

    @property
    def task(self) -> str:
        return self.job.task

    @property
    def queue(self) -> str:
        return self.job.queue

    @property
    def attempt(self) -> int:
        return self.job.attempt

    @property
    def is_last_attempt(self) -> bool:
        return read_status(self.job.status_json).failures >= int(self.option("retries"))

    @property
    def meta(self) -> dict[str, Any]:
        if self._meta is None:
            self._meta = read_spec(self.job.spec_json).meta  # a copy of its own
        return self._meta

    @property
    def scheduled_for(self) -> datetime | None:
        return times.optional_moment(self.spec.scheduled_for)

    @property
    def resources(self) -> Any:
        return self.runner.resources

    @property
    def stopping(self) -> bool:
        self._noticed = self._stop is not None
        return self._noticed

    def check(self) -> None:
        if self.stopping and self._stop:
            raise Stopped(f"Job {self.job.id} {_WHY[self._stop]}.")

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        text = None if message is None else storable(str(message), 1000)
        self._progress = Progress(_amount(done), None if total is None else _amount(total), text)
        self.changed()

    def _once(self, key: str, function: Callable[..., Any], args: tuple[Any, ...], harmless: Errors) -> Any:
        if program.is_async(function) and asyncio._get_running_loop():
            return self._aonce(key, function, args, harmless)
        return program.run(self, effects.once(self, key, function, args, harmless))

    async def _aonce(
        self, key: str, function: Callable[..., Any], args: tuple[Any, ...], harmless: Errors
    ) -> Any:
        return await program.run_async(self, effects.once(self, key, function, args, harmless))

    def complete(self, value: object = None, *, connection: object = None) -> None:
        effects.complete(self, value, connection)[0]()

    async def acomplete(self, value: object = None, *, connection: object = None) -> None:
        await carry(*effects.complete(self, value, connection))

    def changed(self) -> None:
        if not self._note_due:
            self._note_due = True
            self.runner.noted(self)

    def note(self) -> Note:
        self._note_due = False
        return Note(self.job.id, self.job.token, self._progress, self._log())

    def _log(self) -> str | None:
        return self.captured.text() if self.captured else None

    def option(self, name: str) -> Any:
        """The call's own value, or else the task's."""
        value = getattr(self.spec, name)
        return getattr(self.declaration and self.declaration.options, name, 0) if value is None else value

    def start_clock(self) -> Limit | None:
        seconds, verdict = self.option("timeout") or math.inf, Verdict.TIMEOUT
        job = self.job
        if self.spec.deadline:
            left = (deadline_at(self.spec, read_status(job.status_json), job.run_at) or 0) - job.started_at
            if left <= seconds:
                seconds, verdict = max(left, 0), Verdict.DEADLINE
        if seconds == math.inf:
            return None
        self._limit = time.monotonic() + seconds, verdict
        if seconds:
            self.timer = self.runner.loop.call_later(seconds, self.stop, verdict)
        else:
            self.stop(verdict)
        return Limit((job.id, job.token), seconds, verdict)

    def stop(self, verdict: Verdict) -> None:
        if self._stop is None:
            self._stop = verdict
            # A task that is cancelled before its first step would never report. It checks instead.
            if self.future and self._begun:
                self._noticed = True
                self.future.cancel()

    def run(self) -> None:
        token = running.set(self)
        try:
            function, args, kwargs = self._begin()
            value = None
            with self._middleware():
                value = function(*args, **kwargs)
                if type(value) is CoroutineType:  # an `async def` behind a plain decorator
                    value = self.await_on_loop(value)
        except BaseException as error:
            self._end(None, error)
        else:
            self._end(value, None)
        finally:
            running.reset(token)

    def await_on_loop(self, coroutine: CoroutineType[Any, Any, Any]) -> Any:
        value, raised = asyncio.run_coroutine_threadsafe(self._await(coroutine), self.runner.loop).result()
        if raised is not None:
            raise raised
        return value

    async def _await(self, coroutine: CoroutineType[Any, Any, Any]) -> tuple[Any, BaseException | None]:
        """`stop` cancels this task, not the thread's wait for it, which lasts until the code has stopped."""
        outer, self.future = self.future, asyncio.current_task()
        try:
            self.check()
            return await coroutine, None
        except BaseException as error:
            return None, error
        finally:
            coroutine.close()
            self.future = outer

    async def run_async(self) -> None:
        token = running.set(self)
        try:
            function, args, kwargs = self._begin()
            value = None
            with self._middleware():
                value = await function(*args, **kwargs)
        except BaseException as error:
            self._end(None, error)
        else:
            self._end(value, None)
        finally:
            running.reset(token)
            self.future = None  # no cycle is left, so no garbage collection is needed

    def judge(self) -> None:
        self._stop, self.completed = Verdict.TIMEOUT, True  # for all that anyone knows
        self._end(None, Stopped("Its process was replaced."))

    def _begin(self) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
        self._begun = True
        if self._stop:
            self.check()
        if self.declaration is None:
            log.error("The handler process has no task %r. If its code has changed, restart it.", self.task)
            raise Snooze(_UNKNOWN_TASK_WAIT)  # a deploy is not a failure, and another worker may know it
        if self.spec.refusal:
            raise Permanent(self.spec.refusal)
        function = self.declaration.function
        if self.declaration.is_workflow:
            self._replay = Replay(self)
            function = partial(
                workflow.run_async if self.declaration.is_async else workflow.run,
                self,
                self._replay,
                function,
            )
        return function, *self.declaration.signature.decode(self.job.args)

    def _middleware(self) -> contextlib.AbstractContextManager[object]:
        if not self.runner.app.middlewares:
            return _NOTHING
        with contextlib.ExitStack() as stack:
            for middleware in self.runner.app.middlewares:
                stack.enter_context(middleware(self))
            return stack.pop_all()

    def _end(self, value: object, error: BaseException | None) -> None:
        job, stop, result = self.job, self._stop, None
        if stop is None and self._limit and time.monotonic() > self._limit[0]:
            stop = self._limit[1]  # it kept the loop from its timer
        if error is not None and stop is None and self.runner.leaving:
            stop = Verdict.RELEASED
        if stop is Verdict.RELEASED and error is None and not self._noticed:
            stop = None  # it finished its work without knowing
        replay, self._replay = self._replay, None
        if stop is None and replay and replay.suspended:  # whether or not the function has swallowed that
            stop = Verdict.SUSPENDED
        if stop is None and error is None and self.completed:
            # If the receipt has been committed, the rules make a success of this.
            error = RuntimeError("complete() was called, but its transaction was not committed.")
        if stop is None and error is None and self.declaration:
            try:
                result = self.declaration.signature.result.encode(value).decode()
            except Exception as refusal:
                error = Permanent(refusal)  # another attempt would only repeat the job's effects
        text = self._log()
        if stop is None and error is None and job.plain and self._progress is None:
            entry = Entry(job.id, log_entry(job.attempt), text) if text else None
            self.runner.finished(Done(job.id, job.token, result, self.spec.keep, entry))
            return
        ending = Ending(
            job.id, job.token, stop or Verdict.SUCCEEDED, result, progress=self._progress, log=text
        )
        ending.may_have_receipt, ending.recorded = self.completed, bool(replay and replay.recorded)
        if stop is Verdict.TIMEOUT:
            timeout = TimeoutError(f"The attempt timed out after {times.describe(self.option('timeout'))}.")
            timeout.__context__ = error
            self._fail(ending, Verdict.TIMEOUT, timeout)
        elif stop is Verdict.SUSPENDED and replay:
            ending.waits, ending.wakes, ending.error = (
                list(replay.waits.values()),
                replay.status.wakes,
                replay.last_error,
            )
        elif stop is None and isinstance(error, Snooze):
            ending.verdict, ending.delay = Verdict.SNOOZED, error.seconds
        elif stop is None and error is not None:
            while isinstance(error, BaseExceptionGroup) and error.split(_FINAL)[1] is None:
                error = error.exceptions[0]
            self._fail(ending, Verdict.PERMANENT if isinstance(error, _FINAL) else Verdict.FAILED, error)
        self.runner.finished(ending)

    def _fail(self, ending: Ending, verdict: Verdict, error: BaseException) -> None:
        ending.verdict, ending.error, ending.traceback = verdict, error_text(error), traceback_text(error)
        if verdict is not Verdict.PERMANENT and not self.is_last_attempt:
            ending.delay = wait_after(
                self.option("backoff"), read_status(self.job.status_json).failures + 1, error
            )


_NOTHING = contextlib.nullcontext()


def _amount(value: float) -> float:
    if type(value) is int and abs(value) < 2**63:
        return value
    if not math.isfinite(value):
        raise InvalidValue(f"Progress must be a finite number, not {value!r}.")
    return float(value)
