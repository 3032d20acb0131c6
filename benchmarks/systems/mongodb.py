"""The usual hand-made MongoDB queue: one indexed findOneAndUpdate and one update per job, at majority."""

import asyncio
import os
import sys

import pymongo
import uvloop

from benchmarks.meter import hit
from benchmarks.systems import System, batches


class Baseline(System):
    def __init__(self, url):
        self.url, self.client = url, pymongo.MongoClient(url, w="majority")
        self.jobs = self.client.get_default_database().jobs
        self.jobs.create_index(["state", "_id"])

    def worker(self, concurrency):
        return [__name__, concurrency]

    def enqueue_each(self, jobs):
        for i in range(jobs):
            self.jobs.insert_one({"state": "queued", "i": i})

    def fill(self, jobs):
        for batch in batches(jobs):
            self.jobs.insert_many([{"state": "queued", "i": i} for i in batch])

    def busy(self):
        return self.jobs.find_one({"state": {"$in": ["queued", "running"]}}) is not None

    def close(self):
        self.client.close()


async def work(url, concurrency):
    """Drain the queue, then wait to be ended."""
    jobs = pymongo.AsyncMongoClient(url, w="majority", maxPoolSize=concurrency).get_default_database().jobs

    async def take_turns():
        claim = {"$set": {"state": "running"}}
        while job := await jobs.find_one_and_update({"state": "queued"}, claim, sort=[("_id", 1)]):
            hit()
            await jobs.update_one({"_id": job["_id"]}, {"$set": {"state": "succeeded"}})

    await asyncio.gather(*(take_turns() for _ in range(concurrency)))
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(work(os.environ["TENURE_DATABASE_URL"], int(sys.argv[1])))
