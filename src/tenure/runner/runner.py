"""The runner: it takes jobs from the engine, starts their attempts, and reports in batches."""

import asyncio
import contextlib
import contextvars
import socket
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import cast

from tenure import wire
from tenure.api.app import App
from tenure.model.attempt import Ending, Verdict
from tenure.runner import lifespan, logs
from tenure.runner.current import Current
from tenure.runner.execution import Execution
from tenure.runner.failures import error_text
from tenure.store.protocol import Claimed, Done, Entry, Lease
from tenure.threads import Threads

_NOTE_INTERVAL = 0.2
_LAST_REPORTS = 3.0


class Runner(asyncio.Protocol):
    """All of this runs on the event loop, but any thread may call `finished`, `record` and `noted`."""

    def __init__(self, app: App) -> None:
        self.app = app
        self.resources: object = None
        self.loop = asyncio.get_running_loop()
        self.threads = Threads("tenure-handler")
        self._reader: wire.Reader[wire.ToRunner] = wire.Reader(wire.ToRunner)
        self._running: dict[Lease, Execution] = {}
        self._finished: deque[Done | Ending] = deque()
        self._steps: deque[tuple[int, Entry]] = deque()
        self._answers: dict[wire.StepKey, Callable[[bool], None]] = {}
        self.winding_down = False
        """Workflows should stop between steps."""
        self._report_due = False
        self._noted: deque[Current] = deque()
        self._notes_due = False
        self._closed = asyncio.Event()

    async def serve(self, link: socket.socket, hurry: Callable[[], None] = lambda: None) -> None:
        """Run until the engine says so, or is gone. If the loop ends first, `hurry` tells the engine."""
        self._serving = asyncio.current_task()
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(link.close)
            try:
                self.resources = await lifespan.enter(self.app, stack)
            except Exception as error:
                logs.log.exception("The app's lifespan failed")
                link.sendall(wire.frame(wire.Ready(f"The app's lifespan failed: {error_text(error)}")))
                return
            self._context = contextvars.copy_context()
            stack.callback(self.threads.close)
            stack.enter_context(logs.capturing())
            # A job may be waiting already. If it crashes this process, that must count as its crash.
            link.sendall(wire.frame(wire.Ready()))
            await self.loop.create_connection(lambda: self, sock=link.dup())
            stack.callback(self._transport.abort)
            try:
                await self._closed.wait()
            except asyncio.CancelledError:
                hurry()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._closed.wait(), _LAST_REPORTS)

    @property
    def leaving(self) -> bool:
        """Whether the host program is ending this loop, and so cancels every task on it."""
        return bool(self._serving and self._serving.cancelling())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        for execution in self._running.values():
            execution.stop(Verdict.RELEASED)
        while self._answers:
            self._answers.popitem()[1](False)
        self._closed.set()

    def data_received(self, data: bytes) -> None:
        for message in self._reader.feed(data):
            match message:
                case wire.Start(jobs):
                    self._start(jobs)
                case wire.Stop(lease, verdict) if lease in self._running:
                    self._running[lease].stop(verdict)
                case wire.Recorded(answers):
                    for key, recorded in answers:
                        self._answers.pop(key)(recorded)
                case wire.WindDown():
                    self.winding_down = True
                case wire.Judge(job):
                    Execution(self, job).judge()
                case wire.Close():
                    self._closed.set()

    def _start(self, jobs: list[Claimed]) -> None:
        executions = [Execution(self, job) for job in jobs]
        # The engine hears of time limits first, because a handler may never give this loop another turn.
        if limits := [limit for execution in executions if (limit := execution.start_clock())]:
            self._send(wire.Report(limits=limits))
        for execution in executions:
            self._running[execution.job.id, execution.job.token] = execution
            if execution.declaration and execution.declaration.is_async:
                execution.future = self.loop.create_task(execution.run_async(), context=self._context.copy())
            else:
                self.threads.submit(partial(self._context.copy().run, execution.run))

    @property
    def has_one_job(self) -> bool:
        return len(self._running) == 1

    def runs_on_loop(self, lease: Lease) -> bool:
        execution = self._running.get(lease)
        return execution is not None and execution.future is not None

    def finished(self, outcome: Done | Ending) -> None:
        self._finished.append(outcome)
        self._report_soon()

    def record(self, token: int, entry: Entry, answer: Callable[[bool], None]) -> None:
        """Have the engine record a step. Those of all workflows here share its round trips."""
        if self._closed.is_set():
            answer(False)
            return
        self._answers[entry.job, token, entry.name] = answer
        self._steps.append((token, entry))
        self._report_soon()

    def _report_soon(self) -> None:
        if not self._report_due:
            self._report_due = True
            self._soon(self._report)

    def _report(self) -> None:
        self._report_due = False
        report = wire.Report(steps=[self._steps.popleft() for _ in range(len(self._steps))])
        while self._finished:
            outcome = self._finished.popleft()
            execution = self._running.pop((outcome.id, outcome.token), None)
            if execution and execution.timer:
                execution.timer.cancel()
            if isinstance(outcome, Done):
                report.done.append(outcome)
            else:
                report.endings.append(outcome)
        if report.done or report.endings or report.steps:
            self._send(report)

    def noted(self, execution: Current) -> None:
        """The attempt has new progress or log lines."""
        self._noted.append(execution)
        if not self._notes_due:
            self._notes_due = True
            self._soon(partial(self.loop.call_later, _NOTE_INTERVAL, self._report_notes))

    def _report_notes(self) -> None:
        self._notes_due = False
        noted = [self._noted.popleft() for _ in range(len(self._noted))]
        if notes := [one.note() for one in noted if (one.job.id, one.job.token) in self._running]:
            self._send(wire.Report(notes=notes))

    def _soon(self, callback: Callable[[], object]) -> None:
        try:
            self.loop.call_soon_threadsafe(callback, context=self._context)
        except RuntimeError:
            return  # a stuck handler has outlived its worker

    def _send(self, message: wire.Message) -> None:
        if not self._transport.is_closing():
            self._transport.write(wire.frame(message))


def run_loop(app: App, link: socket.socket) -> None:
    """Serve on a new event loop in this thread."""

    async def serve() -> None:
        await Runner(app).serve(link)

    try:
        from uvloop import new_event_loop
    except ImportError:
        from asyncio import new_event_loop  # type: ignore[assignment]
    with contextlib.closing(new_event_loop()) as loop:
        serving = loop.create_task(serve())
        while not serving.done():
            # asyncio lets these two out of any task that a handler started, and so out of the loop.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_until_complete(serving)
