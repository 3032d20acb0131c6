"""Producers and 8 workers at a steady rate on PostgreSQL: do waiting time, memory and size level off?

This is also the app that the workers load. The exit status is 1 if a job is lost or something keeps growing.
"""

import argparse
import contextlib
import os
import statistics
import sys
import threading
import time

import psutil
import psycopg

from benchmarks.trial import Worker
from rig.servers import Postgres
from rig.waiting import wait_until
from tenure import App

WORKERS, PRODUCERS, BATCH = 8, 4, 10
RETENTION = 60
LINE = "{:>7}{:>9}{:>13}{:>13}{:>12}{:>12}"
SIZE = """select sum(pg_total_relation_size(oid)) from pg_class
          where relkind = 'r' and relnamespace = 'tenure'::regnamespace"""
REQUESTS = "select xact_commit + xact_rollback from pg_stat_database where datname = current_database()"
WAITS = """select count(*), percentile_cont(array[0.5, 0.99]) within group (order by started_at - created_at)
           from tenure.history where state = 'succeeded' and finished_at > tenure.now() - %s"""

app = App(retention={"succeeded": RETENTION})


@app.task(name="noop")
async def noop(i: int) -> None:
    """The work is all Tenure's."""


class Fleet:
    def __init__(self, url):
        self.url = url

    def worker(self, concurrency):
        return ["tenure", "worker", "--app", "benchmarks.soak:app", "--concurrency", concurrency]


def produce(rate, stop, sent):
    """Half of the jobs go one at a time, and half in calls of ten."""
    due = time.monotonic()
    while not stop.wait(max(due - time.monotonic(), 0)):
        jobs = [noop.prepare(i) for i in range(BATCH if len(sent) % (BATCH + 1) == 0 else 1)]
        sent.append(len(app.enqueue_many(jobs)))
        due += len(jobs) / rate


def cpu_seconds(postmaster):
    """Of the server's processes, those that have ended too."""
    total = sum(postmaster.cpu_times()[:4])
    for child in postmaster.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def soak(url, minutes, rate):
    stop, sent = threading.Event(), [[] for _ in range(PRODUCERS)]
    producers = [threading.Thread(target=produce, args=(rate / PRODUCERS, stop, one)) for one in sent]
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Worker(Fleet(url))) for _ in range(WORKERS)]
        wait_until(lambda: len(app.workers.list()) == WORKERS, 120)
        sql = stack.enter_context(psycopg.connect(url, autocommit=True)).execute
        postmaster = psutil.Process(sql("select pg_backend_pid()").fetchone()[0]).parent()
        cpu, requests, started = cpu_seconds(postmaster), sql(REQUESTS).fetchone()[0], time.monotonic()
        stack.callback(stop.set)
        for producer in producers:
            producer.start()
        print(LINE.format("minute", "jobs/s", "wait p50 ms", "wait p99 ms", "workers MB", "tables MB"))
        samples = []
        for minute in range(1, minutes + 1):
            time.sleep(started + 60 * minute - time.monotonic())
            jobs, (median, worst) = sql(WAITS, [RETENTION - 5]).fetchone()
            memory, size = sum(one.megabytes() for one in workers), float(sql(SIZE).fetchone()[0]) / 1e6
            samples.append((1000 * median, memory, size))
            figures = jobs / (RETENTION - 5), 1000 * median, 1000 * worst, memory, size
            print(LINE.format(minute, *(f"{figure:,.1f}" for figure in figures)), flush=True)
        stop.set()
        for producer in producers:
            producer.join()
        wait_until(lambda: not app.jobs.list(state=["queued", "running"], limit=1), 60)
        jobs, cpu = sum(map(sum, sent)), cpu_seconds(postmaster) - cpu
        requests = sql(REQUESTS).fetchone()[0] - requests
        print(f"{jobs:,} jobs. Database CPU for each: {1e6 * cpu / jobs:.0f} µs.")
        print(f"Round trips for each, its enqueue included: {requests / jobs:.2f}.")
        unfinished = {state: n for state, n in app.jobs.counts().items() if n and state != "succeeded"}
    return samples, unfinished


def main():
    parser = argparse.ArgumentParser(prog="python scripts/soak.py", description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, help="at least 6 (default 10)")
    parser.add_argument("--rate", type=int, default=1000, help="jobs a second (default 1,000)")
    options = parser.parse_args()
    if options.minutes < 6 or options.rate < 1:
        parser.error("--minutes must be at least 6, and --rate at least 1")
    with Postgres(durable=True) as server, server.database() as url, contextlib.closing(app):
        os.environ["TENURE_DATABASE_URL"] = url
        samples, unfinished = soak(url, options.minutes, options.rate)
    third = len(samples) // 3
    faults = [f"Jobs did not succeed: {unfinished}"] if unfinished else []
    for name, series in zip(
        ("Waiting time", "Memory", "Table size"), zip(*samples, strict=True), strict=True
    ):
        middle, last = statistics.median(series[-2 * third : -third]), statistics.median(series[-third:])
        if last > 1.25 * middle:
            faults.append(f"{name} grew from {middle:.1f} in the middle third to {last:.1f} in the last.")
    print("\n".join(faults) or "Waiting time, memory and table size levelled off.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
