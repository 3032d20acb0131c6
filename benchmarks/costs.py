"""Measures of Tenure alone: recovery, idle cost, and speed on a large database."""

import os
import signal
import subprocess
import sys
import time

from benchmarks.measures import drain_rate, settle
from benchmarks.systems.tenure import Tenure
from benchmarks.trial import Worker

CONCURRENCY = 100
CROWDS = ("queued", "finished", "scheduled", "paused", "unknown")


def rerun_after_node_kill(trial):
    """Seconds to a job's next start. This is the slow case: a fresh lease, a dead leader, a cold start."""
    with trial.open(Tenure, task="hang") as queue, Worker(queue) as doomed:
        queue.enqueue_each(1)
        doomed.report()
        killed = time.monotonic()
        doomed.signal_all(signal.SIGKILL)
        with Worker(queue) as successor:
            return successor.report()[0] - killed


def rerun_after_runner_kill(trial):
    """Seconds to a job's next start, when only the process that ran its handler is killed."""
    with trial.open(Tenure, task="hang") as queue, Worker(queue) as worker:
        queue.enqueue_each(1)
        _, runner = worker.report()
        killed = time.monotonic()
        os.kill(runner, signal.SIGKILL)
        return worker.report()[0] - killed


def idle(trial, *, seconds, figure):
    """For all the processes of a worker that ran one job: "cpu" in percent of a core, or "memory" in MB."""
    with trial.open(Tenure) as queue, Worker(queue) as worker:
        queue.enqueue_each(1)
        worker.report()
        time.sleep(1)
        cpu = worker.cpu_over(trial.size(seconds))
        return cpu if figure == "cpu" else worker.megabytes()


IMPORT = """
import sys, time
start = time.perf_counter()
from tenure import App
print(1000 * (time.perf_counter() - start))
heavy = {"psycopg", "pymongo", "typer", "click", "rich", "starlette", "uvicorn", "jinja2"} & set(sys.modules)
sys.exit(f"Importing tenure loaded {sorted(heavy)}" if heavy else 0)
"""


def import_time(trial):
    """Milliseconds to import Tenure in a new interpreter. Fails if a driver, CLI or web library came too."""
    subprocess.check_output([sys.executable, "-c", IMPORT])  # writes the bytecode
    return float(subprocess.check_output([sys.executable, "-c", IMPORT]))


def crowded_drain(trial, *, jobs, crowd, others):
    """The drain rate beside a crowd of other jobs. The crowd is slow to make, so all the runs share it."""
    jobs, others = trial.size(jobs), trial.size(others)
    with trial.open(Tenure, crowded=True) as queue:
        gather(queue, crowd, others)
        while True:
            queue.fill(jobs)
            yield backlog_rate(queue, jobs) if crowd == "queued" else drain_rate(queue, jobs, CONCURRENCY)


def gather(queue, crowd, others):
    if crowd == "scheduled":
        queue.fill(others, queue.task.using(delay="30 days"))
    elif crowd == "paused":
        queue.app.queues.pause("held")
        queue.fill(others, queue.task.using(queue="held"))
    elif crowd == "unknown":
        queue.fill(others, queue.app.task(name="unknown")(unknown))
    else:
        queue.fill(others)
    if crowd == "finished":
        drain_rate(queue, others, 1000, timeout=1800)


def unknown(i: int) -> None:
    """A task that the worker's app does not have."""


def backlog_rate(queue, jobs):
    """This queue never empties. But a job starts only in a free place, so calls also count outcomes."""
    settle(queue)
    with Worker(queue, CONCURRENCY, every=jobs + CONCURRENCY) as worker:
        first, _ = worker.report()
        last, _ = worker.report()
        queue.retire(worker)
        return jobs / (last - first)
