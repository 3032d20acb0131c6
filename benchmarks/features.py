"""Measures of what a plain drain leaves out: failures, hooks, large arguments and crowds of names.

This is also the app that their worker loads.
"""

import asyncio
import time

from pydantic import BaseModel

from benchmarks.measures import drain_rate
from benchmarks.meter import hit
from benchmarks.systems.tenure import Tenure, noop
from benchmarks.trial import Worker
from tenure import App, Outcome, Permanent, current

MOST_TASKS = 500
CONCURRENCY = 100


async def flaky(i: int) -> None:
    hit()
    if current().attempt == 1:
        raise OSError("The first attempt fails.")


async def doomed(i: int) -> None:
    hit()
    raise Permanent("This one never works.")


async def hook(outcome: Outcome) -> None:
    hit()


async def text(i: int, body: str) -> None:
    hit()


class Line(BaseModel):
    sku: str
    quantity: int
    price: float


async def order(i: int, lines: list[Line]) -> None:
    hit()


def burn(i: int) -> int:
    hit()
    return sum(n * n for n in range(200_000))


def declare(app):
    app.task(name="retries", backoff=0)(flaky)
    app.task(name="failures")(doomed)
    app.task(name="hooks", on_success=app.task(name="hook")(hook))(noop)
    app.task(name="unique", unique=True)(noop)
    app.task(name="rated", rate_limit="100000/s")(noop)
    for function in (text, order, burn):
        app.task(name=function.__name__)(function)
    for number in range(MOST_TASKS):
        app.task(name=f"task {number}")(noop)


app = App()
declare(app)


class Features(Tenure):
    def __init__(self, url, processes=1):
        super().__init__(url)
        self.processes = processes
        declare(self.app)

    def worker(self, concurrency):
        options = ["--concurrency", concurrency, "--processes", self.processes]
        return ["tenure", "worker", "--app", f"{__name__}:app", *options]

    def put(self, jobs, call):
        for start in range(0, jobs, 100):
            self.app.enqueue_many(map(call, range(start, min(start + 100, jobs))))


def through(trial, jobs, call, *, calls_each=1):
    """Jobs a second, over the time to enqueue them 100 a call and the time to drain them."""
    jobs = trial.size(jobs)
    with trial.open(Features) as queue:
        start = time.monotonic()
        queue.put(jobs, lambda i: call(queue, i))
        filling = time.monotonic() - start
        calls = jobs * calls_each
        return jobs / (filling + calls / drain_rate(queue, calls, CONCURRENCY))


def of_task(trial, *, size, name, calls_each):
    return through(trial, size, lambda queue, i: queue.app.tasks[name].prepare(i), calls_each=calls_each)


def large_arguments(trial, *, size, jobs):
    """Megabytes of arguments a second."""
    body = "".join(f'{n * 7919 % 10007} "é" ' for n in range(size // 5))[:size]
    return size / 1e6 * through(trial, jobs, lambda queue, i: queue.app.tasks["text"].prepare(i, body))


def pydantic_arguments(trial, *, size, jobs):
    """Models a second, with `size` in each job."""

    def call(queue, i):
        lines = [Line(sku=f"item-{n}", quantity=n, price=n / 4) for n in range(size)]
        return queue.app.tasks["order"].prepare(i, lines)

    return size * through(trial, jobs, call)


def many_queues(trial, *, size, jobs):
    tasks = {}

    def call(queue, i):
        if i < size:
            tasks[i] = queue.app.tasks["task 0"].using(queue=f"queue {i}")
        return tasks[i % size].prepare(i)

    return through(trial, jobs, call)


def many_tasks(trial, *, size, jobs):
    return through(trial, jobs, lambda queue, i: queue.app.tasks[f"task {i % size}"].prepare(i))


def burning(trial, *, processes, jobs):
    """Jobs a second, where each keeps a core busy for some milliseconds."""
    jobs = trial.size(jobs)
    with trial.open(Features, processes=processes) as queue:
        queue.app.queues.pause()  # until every process is up
        queue.put(jobs, queue.app.tasks["burn"].prepare)
        last = queue.app.tasks["burn"].enqueue(0)
        with Worker(queue, every=jobs) as worker:
            time.sleep(3)
            queue.app.queues.resume()
            first, _ = worker.report()
            last.result(120)
            return jobs / (time.monotonic() - first)


def results(trial, *, size, jobs):
    """Results a second, for `size` callers that each await `aenqueue` and then `aresult`, over and over."""
    each = max(trial.size(jobs) // size, 1)

    async def wait(task):
        for i in range(each):
            await (await task.aenqueue(i)).aresult(60)

    async def wait_all(task):
        await asyncio.gather(*(wait(task) for _ in range(size)))

    with trial.open(Tenure) as queue, Worker(queue, every=10**9):
        queue.task.enqueue(0).result(60)
        start = time.monotonic()
        asyncio.run(wait_all(queue.task))
        return each * size / (time.monotonic() - start)
