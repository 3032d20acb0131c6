"""Measures that put any system to the same work. Each takes a `Trial` and returns one figure."""

import os
import random
import statistics
import time

from benchmarks.trial import Worker
from rig.waiting import wait_until


def drain(trial, system, *, jobs, concurrency, **options):
    """Jobs a second, from the first handler call until the database holds every outcome."""
    jobs = trial.size(jobs)
    with trial.open(system, **options) as queue:
        queue.fill(jobs)
        rate = drain_rate(queue, jobs, concurrency)
        queue.verify(jobs)
        return rate


def drain_rate(queue, jobs, concurrency, timeout=120):
    settle(queue)
    with Worker(queue, concurrency, every=jobs) as worker:
        first, _ = worker.report()
        worker.report(timeout)
        wait_until(lambda: not queue.busy(), 60, interval=0.002)
        rate = jobs / (time.monotonic() - first)
        queue.retire(worker)
        return rate


def settle(queue):
    """Give PostgreSQL the statistics that autovacuum soon would, and flush what filling left unwritten."""
    if queue.url.startswith("postgresql"):
        import psycopg

        with psycopg.connect(queue.url, autocommit=True) as connection:
            connection.execute("analyze")
    os.sync()


def enqueue(trial, system, *, jobs, bulk=False, **options):
    """Jobs a second, enqueued one at a time or 1,000 a call, with no worker running."""
    jobs = trial.size(jobs)
    with trial.open(system, **options) as queue:
        write = queue.fill if bulk else queue.enqueue_each
        write(10)  # connecting and preparing statements is not part of the rate
        start = time.monotonic()
        write(jobs)
        return jobs / (time.monotonic() - start)


def pickup(trial, system, *, samples, idle):
    """The median milliseconds from calling enqueue to the handler's call, after `idle` seconds of quiet."""
    jitter = random.Random(0)  # so that the samples do not fall in step with a poll
    with trial.open(system) as queue, Worker(queue) as worker:
        queue.enqueue_each(1)
        worker.report()
        waits = []
        for _ in range(trial.size(samples)):
            time.sleep(idle * jitter.uniform(1, 1.1))
            start = time.monotonic()
            queue.enqueue_each(1)
            waits.append(worker.report()[0] - start)
        return 1000 * statistics.median(waits)
