"""One attempt of one job, from its arguments to its outcome."""

from __future__ import annotations

import asyncio
import contextlib
import math
import random
import time
import traceback
from datetime import datetime
from functools import lru_cache
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from tenure.api.context import Context, Permanent, Snooze, running
from tenure.errors import InvalidValue, Stopped
from tenure.model import backoff, times
from tenure.model.attempt import Ending, Note, Verdict, log_entry
from tenure.model.job import Progress, deadline_at, read_spec, read_status
from tenure.model.text import storable
from tenure.runner.logs import Captured, log
from tenure.store.protocol import Claimed, Done, Entry
from tenure.wire import Limit

if TYPE_CHECKING:
    from tenure.api.task import Declaration
    from tenure.runner.runner import Runner

_shared_spec = lru_cache(maxsize=256)(read_spec)
_UNKNOWN_TASK_WAIT = 10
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
        return read_status(self.job.status_json).failures >= int(self._option("retries"))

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

    def changed(self) -> None:
        if not self._note_due:
            self._note_due = True
            self.runner.noted(self)

    def note(self) -> Note:
        self._note_due = False
        return Note(self.job.id, self.job.token, self._progress, self._log())

    def _log(self) -> str | None:
        return self.captured.text() if self.captured else None

    def _option(self, name: str) -> Any:
        """The call's own value, or else the task's."""
        value = getattr(self.spec, name)
        return getattr(self.declaration and self.declaration.options, name, 0) if value is None else value

    def start_clock(self) -> Limit | None:
        seconds, verdict = self._option("timeout") or math.inf, Verdict.TIMEOUT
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
                    awaited = asyncio.run_coroutine_threadsafe(self._await(value), self.runner.loop)
                    value, raised = awaited.result()
                    if raised is not None:
                        raise raised
        except BaseException as error:
            self._end(None, error)
        else:
            self._end(value, None)
        finally:
            running.reset(token)

    async def _await(self, coroutine: CoroutineType[Any, Any, Any]) -> tuple[Any, BaseException | None]:
        """`stop` cancels this task, not the thread's wait for it, which lasts until the code has stopped."""
        self.future = asyncio.current_task()
        try:
            self.check()
            return await coroutine, None
        except BaseException as error:
            return None, error
        finally:
            coroutine.close()
            self.future = None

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
        self._stop = Verdict.TIMEOUT
        self._end(None, Stopped("Its process was replaced."))

    def _begin(self) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
        self._begun = True
        if self._stop:
            self.check()
        if self.declaration is None:
            log.error("The handler process has no task %r. If its code has changed, restart it.", self.task)
            raise Snooze(_UNKNOWN_TASK_WAIT)  # a deploy is not a failure, and another worker may know it
        if self.spec.damaged:
            raise Permanent("The job's stored options are damaged and cannot be read.")
        return self.declaration.function, *self.declaration.signature.decode(self.job.args)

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
        if stop is Verdict.TIMEOUT:
            timeout = TimeoutError(f"The attempt timed out after {times.describe(self._option('timeout'))}.")
            timeout.__context__ = error
            self._fail(ending, Verdict.TIMEOUT, timeout)
        elif stop is None and isinstance(error, Snooze):
            ending.verdict, ending.delay = Verdict.SNOOZED, error.seconds
        elif stop is None and error is not None:
            self._fail(ending, Verdict.PERMANENT if isinstance(error, Permanent) else Verdict.FAILED, error)
        self.runner.finished(ending)

    def _fail(self, ending: Ending, verdict: Verdict, error: BaseException) -> None:
        ending.verdict, ending.error, ending.traceback = verdict, error_text(error), traceback_text(error)
        if verdict is not Verdict.PERMANENT and not self.is_last_attempt:
            ending.delay = wait_after(
                self._option("backoff"), read_status(self.job.status_json).failures + 1, error
            )


_NOTHING = contextlib.nullcontext()


def wait_after(policy: Any, failure: int, error: BaseException) -> float:
    if callable(policy):
        try:
            return times.seconds(policy(failure, error), "The backoff function's result")
        except BaseException:
            log.exception("The task's backoff function failed, so the default backoff is used")
            policy = backoff.DEFAULT
    return backoff.delay(policy, failure, random.random())


def error_text(error: BaseException) -> str:
    try:
        message = str(error)
    except BaseException:
        message = "(its text could not be made)"
    return storable(f"{type(error).__name__}: {message}" if message else type(error).__name__, 2000)


def traceback_text(error: BaseException) -> str:
    frames = error.__traceback__
    try:
        # The first frame is the runner's own.
        return storable(
            "".join(traceback.format_exception(type(error), error, frames and frames.tb_next)), 16_000
        )
    except BaseException:
        return error_text(error)


def _amount(value: float) -> float:
    if type(value) is int and abs(value) < 2**63:
        return value
    if not math.isfinite(value):
        raise InvalidValue(f"Progress must be a finite number, not {value!r}.")
    return float(value)
