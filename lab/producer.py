"""A producer: `python -m lab.producer NAME SEED RATE` enqueues the mixed load until SIGTERM."""

import itertools
import math
import os
import random
import signal
import sys
import time
import uuid

from lab import DELAY, tasks
from lab.record import note
from lab.tasks import app, payments
from tenure import CommitInDoubt, JobFinished, StoreError

BEAT = 0.25
_LARGEST_BATCH = 200
"""Its ids must fit in one event."""


class RollBack(Exception):
    pass


def _backlog(queue):
    return sum(app.jobs.counts(queue=queue, state=["queued", "blocked"]).values())


class Producer:
    def __init__(self, name, seed, rate):
        self.name, self.random, self.rate = name, random.Random(f"{seed} {name}"), rate
        self.batches = (f"{name}.{number}" for number in itertools.count())
        self.unapproved = []
        self.stopping = False

    def run(self):
        note("ready", os.getpid())
        while not self.stopping:
            started = time.monotonic()
            try:
                self.approve()
                self.beat()
            except StoreError:
                pass  # `send` has recorded it, if it was an enqueue
            time.sleep(max(started + BEAT - time.monotonic(), 0))

    def mixture(self):
        pick, chance = self.random.randrange, self.random.random
        limit = 1 + pick(3)
        sends = [
            (tasks.keyed, 4, {"concurrency_key": f"limit-{limit}", "concurrency_limit": limit}),
            (tasks.ordered, 2, {"concurrency_key": f"{self.name}-{pick(3)}", "ordered": True}),
            (tasks.unique, 2, {"unique": f"unique-{pick(2)}"}),
            (tasks.delayed, 1, {"delay": DELAY}),
            (tasks.flaky, 1, {}),
            (tasks.once, 2, {}),
            (tasks.complete, 1, {}),
            (tasks.workflow, 1, {}),
        ]
        if chance() < 0.5:
            sends.append((tasks.slow, 1, {}))
        if chance() < 0.15:
            # A key of its own: the one that it must not overlap is its own successor.
            sends.append((tasks.holder, 1, {"concurrency_key": f"held-{uuid.uuid4().hex}"}))
        return sends

    def beat(self):
        """A queue that is behind gets nothing, so a slow machine is not buried."""
        chance = self.random.random
        sends = self.mixture() if _backlog("default") < 50 else []
        if _backlog("bulk") < 2 * self.rate:
            whole, rest = divmod(math.ceil(self.rate * BEAT), _LARGEST_BATCH)
            sends += [(tasks.plain, count, {}) for count in [_LARGEST_BATCH] * whole + [rest] if count]
        self.random.shuffle(sends)
        for task, count, options in sends:
            way = self.random.choices(["alone", "committed", "rolled back"], [38, 1, 1])[0]
            jobs = self.send(task, count, options, way)
            if task is tasks.workflow and chance() < 0.9:
                self.unapproved += [(time.monotonic() + 3 * DELAY * chance(), job) for job in jobs]

    def send(self, task, count, options, way):
        batch = next(self.batches)
        calls = [task.using(**options).prepare(batch, index) for index in range(count)]
        key = options.get("concurrency_key") or options.get("unique")
        note("send", batch, task.name, count, key, options.get("concurrency_limit", 1))
        try:
            jobs = app.enqueue_many(calls) if way == "alone" else self.send_within(calls, way)
        except RollBack:
            note("refused", batch)
            return []
        except CommitInDoubt:
            raise  # the batch gets no answer in the record, as when its producer is killed
        except StoreError:
            note("refused", batch)
            raise
        note("stored", batch, [job.id for job in jobs], [+job.created for job in jobs])
        return jobs

    def send_within(self, calls, way):
        try:
            with payments.transaction() as connection:
                jobs = app.enqueue_many(calls, connection=connection)
                if way == "rolled back":
                    raise RollBack
        except payments.error as error:
            raise CommitInDoubt(str(error)) from error
        return jobs

    def approve(self):
        """Each workflow is signalled twice, as by a double click: early, in its wait, or too late."""
        self.unapproved.sort(key=lambda pair: pair[0])
        while self.unapproved and self.unapproved[0][0] <= time.monotonic():
            job = self.unapproved.pop(0)[1]
            for value in uuid.uuid4().hex, uuid.uuid4().hex:
                note("signal", job.id, value, None)
                try:
                    taken = job.signal(tasks.APPROVAL, value, step="approval")
                except JobFinished:
                    taken = False
                note("signal", job.id, value, taken)


if __name__ == "__main__":
    producer = Producer(sys.argv[1], sys.argv[2], float(sys.argv[3]))
    signal.signal(signal.SIGTERM, lambda *_: setattr(producer, "stopping", True))
    producer.run()
