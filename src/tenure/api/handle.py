"""A handle on one job."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from msgspec import Struct

from tenure.errors import ConfigurationError, JobCancelled, JobFailed, JobNotFound
from tenure.model.job import Job, State
from tenure.model.text import shown
from tenure.model.times import Duration, describe, seconds
from tenure.threads import in_thread, to_async

if TYPE_CHECKING:
    from tenure.api.app import App
    from tenure.api.signal import Signal
    from tenure.api.snapshot import JobSnapshot
    from tenure.api.task import Declaration

T = TypeVar("T")
R_co = TypeVar("R_co", covariant=True)


class JobHandle(Struct, Generic[R_co], eq=False):
    _app: App
    _declaration: Declaration | None
    id: int
    created: bool
    """Whether the enqueue that returned this handle made the job."""

    def result(self, timeout: Duration | None = None) -> R_co:
        """Wait for the job to end. Raises `JobFailed`, `JobCancelled`, `JobNotFound` or `TimeoutError`."""
        pauses = self._pauses(timeout)
        while (job := self._ended()) is None:
            time.sleep(next(pauses))
        return self._result_of(job)

    async def aresult(self, timeout: Duration | None = None) -> R_co:
        import asyncio

        pauses = self._pauses(timeout)
        while (job := await in_thread(self._ended)) is None:
            await asyncio.sleep(next(pauses))
        return self._result_of(job)

    def cancel(self) -> bool:
        """Cancel the job, and stop its code if it is running. False if it had already ended."""
        return self._app.jobs.cancel(self.id) == 1

    @overload
    def signal(self, signal: Signal[T], value: T, *, step: str | None = None) -> bool: ...
    @overload
    def signal(self, signal: Signal[None], *, step: str | None = None) -> bool: ...
    def signal(self, signal: Signal[Any], value: Any = None, *, step: str | None = None) -> bool:
        """Send a signal to this workflow. See `app.jobs.signal`."""
        return self._app.jobs.signal(self.id, signal, value, step=step)

    @overload
    async def asignal(self, signal: Signal[T], value: T, *, step: str | None = None) -> bool: ...
    @overload
    async def asignal(self, signal: Signal[None], *, step: str | None = None) -> bool: ...
    async def asignal(self, signal: Signal[Any], value: Any = None, *, step: str | None = None) -> bool:
        return await self._app.jobs.asignal(self.id, signal, value, step=step)

    def get(self) -> JobSnapshot:
        return self._app.jobs.get(self.id)

    acancel = to_async(cancel)
    aget = to_async(get)

    def _pauses(self, timeout: Duration | None) -> Iterator[float]:
        limit = float("inf") if timeout is None else seconds(timeout, "timeout")
        started = time.monotonic()

        def pauses() -> Iterator[float]:
            while (waited := time.monotonic() - started) < limit:
                yield min(0.001 + waited / 5, 0.25, limit - waited)
            raise TimeoutError(
                f"Job {self.id} did not end within {describe(limit)}. It has not been cancelled."
            )

        return pauses()

    def _ended(self) -> Job | None:
        store = self._app.store
        found = store.load([self.id], ()).jobs
        if found and found[0].final:
            found = store.load([self.id], (), payload=True).jobs
        if not found:
            raise JobNotFound(self.id)
        return found[0] if found[0].final else None

    def _result_of(self, job: Job) -> R_co:
        if job.state is not State.SUCCEEDED:
            error = JobFailed if job.state is State.FAILED else JobCancelled
            raise error(job.id, job.task, job.reason or "", job.error)
        result: R_co = self._app.result_codec(job.task, self._declaration).decode(job.result or "null")
        return result

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JobHandle) and (self._app, self.id) == (other._app, other.id)

    def __hash__(self) -> int:
        return hash(self.id)

    def __str__(self) -> str:
        return str(self.id)

    def __repr__(self) -> str:
        return (
            f"<Job {self.id} of {self._declaration.options.name}>"
            if self._declaration
            else f"<Job {self.id}>"
        )


def job_id(value: Any) -> int:
    """Read an id, its text, or anything that has one, such as a handle or a snapshot."""
    value = getattr(value, "id", value)
    if (
        isinstance(value, str)
        and (digits := value.strip().removeprefix("#")).isdecimal()
        and len(digits) < 20
    ):
        value = int(digits)
    if not isinstance(value, int) or isinstance(value, bool) or not 0 <= value < 2**63:
        raise ConfigurationError(f"{shown(value)} is not a job id. An id is a whole number, such as 42.")
    return value
