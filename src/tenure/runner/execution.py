"""One attempt of one job, from its arguments to its outcome."""

import asyncio
import math
import time
from functools import partial
from types import CoroutineType
from typing import Any

from tenure.api.context import Permanent, Snooze, running
from tenure.errors import StepFailed, Stopped
from tenure.model import times
from tenure.model.attempt import Ending, Verdict, log_entry
from tenure.model.job import deadline_at, read_status
from tenure.runner import workflow
from tenure.runner.current import Current
from tenure.runner.failures import error_text, traceback_text, wait_after
from tenure.runner.logs import log
from tenure.runner.middleware import around
from tenure.runner.replay import Replay
from tenure.store.protocol import Done, Entry
from tenure.wire import Limit

_UNKNOWN_TASK_WAIT = 10
_FINAL = (Permanent, StepFailed)
"""A failed step has had its retries, and a replay would only raise the same again."""


class Execution(Current):
    # Most attempts never set these, so they cost nothing to start with.
    timer: asyncio.TimerHandle | None = None
    _replay: Replay | None = None
    _limit: tuple[float, Verdict] | None = None
    _begun = False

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

    @property
    def timed_out(self) -> bool:
        if self._stop is None:
            return self._limit is not None and time.monotonic() > self._limit[0]
        return self._stop in (Verdict.TIMEOUT, Verdict.DEADLINE)

    def stop(self, verdict: Verdict) -> None:
        if self._stop is None:
            self._stop = verdict
            # A task that is cancelled before its first step would never report. It checks instead.
            if self.future and self._begun:
                self.noticed = True
                self.future.cancel()

    def run(self) -> None:
        token = running.set(self)
        try:
            function, args, kwargs = self._begin()
            value = None
            with around(self.runner.app.middlewares, self):
                value = function(*args, **kwargs)
                if type(value) is CoroutineType:  # an `async def` behind a plain decorator
                    value = self.await_on_loop(value)
        except BaseException as error:
            self._end(None, error)
        else:
            self._end(value, None)
        finally:
            running.reset(token)

    async def run_async(self) -> None:
        token = running.set(self)
        try:
            function, args, kwargs = self._begin()
            value = None
            with around(self.runner.app.middlewares, self):
                value = await function(*args, **kwargs)
        except BaseException as error:
            self._end(None, error)
        else:
            self._end(value, None)
        finally:
            running.reset(token)
            self.future = None  # no cycle is left, so no garbage collection is needed

    def judge(self) -> None:
        """Report the timeout of an attempt whose own process was killed for not stopping."""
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
            run = workflow.run_async if self.declaration.is_async else workflow.run
            function = partial(run, self, self._replay, function)
        return function, *self.declaration.signature.decode(self.job.args)

    def _end(self, value: object, error: BaseException | None) -> None:
        """A stop outranks what the handler did. A plain success is a `Done`, which skips the rules."""
        job, stop, result = self.job, self._stop, None
        if stop is None and self._limit and time.monotonic() > self._limit[0]:
            stop = self._limit[1]  # it kept the loop from its timer
        if error is not None and stop is None and self.runner.leaving:
            stop = Verdict.RELEASED
        if stop is Verdict.RELEASED and error is None and not self.noticed:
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
        self._describe(ending, error, replay)
        self.runner.finished(ending)

    def _describe(self, ending: Ending, error: BaseException | None, replay: Replay | None) -> None:
        """Add what the rules need: what a workflow waits for, or the error and the wait after it."""
        if ending.verdict is Verdict.TIMEOUT:
            timeout = TimeoutError(f"The attempt timed out after {times.describe(self.option('timeout'))}.")
            timeout.__context__ = error
            self._fail(ending, Verdict.TIMEOUT, timeout)
        elif ending.verdict is Verdict.SUSPENDED and replay:
            ending.waits, ending.wakes = list(replay.waits.values()), replay.status.wakes
            ending.error = replay.last_error
        elif ending.verdict is not Verdict.SUCCEEDED or error is None:
            return
        elif isinstance(error, Snooze):
            ending.verdict, ending.delay = Verdict.SNOOZED, error.seconds
        else:
            while isinstance(error, BaseExceptionGroup) and error.split(_FINAL)[1] is None:
                error = error.exceptions[0]
            self._fail(ending, Verdict.PERMANENT if isinstance(error, _FINAL) else Verdict.FAILED, error)

    def _fail(self, ending: Ending, verdict: Verdict, error: BaseException) -> None:
        ending.verdict, ending.error, ending.traceback = verdict, error_text(error), traceback_text(error)
        if verdict is not Verdict.PERMANENT and not self.is_last_attempt:
            ending.delay = wait_after(
                self.option("backoff"), read_status(self.job.status_json).failures + 1, error
            )
