"""Running a worker from code."""

import asyncio
import atexit
import logging
import signal
import threading
from functools import partial
from typing import Self, Unpack

from tenure.api.app import App
from tenure.api.loading import locate
from tenure.engine.engine import Engine
from tenure.engine.link import Launch
from tenure.engine.settings import WorkerOptions, read_settings
from tenure.engine.vitals import Vitals
from tenure.errors import ConfigurationError
from tenure.rules.presence import ROLES
from tenure.runner import console
from tenure.threads import in_thread, to_async
from tenure.worker.hosts import Child, Embedded

log = logging.getLogger("tenure")

_owner_of_signals = threading.Lock()


class Worker:
    """Runs an app's jobs. Handlers run in this process, unless `processes` is 1 or more.

    `logs` is a format and a level, and has child processes log as `tenure worker` does.
    """

    def __init__(
        self, app: App, *, logs: tuple[console.Format, str] | None = None, **options: Unpack[WorkerOptions]
    ) -> None:
        self.app = app
        self.settings = read_settings(options)
        self._logs = logs
        self._engine: Engine | None = None
        self._failure: BaseException | None = None
        self._starting = threading.Lock()

    def run(self) -> None:
        """Work until SIGTERM or SIGINT, and drain. Raises `SystemExit(1)` if the drain was not clean."""
        if not _owner_of_signals.acquire(blocking=False):
            raise RuntimeError("Another worker owns this process's signals. Use start() for a second one.")
        try:
            if threading.current_thread() is not threading.main_thread():
                raise RuntimeError("run() handles signals, which only the main thread can. Use start().")
            engine = self._new_engine(None)
            requests = iter([engine.drain])
            previous = {
                number: signal.signal(number, lambda *_: next(requests, engine.hurry)())
                for number in (signal.SIGTERM, signal.SIGINT)
            }
            try:
                self._launch(engine)
                while not engine.drained.wait(0.5):  # a signal that another thread took is handled on waking
                    pass
            finally:
                for number, handler in previous.items():
                    signal.signal(number, handler)
        finally:
            _owner_of_signals.release()
        if self._failure:
            raise self._failure
        if not engine.clean:
            raise SystemExit(1)

    def start(self) -> Self:
        """Work in the background, with no signal handler. Returns once jobs are being taken."""
        return self._start(None)

    async def astart(self) -> Self:
        """As `start`, and async handlers run on the caller's event loop."""
        return await in_thread(self._start, asyncio.get_running_loop())

    def drain(self) -> bool:
        """Stop claiming, wait for running jobs, and requeue those that outlast the timeout.

        Returns whether none had to be. It may be called again, and from any thread.
        """
        if self._engine is None:
            return True
        self._engine.drain()
        self._engine.drained.wait()
        return self._engine.clean

    adrain = to_async(drain)

    def is_leader(self, role: str) -> bool:
        if role not in ROLES:
            raise ConfigurationError(f"There is no role {role!r}. There are: {', '.join(ROLES)}.")
        return self._engine is not None and self._engine.leadership.leads(role)

    def vitals(self) -> Vitals:
        """For liveness and readiness checks. This does not touch the database."""
        return self._engine.vitals() if self._engine else Vitals()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.drain()

    async def __aenter__(self) -> Self:
        return await self.astart()

    async def __aexit__(self, *_: object) -> None:
        await self.adrain()

    def _start(self, loop: asyncio.AbstractEventLoop | None) -> Self:
        engine = self._new_engine(loop)
        self._launch(engine)
        while not engine.ready.wait(0.01) and not engine.drained.is_set():
            pass
        if self._failure:
            raise self._failure
        return self

    def _hurry(self) -> None:
        if self._engine:
            self._engine.hurry()

    def _new_engine(self, loop: asyncio.AbstractEventLoop | None) -> Engine:
        launch: Launch = partial(Embedded, self.app, loop, self._hurry)
        if self.settings.processes:
            launch = partial(Child, locate(self.app), self._logs)
        with self._starting:
            if self._engine and not self._engine.drained.is_set():
                raise RuntimeError("This worker is already running.")
            self._engine, self._failure = Engine(self.app, self.settings, launch), None
            return self._engine

    def _launch(self, engine: Engine) -> None:
        def run() -> None:
            try:
                engine.run()
            except BaseException as error:
                self._failure, engine.clean = error, False
                if engine.ready.is_set():
                    log.exception("The worker has failed.")
            finally:
                atexit.unregister(leave)
                engine.drained.set()

        def leave() -> None:
            """The program is exiting without a drain, or with stuck threads. That is not a crash."""
            engine.hurry()
            engine.abandon()
            thread.join()

        thread = threading.Thread(target=run, name="tenure-engine", daemon=True)
        atexit.register(leave)
        thread.start()
