"""The two places where a runner can run: a child process, or the engine's own."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence

import psutil

from tenure.api.app import App
from tenure.runner.runner import Runner, run_loop


class Child:
    """A new interpreter, not a fork: it shares no lock, thread or connection with the engine."""

    def __init__(self, app: Sequence[str], logs: Sequence[str] | None, link: socket.socket) -> None:
        settings = {"app": app, "logs": logs, "link": link.fileno(), "path": sys.path, "engine": os.getpid()}
        # The child inherits this mask, so a signal to the whole group cannot end it while it starts.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tenure.runner"],
                env={**os.environ, "TENURE_RUNNER": json.dumps(settings)},
                stdin=subprocess.DEVNULL,
                pass_fds=[link.fileno()],
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        link.close()
        self._details = psutil.Process(self._process.pid)

    def exit_reason(self) -> str | None:
        status = self._process.poll()
        if status is None:
            return None
        return f"exited with status {status}" if status >= 0 else f"was killed by {_signal_name(-status)}"

    def kill(self) -> bool:
        if self._process.poll() is None:
            with contextlib.suppress(psutil.Error):
                self._details.suspend()  # so that it starts no more programs of its own
                for descendant in self._details.children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        descendant.kill()
            self._process.kill()
            self._process.wait()
        return True

    def memory(self) -> int:
        try:
            return self._details.memory_info().rss
        except psutil.Error:
            return 0


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"


class Embedded:
    """On the host program's event loop, or else on a thread with a loop of its own."""

    def __init__(
        self, app: App, loop: asyncio.AbstractEventLoop | None, hurry: Callable[[], None], link: socket.socket
    ) -> None:
        async def serve() -> None:
            await Runner(app).serve(link, hurry)

        if loop is None:
            thread = threading.Thread(target=run_loop, args=(app, link), name="tenure-runner", daemon=True)
            thread.start()
            self._alive = thread.is_alive
        else:
            serving = asyncio.run_coroutine_threadsafe(serve(), loop)
            self._alive = lambda: not serving.done() and not loop.is_closed()

    def exit_reason(self) -> str | None:
        return None if self._alive() else "lost its event loop"

    def kill(self) -> bool:
        return False

    def memory(self) -> int:
        return 0
