"""What a handler may do, and what is kept of it."""

import logging
import os
from datetime import timedelta

import pytest

from tenure import State, Worker
from tenure.model import backoff
from tenure.runner.execution import wait_after

sqlite_only = pytest.mark.backends("sqlite")

ODD_ERRORS = ["SystemExit", "KeyboardInterrupt", "CancelledError", "TimeoutError", "StopIteration"]


@sqlite_only
@pytest.mark.parametrize("processes", [0, 1])
def test_any_exception_is_one_ordinary_failure(declare, events, ended, processes, monkeypatch, project):
    monkeypatch.setenv("PYTHONPATH", project.env()["PYTHONPATH"])
    tasks = declare("""
        import builtins

        @app.task(retries=0)
        def raises(name: str) -> None:
            begin(0)
            raise getattr(builtins, name, asyncio.CancelledError)()

        @app.task(retries=0)
        async def araises(name: str) -> None:
            raises(name)

        @app.task(retries=0)
        def wrapped(name: str):
            return araises(name)
    """)
    kinds = tasks.raises, tasks.araises, tasks.wrapped
    jobs = [(name, task.enqueue(name)) for task in kinds for name in ODD_ERRORS]
    with Worker(tasks.app, processes=processes, concurrency=1):
        for name, job in jobs:
            job = ended(job)
            assert (job.state, job.failures, job.recoveries) == (State.FAILED, 1, 0)
            assert name in job.error
        assert ended(tasks.quick.enqueue(1)).result == 1
    assert len({event.pid for event in events.read("start")}) == 1


def test_snoozes_and_drains_spend_no_retry(declare, events, wait_until):
    tasks = declare("""
        from tenure import Exponential

        @app.task(retries=1, backoff=Exponential(base=100, jitter=0))
        async def patient() -> None:
            begin(0)
            if current().attempt <= 30:
                raise Snooze(0)
            if current().attempt <= 32:
                await asyncio.sleep(60)
            raise ValueError("at last")
    """)
    job = tasks.patient.enqueue()
    for attempt in 31, 32:
        worker = Worker(tasks.app, drain_timeout=0).start()
        events.wait("start", attempt=attempt)
        assert not worker.drain()
    with Worker(tasks.app):
        wait_until(lambda: job.get().failures)
    job = job.get()
    assert (job.state, job.attempt, job.failures, job.recoveries) == (State.SCHEDULED, 33, 1, 0)
    assert abs(job.run_at - job.attempts[-1].finished_at - timedelta(seconds=100)) < timedelta(seconds=0.01)


def test_backoff_after_very_many_failures_is_the_cap():
    assert 0.8 * 3600 <= wait_after(backoff.DEFAULT, 100_000, ValueError()) <= 3600


def test_progress_and_logs_show_while_running_and_afterwards(project, declare, events, ended, wait_until):
    tasks = declare("""
        @app.task
        def talks() -> None:
            logging.getLogger("shop").info("first %d", 1)
            current().progress(1, 2, "half")
            events.wait("go")
            logging.getLogger("shop").warning("second")
            current().progress(2, 2)
    """)
    job = tasks.talks.enqueue()
    project.worker()
    wait_until(lambda: (live := job.get()).progress and live.attempts[0].logs)
    live = job.get()
    assert (live.state, live.progress.message) == (State.RUNNING, "half")
    events.emit("go")
    final = ended(job)
    assert (final.progress.done, final.progress.total) == (2, 2)
    lines = [(line.level, line.logger, line.message) for line in final.attempts[0].logs]
    assert lines == [("INFO", "shop", "first 1"), ("WARNING", "shop", "second")]


@sqlite_only
def test_logs_are_capped_and_stay_with_their_own_attempt(declare, ended, caplog):
    tasks = declare("""
        @app.task(backoff=0)
        async def chatty(name: str, lines: int) -> None:
            for n in range(lines):
                logging.getLogger("shop").info("%s %d %d %s", name, current().attempt, n, "x" * 10_000)
                await asyncio.sleep(0)
            if current().attempt == 1:
                raise ValueError("once")
    """)
    caplog.set_level(logging.INFO, "shop")
    loud, quiet = tasks.chatty.enqueue("loud", 100), tasks.chatty.enqueue("quiet", 1)
    with Worker(tasks.app):
        loud, quiet = ended(loud), ended(quiet)
    assert [[line.message[:9] for line in a.logs] for a in quiet.attempts] == [["quiet 1 0"], ["quiet 2 0"]]
    kept = [line.message for line in loud.attempts[1].logs]
    assert "dropped" in kept[0]
    assert kept[-1].startswith("loud 2 99")
    assert sum(map(len, kept)) < 70_000


@sqlite_only
def test_middleware_wraps_each_attempt_in_order_and_sees_its_error(declare, events, ended):
    tasks = declare("""
        def layer(name):
            def around(job):
                emit("seen", job=job.id, what=f"enter {name}")
                try:
                    yield
                except ValueError:
                    emit("seen", job=job.id, what=f"error {name}")
                    raise
            return around

        app.middleware(layer("outer"))
        app.middleware(layer("inner"))

        @app.task(retries=0)
        def fails() -> None:
            raise ValueError("no")

        @app.task(retries=0)
        async def afails() -> None:
            fails()
    """)
    with Worker(tasks.app):
        jobs = [ended(task.enqueue()) for task in (tasks.fails, tasks.afails)]
    for job in jobs:
        seen = [event.what for event in events.read("seen", job=job.id)]
        assert seen == ["enter outer", "enter inner", "error inner", "error outer"]
        assert job.error == "ValueError: no"


@sqlite_only
def test_lifespan_opens_once_in_each_process_on_the_handlers_loop(project, events, ended):
    tasks = project.module("""
        async def lifespan():
            emit("open")
            yield asyncio.get_running_loop()
            emit("close")

        app = App(lifespan=lifespan)

        @app.task
        async def same_loop() -> bool:
            return current().resources is asyncio.get_running_loop()
    """)
    worker = project.worker("--processes", 2)
    events.wait("open", count=2)
    assert all(ended(tasks.same_loop.enqueue()).result for _ in range(4))
    assert worker.stop() == 0
    opened, closed = (sorted(event.pid for event in events.read(name)) for name in ("open", "close"))
    assert len(set(opened) - {worker.pid, os.getpid()}) == len(opened) == 2
    assert closed == opened


@sqlite_only
def test_failing_lifespan_stops_the_worker_and_charges_no_job(project):
    tasks = project.module("""
        def lifespan():
            raise OSError("no cache")
            yield

        app = App(lifespan=lifespan)

        @app.task
        def nothing() -> None: ...
    """)
    job = tasks.nothing.enqueue()
    worker = project.worker()
    assert worker.wait() != 0
    assert "lifespan failed: OSError: no cache" in worker.output
    assert (job.get().state, job.get().attempt) == (State.QUEUED, 0)


def test_arguments_and_results_larger_than_a_sockets_buffer_arrive_whole(project, declare):
    tasks = declare("""
        @app.task
        async def echo(text: str) -> str:
            return text
    """)
    texts = [str(n) * 900_000 for n in range(5)]
    jobs = tasks.app.enqueue_many(map(tasks.echo.prepare, texts))
    project.worker("--concurrency", 100)
    assert all(job.result(timeout=30) == text for job, text in zip(jobs, texts, strict=True))
