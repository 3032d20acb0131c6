"""PgQueuer at its fastest: asyncpg, uvloop, the largest batch that it allows, and no statistics task."""

import json
import os
import sys
from datetime import timedelta

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries
from pgqueuer.qm import QueueManager

from benchmarks.meter import hit
from benchmarks.systems import System, batches


def payload(i):
    return b'{"i":%d}' % i


class PgQueuer(System):
    def __init__(self, url):
        self.url, self.loop = url, uvloop.new_event_loop()
        self.run = self.loop.run_until_complete
        self.connection = self.run(asyncpg.connect(url))
        self.queries = Queries(AsyncpgDriver(self.connection))
        self.run(self.queries.install())  # its default is logged tables throughout

    def worker(self, concurrency):
        return [__name__, concurrency]

    def enqueue_each(self, jobs):
        async def each():
            for i in range(jobs):
                await self.queries.enqueue("noop", payload(i))

        self.run(each())

    def fill(self, jobs):
        for batch in batches(jobs):
            self.run(self.queries.enqueue(["noop"] * len(batch), list(map(payload, batch)), [0] * len(batch)))

    def busy(self):
        return bool(self.run(self.connection.fetch("select from pgqueuer limit 1")))

    def close(self):
        self.run(self.connection.close())
        self.loop.close()


async def work(url, concurrency):
    queue = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect(url))))

    @queue.entrypoint("noop")
    async def noop(job):
        json.loads(job.payload)  # the others decode the argument before they call the handler
        hit()

    await queue.run(
        batch_size=concurrency // 2,
        max_concurrent_tasks=concurrency,
        dequeue_timeout=timedelta(seconds=5),
        log_aggregation_interval=timedelta(0),
    )


if __name__ == "__main__":
    uvloop.run(work(os.environ["TENURE_DATABASE_URL"], int(sys.argv[1])))
