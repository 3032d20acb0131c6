"""Cancels, timeouts and deadlines reach running code, and cost its neighbours nothing."""

import pytest

from rig.process import alive
from tenure import JobCancelled, State, Worker

sqlite_only = pytest.mark.backends("sqlite")


def test_cancel_reaches_sync_and_async_code(project, tasks, events, ended):
    jobs, neighbour = [tasks.polite.enqueue(1), tasks.waiting.enqueue(2)], tasks.gated.enqueue()
    project.worker()
    events.wait("start", count=3)
    assert all(job.cancel() for job in jobs)
    for job in jobs:
        with pytest.raises(JobCancelled):
            job.result(timeout=20)
    assert {event.tag for event in events.read("stopped")} == {1, 2}
    events.emit("go", tag=0)
    assert ended(neighbour).result == 1


def test_handler_that_ignores_a_cancel_loses_its_process(project, tasks, events, ended):
    stubborn, neighbour = tasks.gated.enqueue(1), tasks.waiting.using(retries=0).enqueue()
    project.worker("--cancel-grace", "0.2s", "--max-recoveries", 0)
    first, _ = events.wait("start", count=2)
    stubborn.cancel()
    assert ended(stubborn).state is State.CANCELLED
    assert not alive(first.pid)
    events.emit("go", tag=0)
    job = ended(neighbour)
    assert (job.state, job.failures, job.recoveries) == (State.SUCCEEDED, 0, 0)


@pytest.mark.parametrize("sleep", ["time.sleep(60)", "ctypes.PyDLL(None).sleep(60)"])
def test_timed_out_sync_handler_is_gone_before_its_retry(project, declare, events, ended, sleep):
    tasks = declare(f"""
        from rig.process import alive

        @app.task(timeout=0.5, retries=1, backoff=0)
        def slow() -> None:
            emit("overlap", found=any(alive(event.pid) for event in events.read("start")))
            begin(0)
            {sleep}
            emit("effect")
    """)
    job = tasks.slow.enqueue()
    project.worker("--concurrency", 1, "--stop-grace", "0.5s")
    job = ended(job)
    assert (job.reason, job.failures, job.recoveries) == ("timeout", 2, 0)
    assert ended(tasks.quick.enqueue(4)).result == 4
    assert [event.found for event in events.read("overlap")] == [False, False]
    assert not events.read("effect")


@sqlite_only
def test_timeout_reaches_a_handler_that_holds_the_gil_from_its_first_line(project, declare, ended):
    tasks = declare("""
        sleep = ctypes.PyDLL(None).sleep

        @app.task(timeout=0.2, retries=0)
        def holds() -> None:
            sleep(100)
    """)
    project.worker("--stop-grace", "0.2s")
    for _ in range(2):
        ended(tasks.quick.enqueue())  # leaves an idle thread, which starts the next job at once
        assert ended(tasks.holds.enqueue()).reason == "timeout"


@sqlite_only
def test_job_that_keeps_losing_its_process_to_a_neighbour_gets_its_own(project, tasks, events, ended):
    neighbour = tasks.waiting.enqueue()
    project.worker("--stop-grace", "0.1s")
    for attempt in 1, 2, 3:
        events.wait("start", tag=0, attempt=attempt)
        assert ended(tasks.gated.using(timeout=0.1, retries=0).enqueue(1)).reason == "timeout"
    events.emit("go", tag=0)
    job = ended(neighbour)
    assert (job.result, job.failures, job.recoveries) == (3, 0, 0)


@sqlite_only
@pytest.mark.parametrize("task", ["polite", "waiting"])
def test_timeout_is_a_failure_that_is_retried(tasks, events, ended, task):
    with Worker(tasks.app):
        job = ended(getattr(tasks, task).using(timeout=0.2, retries=1, backoff=0).enqueue())
    assert (job.state, job.reason, job.failures) == (State.FAILED, "timeout", 2)
    assert "timed out" in job.error


@sqlite_only
def test_coroutine_behind_a_plain_decorator_has_stopped_before_its_retry(declare, events, ended):
    tasks = declare("""
        async def slow_to_stop():
            begin(0)
            try:
                await asyncio.sleep(60)
            finally:
                await asyncio.sleep(0.3)
                emit("end")

        @app.task(timeout=0.3, retries=1, backoff=0)
        def wrapped():
            return slow_to_stop()
    """)
    with Worker(tasks.app):
        assert ended(tasks.wrapped.enqueue()).reason == "timeout"
    assert [event.name for event in events.read()] == ["start", "end", "start", "end"]


def test_deadline_ends_a_job_in_every_state(project, declare, events, ended):
    tasks = declare("""
        @app.task(backoff="1h")
        def fails() -> None:
            raise ValueError("no")

        @app.task
        def snoozes() -> None:
            raise Snooze("1h")
    """)
    tasks.app.queues.pause("paused")
    project.worker("--queue", "default,paused", "--stop-grace", "0.5s")
    ended(tasks.quick.enqueue())
    started = [tasks.fails, tasks.snoozes, tasks.polite, tasks.waiting, tasks.gated]
    waiting = [tasks.quick.using(queue="paused"), tasks.quick.using(queue="unserved")]
    jobs = [task.using(deadline=1.5).enqueue() for task in started + waiting]
    assert [(ended(job).state, job.get().reason) for job in jobs] == [(State.FAILED, "deadline")] * 7
    assert [job.get().attempt for job in jobs] == [1, 1, 1, 1, 1, 0, 0]


@sqlite_only
def test_handler_can_terminate_the_processes_that_it_forks(project, declare, ended):
    tasks = declare("""
        import multiprocessing

        def child():
            emit("forked")
            time.sleep(60)

        @app.task
        def forks() -> int | None:
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            events.wait("forked")
            process.terminate()
            process.join(10)
            return process.exitcode
    """)
    project.worker()
    assert ended(tasks.forks.enqueue()).result == -15
