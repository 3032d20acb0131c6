"""What a measure works with: new databases, workers on them, and the handlers' reports."""

import contextlib
import os
import select
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import ROOT
from benchmarks.meter import REPORT
from rig.process import Process


class Trial:
    def __init__(self, server, scale):
        self.server, self.scale = server, scale

    def size(self, full):
        """A number of jobs or samples, after `--scale`."""
        return max(2, round(full * self.scale))

    @contextlib.contextmanager
    def open(self, system, **options):
        """A `System` on a new database."""
        with self.server.database() as url, contextlib.closing(system(url, **options)) as opened:
            yield opened


class Worker(Process):
    """A system's worker, which reports its first handler call and then one in `every`."""

    def __init__(self, system, concurrency=20, every=1):
        self.folder = tempfile.TemporaryDirectory(prefix="tenure-bench-")
        folder = Path(self.folder.name)
        os.mkfifo(folder / "pipe")
        self.pipe = os.open(folder / "pipe", os.O_RDWR)  # a writer too, so that it never reads as closed
        env = {
            "TENURE_DATABASE_URL": system.url,
            "BENCH_PIPE": str(folder / "pipe"),
            "BENCH_EVERY": str(every),
        }
        command = [sys.executable, "-m", *system.worker(concurrency)]
        super().__init__(command, folder / "log", cwd=ROOT, env=os.environ | env)

    def report(self, timeout=120):
        """Wait for the next report, and return the time of that call and its process id."""
        deadline = time.monotonic() + timeout
        while not select.select([self.pipe], [], [], 1)[0]:
            if self.poll() is not None or time.monotonic() > deadline:
                what = f"was silent for {timeout} s" if self.returncode is None else "exited"
                raise RuntimeError(f"The worker {what}. Its last output:\n{self.output[-3000:]}")
        return REPORT.unpack(os.read(self.pipe, REPORT.size))

    def processes(self):
        return [psutil.Process(self.pid), *self.children()]

    def cpu_over(self, seconds):
        """Percent of a core, for all its processes."""
        processes = self.processes()
        for process in processes:
            process.cpu_percent()  # the next call gives the share since this one
        time.sleep(seconds)
        return sum(process.cpu_percent() for process in processes)

    def megabytes(self):
        return sum(process.memory_info().rss for process in self.processes()) / 1e6

    def __exit__(self, *error):
        self.close()
        os.close(self.pipe)
        self.folder.cleanup()
