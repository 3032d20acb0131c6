"""Procrastinate with a lock on every job, on uvloop."""

import os
import sys

import procrastinate
import psycopg
import uvloop

from benchmarks.meter import hit
from benchmarks.systems import System, batches


async def noop(i):
    hit()


class Procrastinate(System):
    def __init__(self, url, keys):
        self.url, self.keys = url, keys
        self.app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(conninfo=url))
        self.app.open()
        self.app.schema_manager.apply_schema()
        self.task = self.app.task(name="noop")(noop)
        self.connection = psycopg.connect(url, autocommit=True)

    def worker(self, concurrency):
        return [__name__, concurrency]

    def enqueue_each(self, jobs):
        for i in range(jobs):
            self.task.configure(lock=str(i % self.keys)).defer(i=i)

    def fill(self, jobs):
        for batch in batches(jobs):
            made = [self.task.configure(lock=str(i % self.keys)).make_new_job(i=i) for i in batch]
            self.app.job_manager.batch_defer_jobs(made)

    def busy(self):
        unfinished = "select exists(select from procrastinate_jobs where status in ('todo', 'doing'))"
        return self.connection.execute(unfinished).fetchone()[0]

    def close(self):
        self.connection.close()
        self.app.close()


async def work(url, concurrency):
    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url))
    app.task(name="noop")(noop)
    async with app.open_async():
        await app.run_worker_async(concurrency=concurrency)


if __name__ == "__main__":
    uvloop.run(work(os.environ["TENURE_DATABASE_URL"], int(sys.argv[1])))
