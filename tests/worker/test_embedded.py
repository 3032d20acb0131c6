"""A worker inside another program."""

import asyncio
import signal
import threading

import pytest

from tenure import ConfigurationError, State, Worker

pytestmark = pytest.mark.backends("sqlite")


def test_started_worker_takes_no_signal_and_leaves_no_thread(tasks, wait_until):
    handlers, threads = signal.getsignal(signal.SIGTERM), set(threading.enumerate())
    with Worker(tasks.app) as worker:
        assert tasks.quick.enqueue(1).result(timeout=20) == 1
        assert signal.getsignal(signal.SIGTERM) is handlers
        assert worker.settings.lease == 60
        with pytest.raises(RuntimeError, match="already running"):
            worker.start()
        with pytest.raises(ConfigurationError, match="sweeper"):
            worker.is_leader("janitor")
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_async_handlers_run_on_the_hosts_loop(declare):
    tasks = declare("""
        @app.task
        async def which_loop() -> int:
            return id(asyncio.get_running_loop())
    """)

    async def host():
        async with Worker(tasks.app):
            job = await tasks.which_loop.aenqueue()
            assert await job.aresult(timeout=20) == id(asyncio.get_running_loop())
            assert await (await tasks.quick.aenqueue(2)).aresult(timeout=20) == 2
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(host())


@pytest.mark.parametrize("task", ["waiting", "polite"])
def test_host_loop_that_ends_without_a_drain_is_no_failure_or_crash(tasks, app, events, wait_until, task):
    job, worker = getattr(tasks, task).enqueue(), Worker(tasks.app)

    async def host():
        await worker.astart()
        await asyncio.to_thread(events.wait, "start")

    asyncio.run(host())
    wait_until(lambda: not app.workers.list())
    job = job.get()
    assert (job.state, job.attempt, job.failures, job.recoveries) == (State.QUEUED, 1, 0, 0)


def test_drain_can_be_repeated_from_any_thread_and_the_worker_restarted(tasks):
    worker = Worker(tasks.app)
    assert worker.drain()
    for n in range(2):
        worker.start()
        assert tasks.quick.enqueue(n).result(timeout=20) == n
        other = threading.Thread(target=worker.drain)
        other.start()
        assert (worker.drain(), worker.drain()) == (True, True)
        other.join()


def test_stuck_thread_keeps_its_lease_and_is_reported(tasks, app, events, ended, outlast, wait_until):
    job = tasks.gated.using(timeout=0.1, retries=1, backoff=0).enqueue()
    with Worker(tasks.app, lease=1.5, stop_grace=0.1):
        wait_until(lambda: any(f"Job {job.id} is stuck" in problem for problem in app.health().problems))
        outlast(1.6)
        assert (job.get().state, len(events.read("start"))) == (State.RUNNING, 1)
        events.emit("go", tag=0)
        assert (ended(job).failures, job.get().recoveries) == (1, 0)
        wait_until(lambda: app.health().ok)


def test_drain_returns_despite_a_stuck_thread_and_gives_up_the_roles(tasks, app, events, wait_until):
    job = tasks.gated.enqueue()
    worker = Worker(tasks.app, drain_timeout=0, stop_grace=0.1, leader_lease=60).start()
    events.wait("start")
    assert not worker.drain()
    assert job.get().state is State.RUNNING
    wait_until(lambda: not app.health().leaders)
    events.emit("go", tag=0)
    assert job.result(timeout=20) == 1
    wait_until(lambda: not app.workers.list())


def test_run_owns_the_signals_and_refuses_a_second(project, tasks, events):
    project.write(f"""
        from tenure import Worker
        from {tasks.__name__} import app

        @app.task(name="second")
        def second() -> None:
            try:
                Worker(app).run()
            except RuntimeError as error:
                emit("refused", why=str(error))

        second.enqueue()
        Worker(app).run()
        emit("returned", restored=signal.getsignal(signal.SIGTERM) == signal.SIG_DFL)
    """)
    program = project.start(f"{project.name}.py")
    assert "start()" in events.wait("refused")[0].why
    assert program.stop() == 0
    assert events.read("returned", restored=True)


def test_program_that_exits_without_a_drain_gives_its_jobs_back(project, tasks, app):
    project.write(f"""
        from tenure import Worker
        from {tasks.__name__} import app

        Worker(app, stop_grace=0.1).start()
        events.wait("start", count=2)
    """)
    jobs = tasks.gated.enqueue(), tasks.waiting.enqueue()
    assert project.start(f"{project.name}.py").wait() == 0
    assert [(job.get().state, job.get().recoveries) for job in jobs] == [(State.QUEUED, 0)] * 2
    assert app.workers.list() == []
