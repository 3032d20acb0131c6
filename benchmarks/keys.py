"""Measures of concurrency keys."""

import contextlib
import time

from benchmarks.costs import CONCURRENCY
from benchmarks.measures import drain_rate, settle
from benchmarks.systems.tenure import Tenure
from benchmarks.trial import Worker
from rig.waiting import wait_until


class Keyed(Tenure):
    """Its jobs take turns over `keys` concurrency keys, each with a limit of 1."""

    def __init__(self, url, keys):
        super().__init__(url)
        self.task = self.task.using(concurrency_key=lambda i: i % keys)


@contextlib.contextmanager
def full_key(queue):
    """Give a task whose key is held, and the worker that holds it. That worker has no room for more."""
    with Worker(queue, 1) as holder:
        queue.app.tasks["hang"].using(concurrency_key="full").enqueue(0)
        holder.report()
        yield queue.task.using(concurrency_key="full")


def drain_beside_blocked(trial, *, jobs, blocked):
    """The drain rate of plain jobs, while a crowd of the same task and queue is blocked behind one key."""
    jobs, blocked = trial.size(jobs), trial.size(blocked)
    with trial.open(Tenure, crowded=True) as queue, full_key(queue) as behind:
        queue.fill(blocked, behind)
        with Worker(queue) as worker:
            wait_until(lambda: not queue.app.jobs.list(state="queued", limit=1), 600, interval=0.2)
            queue.retire(worker)
        if (found := queue.app.jobs.counts()["blocked"]) != blocked:
            raise RuntimeError(f"{blocked} jobs should be blocked, but {found} are")
        while True:
            queue.newest.clear()
            queue.fill(jobs)
            yield drain_rate(queue, jobs, CONCURRENCY)


def start_behind_flood(trial, *, flood):
    """Seconds until another key's job starts, when a worker first sees it behind a flood on a full key."""
    with trial.open(Tenure) as queue, full_key(queue) as behind, Worker(queue) as worker:
        queue.enqueue_each(1)
        worker.report()
        queue.app.queues.pause()  # or the worker would put the flood in line as it arrives
        queue.fill(trial.size(flood), behind)
        queue.task.using(concurrency_key="other").enqueue(0)
        settle(queue)
        start = time.monotonic()
        queue.app.queues.resume()
        return worker.report()[0] - start
