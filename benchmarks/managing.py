"""Measures of what an operator does to many jobs at once."""

import contextlib
import time

from benchmarks.measures import settle
from benchmarks.systems.tenure import Tenure
from tenure import App


def in_bulk(trial, *, size, action):
    """Jobs a second, to "cancel" queued jobs, or to "retry" or "purge" cancelled ones."""
    jobs = trial.size(size)
    with (
        trial.open(Tenure) as queue,
        contextlib.closing(App(queue.url, retention={"cancelled": 0.001})) as app,
    ):
        actions = {
            "cancel": lambda: app.jobs.cancel(task="noop"),
            "retry": lambda: app.jobs.retry(task="noop"),
            "purge": app.purge,
        }
        queue.fill(jobs)
        if action != "cancel":
            actions["cancel"]()
        settle(queue)
        start = time.monotonic()
        if (done := actions[action]()) != jobs:
            raise RuntimeError(f"The {action} should have taken {jobs} jobs, but took {done}")
        return jobs / (time.monotonic() - start)
