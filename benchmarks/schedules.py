"""What many schedules cost a worker: when none is due, and when one is."""

import time
from datetime import UTC, datetime

from benchmarks.measures import settle
from benchmarks.systems.tenure import Tenure
from benchmarks.trial import Worker


def idle_cpu(trial, *, schedules, seconds):
    """Percent of a core, for all the processes of a worker. The runs share the schedules."""
    with trial.open(Tenure) as queue:
        put_distant(queue, schedules and trial.size(schedules))
        while True:
            with Worker(queue) as worker:
                queue.enqueue_each(1)
                worker.report()
                time.sleep(1)
                used = worker.cpu_over(trial.size(seconds))
                queue.retire(worker)  # so that the next worker leads at once
            yield used


def lateness(trial, *, schedules, samples):
    """The most seconds from a slot to its handler's call."""
    with trial.open(Tenure) as queue:
        put_distant(queue, trial.size(schedules))
        with Worker(queue) as worker:
            queue.enqueue_each(1)
            worker.report()
            while True:
                yield max(fire_one(queue, worker) for _ in range(trial.size(samples)))


def put_distant(queue, count):
    month = (datetime.now(UTC).month + 5) % 12 + 1
    for n in range(count):
        cron = f"{n % 60} {n // 60 % 24} {n % 28 + 1} {month} *"
        queue.app.schedules.put(f"distant:{n}", queue.task.prepare(n), cron=cron, tz="Europe/Berlin")
    settle(queue)


def fire_one(queue, worker):
    schedules = queue.app.schedules
    schedules.put("near", queue.task.prepare(0), every="1s")
    slot = schedules.get("near").next_run.timestamp() - queue.app.store.now() + time.monotonic()
    called, _ = worker.report()
    schedules.delete("near")
    return called - slot
