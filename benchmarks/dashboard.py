"""The dashboard on a large store, and what watching it costs a drain."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

from benchmarks import ROOT, costs
from benchmarks.measures import drain_rate, settle
from benchmarks.systems.tenure import Tenure
from rig.process import Process
from rig.servers import free_port
from tenure import State

TENURE = [sys.executable, "-m", "tenure"]
PAGES = [
    *("/", "/jobs", "/failures", "/queues", "/schedules", "/workers", "/enqueue", "/jobs/1"),
    *(f"/jobs?state={state}" for state in State),
    *(f"/jobs?{query}" for query in ("past_due=true", "reason=dead_letter", "search=none", "queue=none")),
    *("/api/overview", "/api/jobs", "/metrics"),
]


@contextlib.contextmanager
def serving(queue, warm=PAGES):
    """Run `tenure dashboard`, and give a function that fetches a path from it, or posts JSON to one."""
    port, env = free_port(), {"TENURE_DATABASE_URL": queue.url, "TENURE_ADMIN_TOKEN": "admin"}
    headers = {"Authorization": "Bearer admin", "Content-Type": "application/json"}
    command = [*TENURE, "dashboard", "--app", f"{Tenure.__module__}:app", "--port", port]

    def fetch(path, data=None):
        with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST" if data else "GET", path, data and json.dumps(data), headers)
            response = connection.getresponse()
            body = response.read()
        if response.status not in (200, 201):
            raise RuntimeError(f"{path} answered {response.status}: {body[:300]}")

    with (
        tempfile.TemporaryDirectory(prefix="tenure-bench-") as folder,
        Process(command, Path(folder) / "log", cwd=ROOT, env=os.environ | env) as process,
    ):
        process.wait_for_output(" is at ")
        for path in warm:  # connecting and compiling templates happen once
            fetch(path)
        yield fetch


def slowest_view(trial, *, jobs):
    """Milliseconds for the slowest of every page, a metrics scrape and `tenure status` with its start-up."""
    half = trial.size(jobs // 2)

    def milliseconds(function, argument):
        start = time.monotonic()
        function(argument)
        return 1000 * (time.monotonic() - start)

    with trial.open(Tenure, crowded=True) as queue:
        costs.gather(queue, "finished", half)
        queue.fill(half)
        settle(queue)
        with serving(queue) as fetch:
            while True:
                times = {path: milliseconds(fetch, path) for path in [*PAGES, f"/jobs/{2 * half}"]}
                status = [*TENURE, "status", "--url", queue.url]
                times["tenure status"] = milliseconds(subprocess.check_output, status)
                slowest = sorted(times, key=times.get, reverse=True)[:3]
                print(
                    "  slowest:", ", ".join(f"{one} {times[one]:.0f} ms" for one in slowest), file=sys.stderr
                )
                yield max(times.values())


def watched_drain(trial, *, jobs, period=1.0):
    """The drain rate while the overview, with its charts, is fetched more often than a browser would."""
    jobs, done = trial.size(jobs), threading.Event()

    def watch():
        while not done.is_set():
            fetch("/")
            done.wait(period)

    with trial.open(Tenure) as queue, ThreadPoolExecutor() as pool:
        queue.fill(jobs)
        with serving(queue) as fetch:
            watching = pool.submit(watch)
            try:
                rate = drain_rate(queue, jobs, costs.CONCURRENCY)
            finally:
                done.set()
            watching.result()
        queue.verify(jobs)
        return rate
