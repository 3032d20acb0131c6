"""Measures of workflows. This is also the app that their worker loads."""

import subprocess
import sys
import time

from benchmarks import ROOT
from benchmarks.measures import drain_rate, settle
from benchmarks.meter import hit
from benchmarks.systems.tenure import Tenure
from benchmarks.trial import Worker
from rig.waiting import wait_until
from tenure import App, Flow, Signal

GO = Signal[None]("go")


def echo(i: int) -> int:
    return i


def declare(app):
    child = app.task(name="child")(echo)

    def steps(flow: Flow, count: int) -> None:
        hit()
        for i in range(count):
            flow.step(f"step {i}", echo, i)

    def children(flow: Flow, count: int) -> None:
        hit()
        flow.gather("all", map(child.prepare, range(count)))

    def waits(flow: Flow, i: int) -> None:
        flow.wait_for("go", GO, timeout="30 days")
        hit()

    return {
        function.__name__: app.workflow(name=function.__name__)(function)
        for function in (steps, children, waits)
    }


app = App()
declare(app)


class Workflows(Tenure):
    def __init__(self, url, workflow):
        super().__init__(url)
        self.task = declare(self.app)[workflow]

    def worker(self, concurrency):
        return ["tenure", "worker", "--app", f"{__name__}:app", "--concurrency", concurrency]


def one_workflow(trial, *, of, count):
    """Steps or children a second, from the workflow's first call until the database holds its outcome."""
    count = trial.size(count)
    with trial.open(Workflows, workflow=of) as queue:
        settle(queue)
        with Worker(queue):
            queue.task.enqueue(2).result(60)  # connecting is not part of the rate
            job = queue.task.enqueue(count)
            job.result(600)
        ended = job.get()
        if len(ended.steps if of == "steps" else ended.steps[0].jobs) != count:
            raise RuntimeError(f"The workflow should have recorded {count} {of}")
        return count / (ended.finished_at - ended.attempts[0].started_at).total_seconds()


def many_workflows(trial, *, count, steps):
    """Workflows a second, at the worker's default concurrency."""
    count = trial.size(count)
    with trial.open(Workflows, workflow="steps") as queue:
        queue.app.enqueue_many([queue.task.prepare(steps)] * count)
        rate = drain_rate(queue, count, 20)
        queue.verify(count)
        return rate


def dbos(trial, *, workflows, steps):
    """Steps a second if there is one workflow, and otherwise workflows a second."""
    workflows, steps = (1, trial.size(steps)) if workflows == 1 else (trial.size(workflows), steps)
    with trial.server.database() as url:
        command = [sys.executable, "-m", "benchmarks.systems.dbos", url, str(workflows), str(steps)]
        seconds = float(subprocess.check_output(command, cwd=ROOT).split()[-1])
    return (steps if workflows == 1 else workflows) / seconds


def beside_suspended(trial, *, suspended, figure):
    """An idle worker's "cpu" in percent of a core, or the seconds to "resume" a workflow with a signal."""
    suspended = trial.size(suspended)
    with trial.open(Workflows, workflow="waits") as queue:
        queue.fill(suspended)
        with Worker(queue, 1000) as worker:
            wait_until(lambda: not queue.busy(), 1800, interval=0.5)
            queue.retire(worker)
        if queue.app.jobs.counts()["waiting"] != suspended:
            raise RuntimeError(f"There should be {suspended} suspended workflows")
        settle(queue)
        with Worker(queue) as worker:

            def resume():
                job, start = queue.newest.pop(), time.monotonic()
                job.signal(GO, None)
                return worker.report()[0] - start

            resume()  # the worker is now up
            while True:
                time.sleep(1)
                yield resume() if figure == "resume" else worker.cpu_over(trial.size(6))
