"""A subprocess in its own session, with its output in a file."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import psutil

from rig import reaper
from rig.waiting import wait_until


class Process(subprocess.Popen):
    """A `Popen` (`pid`, `poll()`, `send_signal()`, `terminate()`, `kill()`) that leads a process group.

    Leaving a `with` block, or `close()`, ends the whole group with `last_signal`.
    """

    def __init__(self, command, log, *, last_signal=signal.SIGKILL, **options):
        self.log, self.last_signal, self.closed = Path(log), last_signal, False
        with self.log.open("ab") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            super().__init__([str(part) for part in command], start_new_session=True, **streams | options)
        reaper.watch(self.pid, last_signal)

    def __exit__(self, *error):
        self.close()

    @property
    def output(self):
        """All that the process and its children have written to stdout and stderr so far."""
        return self.log.read_text(errors="replace")

    def wait_for_output(self, text, timeout=20):
        __tracebackhide__ = True
        wait_until(lambda: self.poll() is not None or text in self.output, timeout)
        assert text in self.output, f"The process exited with {self.returncode} and never printed {text!r}"

    def wait(self, timeout=30):
        """Return the exit status, or raise `subprocess.TimeoutExpired`."""
        return super().wait(timeout)

    def stop(self, timeout=30):
        """Send SIGTERM to the process alone, and return its exit status."""
        self.terminate()
        return self.wait(timeout)

    def children(self):
        """The live descendants, as `psutil.Process` objects."""
        try:
            return psutil.Process(self.pid).children(recursive=True)
        except psutil.NoSuchProcess:
            return []

    def signal_all(self, number):
        """Signal the process and all its descendants, as when a machine freezes, resumes or dies."""
        children = self.children() if self.returncode is None else []
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)
        for child in children:
            with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
                if os.getpgid(child.pid) != self.pid:
                    child.send_signal(number)

    def close(self):
        if not self.closed:
            self.closed = True
            self.signal_all(self.last_signal)
            self.wait()
            reaper.forget(self.pid)


def alive(pid):
    """Whether a process still runs. A zombie does not: in a container, nothing may ever collect it."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
