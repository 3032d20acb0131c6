"""Who gets a worker's room, and how its processes are shared out and replaced."""

from collections import Counter

import psutil
import pytest

from rig.process import alive
from tenure import State, Worker

sqlite_only = pytest.mark.backends("sqlite")


def test_full_queue_starves_no_other(tasks, events, ended):
    tasks.app.enqueue_many(tasks.quick.using(queue="a", priority=9).prepare(0) for _ in range(200))
    jobs = [tasks.quick.using(queue=queue).enqueue(1) for queue in "bz"]
    with Worker(tasks.app, concurrency=2):
        for job in jobs:
            ended(job)
    assert [event.tag for event in events.read("start")][:20].count(1) == 2


@sqlite_only
def test_concurrency_is_the_total_over_all_processes(project, declare, app, events, outlast, ended):
    tasks = declare("""
        def lifespan():
            emit("open")
            yield

        app.lifespan = lifespan
    """)
    project.worker("--processes", 2, "--concurrency", 4)
    events.wait("open", count=2)
    outlast(0.3)
    jobs = tasks.app.enqueue_many(tasks.gated.prepare() for _ in range(6))
    events.wait("start", count=4)
    outlast(0.3)
    assert list(Counter(event.pid for event in events.read("start")).values()) == [2, 2]
    events.emit("go", tag=0)
    assert [ended(job).result for job in jobs] == [1] * 6


@sqlite_only
def test_process_is_replaced_after_its_quota_without_disturbing_a_long_job(
    project, tasks, events, ended, wait_until
):
    long = tasks.gated.enqueue()
    jobs = tasks.app.enqueue_many(tasks.quick.prepare(1) for _ in range(11))
    project.worker("--max-jobs", 4)
    assert [ended(job).attempt for job in jobs] == [1] * 11
    pids = Counter(event.pid for event in events.read("start"))
    assert list(pids.values()) == [4, 4, 4]
    events.emit("go", tag=0)
    assert ended(long).result == 1
    wait_until(lambda: not any(map(alive, pids)))


@sqlite_only
def test_leaking_process_is_replaced_with_no_job_lost(project, declare, events, ended):
    tasks = declare("""
        leaked = []

        @app.task
        def leaks() -> None:
            begin(0)
            leaked.append(b"x" * 40_000_000)
    """)
    jobs = tasks.app.enqueue_many(tasks.leaks.prepare() for _ in range(9))
    project.worker("--max-memory", "150MB", "--concurrency", 1)
    assert [(ended(job).state, job.get().attempt) for job in jobs] == [(State.SUCCEEDED, 1)] * 9
    assert 2 <= max(Counter(event.pid for event in events.read("start")).values()) <= 4


@sqlite_only
def test_memory_levels_off_over_many_jobs_of_which_half_fail(project, declare, app, wait_until):
    tasks = declare("""
        @app.task(retries=0)
        async def flaky(n: int) -> None:
            if n % 2:
                raise ValueError("x" * 1000)
    """)
    worker = project.worker("--concurrency", 200, "--log-level", "critical", "--lease", "30s")

    def memory_after(count):
        tasks.app.enqueue_many(tasks.flaky.prepare(n) for n in range(count))
        wait_until(lambda: not any(app.jobs.counts(state=["queued", "running"]).values()), 100, interval=0.3)
        return sum(process.memory_info().rss for process in [psutil.Process(worker.pid), *worker.children()])

    warm = memory_after(10_000)
    assert memory_after(40_000) - warm < 10_000_000
    assert app.jobs.counts()[State.FAILED] == 25_000
