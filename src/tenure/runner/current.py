"""What a handler sees of its own attempt, as `current()`."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from tenure.api.context import Context, Errors
from tenure.errors import InvalidValue, Stopped
from tenure.model import times
from tenure.model.attempt import Note, Verdict
from tenure.model.job import Progress, read_spec, read_status
from tenure.model.text import storable
from tenure.runner import effects, program
from tenure.runner.logs import Captured
from tenure.store.awaiting import carry
from tenure.store.protocol import Claimed

if TYPE_CHECKING:
    from tenure.api.task import Declaration
    from tenure.runner.runner import Runner

_shared_spec = lru_cache(maxsize=256)(read_spec)
_WHY = {
    Verdict.CANCELLED: "was cancelled",
    Verdict.TIMEOUT: "timed out",
    Verdict.DEADLINE: "reached its deadline",
    Verdict.RELEASED: "is being taken off this worker",
}


class Current(Context):
    # Most attempts never set these, so they cost nothing to start with.
    future: asyncio.Future[None] | None = None
    captured: Captured | None = None
    completed = False
    _progress: Progress | None = None
    _meta: dict[str, Any] | None = None
    _stop: Verdict | None = None
    noticed = False
    """Its code has learnt that it should stop, so what it returns may be unfinished work."""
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
        self.noticed = self._stop is not None
        return self.noticed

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
        return program.run(self, effects.once(self, key, function, args, harmless, blocking=True))

    async def _aonce(
        self, key: str, function: Callable[..., Any], args: tuple[Any, ...], harmless: Errors
    ) -> Any:
        return await program.run_async(
            self, effects.once(self, key, function, args, harmless, blocking=False)
        )

    def complete(self, value: object = None, *, connection: object = None) -> None:
        effects.complete(self, value, connection)[0]()

    async def acomplete(self, value: object = None, *, connection: object = None) -> None:
        await carry(*effects.complete(self, value, connection))

    def step_will_retry(self, error: Exception) -> None:
        """For a test's drain, which may raise the error."""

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


def _amount(value: float) -> float:
    if type(value) is int and abs(value) < 2**63:
        return value
    if not math.isfinite(value):
        raise InvalidValue(f"Progress must be a finite number, not {value!r}.")
    return float(value)
