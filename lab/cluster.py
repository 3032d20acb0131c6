"""The lab's workers and producers. On a server, each reaches the database through a proxy of its own."""

import os
import sys
import threading

from lab import LEASE, ROOT, patches, record
from rig.process import Process
from rig.proxy import Proxy

WORKERS = [
    # Options, and what is wrong with it. From a concurrency of 64 on, an engine has two batches in flight.
    (["--concurrency=30"], ["always-leads"]),
    (["--concurrency=100"], ["always-leads", "fast-clock"]),
    (["--concurrency=200", "--processes=2"], ["slow-clock"]),
]
PRODUCERS = [["fast-clock"], ["slow-clock"]]

_WORKER = [
    *("-m", "tenure", "worker", "--app=lab.tasks:app", "--log-level=warning", "--poll-interval=250ms"),
    *(f"--lease={LEASE}s", f"--drain-timeout={LEASE / 4}s"),
    "--max-recoveries=1000",  # so every job must succeed, however unlucky
]


class Node:
    """A place for one process, which is started again whenever it ends."""

    def __init__(self, name, arguments, patched, url, recorder):
        self.name, self.arguments, self.recorder = name, arguments, recorder
        self.proxy = None if url.startswith("sqlite") else Proxy(url)
        if not self.proxy:  # SQLite has no clock but the machine's
            patched = [patch for patch in patched if not patch.endswith("-clock")]
        self.env = os.environ | {
            "TENURE_DATABASE_URL": self.proxy.url if self.proxy else url,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            record.VARIABLE: str(recorder.pipe_path),
            patches.VARIABLE: " ".join(patched),
        }
        self.lock = threading.Lock()
        """Held by the fault that is at work on it."""
        self.lives = 0
        self.start()

    def start(self):
        self.lives += 1
        folder = self.recorder.path.parent
        arguments = [part.format(name=f"{self.name}-{self.lives}") for part in self.arguments]
        self.process = Process(
            [sys.executable, *arguments], folder / f"{self.name}.log", cwd=folder, env=self.env
        )

    @property
    def ready(self):
        return self.process.poll() is None and self.process.pid in self.recorder.ready

    def revive(self):
        if self.lock.acquire(blocking=False):
            if self.process.poll() is not None:
                self.process.close()
                # One that never got to work could not reach the database, and is right to say so and exit.
                if self.process.pid in self.recorder.ready:
                    self.recorder.note("exit", self.name, self.process.pid, self.process.returncode)
                    self.recorder.ready.discard(self.process.pid)
                self.start()
            self.lock.release()

    def close(self):
        self.process.close()
        if self.proxy:
            self.proxy.close()


class Cluster:
    def __init__(self, stack, server, url, recorder, settings):
        def node(name, arguments, patched):
            made = Node(name, arguments, [*patched, *filter(None, [settings.sabotage])], url, recorder)
            stack.callback(made.close)
            return made

        self.server, self.url, self.recorder = server, url, recorder
        self.lock = threading.Lock()
        """Held by the fault that is at work on the database."""
        self.tune()
        self.workers = [
            node(f"worker{number}", _WORKER + options, patched)
            for number, (options, patched) in enumerate(WORKERS)
        ]
        rate = settings.jobs / settings.seconds / len(PRODUCERS)
        producer = ["-m", "lab.producer", "{name}", str(settings.seed), str(rate)]
        self.producers = [node(f"producer{n}", producer, patched) for n, patched in enumerate(PRODUCERS)]

    def tune(self):
        """MongoDB would keep a killed handler's own transaction open for a minute, and its job with it."""
        if self.url.startswith("mongodb"):
            with self.server.client() as client:
                client.admin.command("setParameter", transactionLifetimeLimitSeconds=int(4 * LEASE))

    @property
    def nodes(self):
        return self.workers + self.producers
