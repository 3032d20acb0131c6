"""Measures of the other ways in: the command line, HTTP, the ORMs, and a database across a network."""

import contextlib
import os
import statistics
import subprocess
import sys
import time

from benchmarks import ROOT
from benchmarks.dashboard import TENURE, serving
from benchmarks.measures import drain_rate
from benchmarks.systems.tenure import Tenure
from benchmarks.trial import Worker
from rig.proxy import Proxy, hang_up


def timed(work, count):
    """Seconds for each of `count` calls, after one that is not counted."""
    work(0)
    times = []
    for i in range(count):
        start = time.monotonic()
        work(i)
        times.append(time.monotonic() - start)
    return times


def rate(work, count):
    return count / sum(timed(work, count))


def result(trial, *, samples):
    """The median milliseconds from calling `enqueue` until `result` returns."""
    with trial.open(Tenure) as queue, Worker(queue, every=10**9):
        return 1000 * statistics.median(
            timed(lambda i: queue.task.enqueue(i).result(60), trial.size(samples))
        )


def command(trial, *, arguments):
    """Milliseconds for a whole `tenure` process, with one job due."""
    with trial.open(Tenure) as queue:
        env = os.environ | {"TENURE_DATABASE_URL": queue.url, "TENURE_APP": f"{Tenure.__module__}:app"}

        def run(i):
            queue.task.enqueue(i)
            quiet = env | {"BENCH_PIPE": os.devnull}
            subprocess.run([*TENURE, *arguments], cwd=ROOT, env=quiet, capture_output=True, check=True)

        return 1000 * statistics.median(timed(run, 3))


def http_enqueue(trial, *, jobs):
    """One request and one connection for each job."""
    with trial.open(Tenure) as queue, serving(queue, warm=()) as fetch:
        return rate(lambda i: fetch("/api/jobs", {"task": "noop", "arguments": {"i": i}}), trial.size(jobs))


def sqlalchemy_enqueue(trial, *, jobs):
    """One session and one commit for each job."""
    from sqlalchemy import create_engine
    from sqlalchemy.orm import Session

    with trial.open(Tenure) as queue:
        engine = create_engine(queue.url.replace("postgresql:", "postgresql+psycopg:"))

        def enqueue(i):
            with Session(engine) as session, session.begin():
                queue.task.using(connection=session).enqueue(i)

        try:
            return rate(enqueue, trial.size(jobs))
        finally:
            engine.dispose()


def django_enqueue(trial, *, jobs):
    """One `atomic()` for each job. Django is set up once in a process, so this has its own."""
    with trial.server.database() as url:
        command = [sys.executable, "-m", "benchmarks.systems.django", url, str(trial.size(jobs))]
        return float(subprocess.check_output(command, cwd=ROOT))


class Distant(Proxy):
    """Holds each request back for a millisecond."""

    def forward(self, source, sink):
        delay = 0.001 if source.getsockname() == self.address else 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                if delay:
                    time.sleep(delay)
                sink.sendall(data)
        hang_up(source, sink)


def distant_drain(trial, system, *, jobs, concurrency):
    jobs = trial.size(jobs)
    with (
        trial.server.database() as url,
        contextlib.closing(Distant(url)) as proxy,
        contextlib.closing(system(proxy.url)) as queue,
    ):
        queue.fill(jobs)
        return drain_rate(queue, jobs, concurrency)
