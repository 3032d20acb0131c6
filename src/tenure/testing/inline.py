"""A runner with no engine: it runs one attempt, and returns how it ended."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Callable, Iterator
from types import CoroutineType
from typing import Any, Self

from tenure.api.app import App
from tenure.errors import ConfigurationError
from tenure.model.attempt import Ending
from tenure.runner import lifespan, logs
from tenure.runner.current import Current
from tenure.runner.execution import Execution
from tenure.runner.runner import Runner
from tenure.store.protocol import Claimed, Done, Entry

Ended = tuple[Ending, BaseException | None]


class _Attempt(Execution):
    error: BaseException | None = None

    def await_on_loop(self, coroutine: "CoroutineType[Any, Any, Any]") -> Any:
        loop = self.runner.loop
        return super().await_on_loop(coroutine) if loop.is_running() else loop.run_until_complete(coroutine)

    def step_will_retry(self, error: Exception) -> None:
        self.error = error

    def _fail(self, ending: Ending, verdict: Any, error: BaseException) -> None:
        self.error = error
        super()._fail(ending, verdict, error)


class Inline(Runner):
    @classmethod
    @contextlib.asynccontextmanager
    async def here(cls, app: App) -> AsyncIterator[Self]:
        """On the running event loop, within the app's lifespan."""
        runner = cls(app)
        async with contextlib.AsyncExitStack() as stack:
            runner.resources = await lifespan.enter(app, stack)
            runner._context = contextvars.copy_context()
            stack.callback(runner.threads.close)
            stack.enter_context(logs.capturing())
            yield runner

    @classmethod
    @contextlib.contextmanager
    def on(cls, app: App, loop: asyncio.AbstractEventLoop) -> Iterator[Self]:
        """On a loop that runs only while an async handler does, so sync ones are free to start their own."""
        if asyncio._get_running_loop():
            raise ConfigurationError("In an async test, use `await adrain()`.")
        opened: asyncio.Future[Self] = loop.create_future()
        closing: asyncio.Future[None] = loop.create_future()

        async def hold() -> None:  # one task enters and leaves the lifespan, as some libraries require
            async with cls.here(app) as runner:
                opened.set_result(runner)
                await closing

        holding = loop.create_task(hold())
        either: list[asyncio.Future[Any]] = [opened, holding]
        loop.run_until_complete(asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED))
        try:
            if opened.done():
                yield opened.result()
        finally:
            closing.set_result(None)
            loop.run_until_complete(holding)

    def run(self, job: Claimed) -> Ended:
        if self.app.tasks[job.task].declaration.is_async:
            return self.loop.run_until_complete(self.run_async(job))
        attempt = self._begin(job)
        self._context.copy().run(attempt.run)
        return self._ended(attempt)

    async def run_async(self, job: Claimed) -> Ended:
        attempt, context = self._begin(job), self._context.copy()
        if self.app.tasks[job.task].declaration.is_async:
            attempt.future = running = self.loop.create_task(attempt.run_async(), context=context)
            await running
        else:
            await self.threads.call(context.run, attempt.run)
        return self._ended(attempt)

    def _begin(self, job: Claimed) -> _Attempt:
        job.plain = False  # so that every outcome is an `Ending`
        attempt = _Attempt(self, job)
        attempt.start_clock()
        return attempt

    def _ended(self, attempt: _Attempt) -> Ended:
        if attempt.timer:
            attempt.timer.cancel()
        ending = self._finished.pop()
        assert isinstance(ending, Ending)
        return ending, attempt.error

    @property
    def leaving(self) -> bool:
        return False

    def finished(self, outcome: Done | Ending) -> None:
        self._finished.append(outcome)

    def record(self, token: int, entry: Entry, answer: Callable[[bool], None]) -> None:
        answer(self.app.store.append([(token, entry)])[0])

    def noted(self, execution: Current) -> None:
        """Progress and logs are written when the attempt ends."""
