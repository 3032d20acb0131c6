"""Huey on SQLite: WAL at synchronous=FULL, threads, quick polling, no results and no logging."""

import os
import sys

from huey import SqliteHuey

from benchmarks.meter import hit
from benchmarks.systems import System


def noop(i):
    hit()


noop.__module__ = "benchmark"  # Huey names a task by its module, which in the worker would be __main__


class Huey(System):
    def __init__(self, url):
        self.url = url
        self.huey = SqliteHuey(filename=url.removeprefix("sqlite:///"), fsync=True, results=False)
        self.task = self.huey.task()(noop)

    def worker(self, concurrency):
        return [__name__, concurrency]

    def enqueue_each(self, jobs):
        for i in range(jobs):
            self.task(i)

    def busy(self):
        return self.huey.pending_count() > 0  # it deletes a job to claim it, and records no outcome

    def close(self):
        self.huey.storage.close()


if __name__ == "__main__":
    huey = Huey(os.environ["TENURE_DATABASE_URL"]).huey
    polling = {"initial_delay": 0.05, "max_delay": 0.05}  # by default it backs off from 0.1 s to 10 s
    huey.create_consumer(workers=int(sys.argv[1]), periodic=False, check_worker_health=False, **polling).run()
