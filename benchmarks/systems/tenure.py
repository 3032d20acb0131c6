"""Tenure, through its public API and `tenure worker`, with default settings."""

import asyncio
from collections import deque

import uvloop

from benchmarks.meter import hit
from benchmarks.systems import System, batches
from tenure import App


async def noop(i: int) -> None:
    hit()


def noop_def(i: int) -> None:
    hit()


async def hang(i: int) -> None:
    hit()
    await asyncio.sleep(3600)


def declare(app):
    return {handler.__name__: app.task(name=handler.__name__)(handler) for handler in (noop, noop_def, hang)}


app = App()
declare(app)


class Tenure(System):
    def __init__(self, url, task="noop", awaited=False, crowded=False):
        self.url, self.app, self.crowded = url, App(url), crowded
        self.newest = deque(maxlen=500)
        self.task = declare(self.app)[task]
        self.loop = uvloop.new_event_loop() if awaited else None
        self.app.jobs.counts()  # the first use makes the schema

    def worker(self, concurrency):
        return ["tenure", "worker", "--app", f"{__name__}:app", "--concurrency", concurrency]

    def enqueue_each(self, jobs):
        async def awaited():
            for i in range(jobs):
                await self.task.aenqueue(i)

        if self.loop:
            self.loop.run_until_complete(awaited())
        else:
            for i in range(jobs):
                self.task.enqueue(i)

    def fill(self, jobs, task=None):
        task = task or self.task
        for batch in batches(jobs):
            calls = [task.prepare(i) for i in batch]
            if self.loop:
                self.newest += self.loop.run_until_complete(self.app.aenqueue_many(calls))
            else:
                self.newest += self.app.enqueue_many(calls)

    def busy(self):
        # Searching a crowd would be timed too. Jobs run oldest first, so the newest are the last to end.
        ids = [job.id for job in self.newest] if self.crowded else None
        return bool(self.app.jobs.list(ids, state=["queued", "running"], limit=1))

    def verify(self, jobs):
        counts = {str(state): count for state, count in self.app.jobs.counts().items() if count}
        if counts != {"succeeded": jobs}:
            raise RuntimeError(f"The history should hold {jobs} succeeded jobs, but holds {counts}")

    def retire(self, worker):
        # A killed worker would leave leases behind for the next run on this database.
        if status := worker.stop():
            raise RuntimeError(f"The worker exited with {status}. Its last output:\n{worker.output[-3000:]}")

    def close(self):
        self.app.close()
        if self.loop:
            self.loop.close()
