"""How a worker ends: signals, exit statuses and bursts."""

import os
import signal

import pytest

from tenure import State

sqlite_only = pytest.mark.backends("sqlite")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_drain_finishes_short_jobs_and_requeues_long_ones_free(project, tasks, app, events, send):
    short, long = tasks.gated.enqueue(0), [tasks.gated.enqueue(1), tasks.waiting.enqueue(2)]
    worker = project.worker("--drain-timeout", "1.5s", "--stop-grace", "0.3s")
    events.wait("start", count=3)
    send(worker.pid, signal.SIGTERM)
    worker.wait_for_output("Draining")
    events.emit("go", tag=0)
    late = tasks.quick.enqueue()
    assert worker.wait(15) == 1
    assert short.result(timeout=0) == 1
    for job in (job.get() for job in long):
        assert (job.state, job.failures, job.recoveries) == (State.QUEUED, 0, 0)
    assert late.get().attempt == 0
    assert (app.workers.list(), app.health().leaders) == ([], {})


@sqlite_only
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_clean_drain_exits_with_zero(project, tasks, events, number):
    job = tasks.polite.enqueue()
    worker = project.worker()
    events.wait("start")
    os.killpg(worker.pid, number)
    worker.wait_for_output("Draining")
    events.emit("go", tag=0)
    assert (worker.wait(), job.result(timeout=0)) == (0, 1)
    assert "Traceback" not in worker.output


@sqlite_only
def test_worker_catches_sigterm_itself_as_a_containers_first_process_must(project, tasks, events):
    """Process 1 gets no default action, and so is deaf to any signal that it has no handler for."""
    project.write(f"""
        import runpy, sys
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.argv = ["tenure", "worker", "--app", "{tasks.__name__}:app", "--drain-timeout", "0"]
        runpy.run_module("tenure", run_name="__main__")
    """)
    job = tasks.waiting.enqueue()
    worker = project.start(f"{project.name}.py")
    events.wait("start")
    assert (worker.stop(), job.get().state) == (1, State.QUEUED)


@sqlite_only
def test_second_signal_skips_the_wait(project, tasks, events):
    job = tasks.polite.enqueue()
    worker = project.worker("--drain-timeout", "10m")
    events.wait("start")
    worker.terminate()
    worker.wait_for_output("Draining")
    assert worker.stop() == 1
    assert [attempt.outcome for attempt in job.get().attempts] == ["released"]


@sqlite_only
def test_sigterm_ends_a_worker_whose_lifespan_hangs(project, events):
    project.write("""
        def hangs():
            emit("opening")
            time.sleep(100)
            yield

        app = App(lifespan=hangs)
    """)
    worker = project.worker()
    events.wait("opening")
    assert worker.stop() == 0


@pytest.mark.parametrize("concurrency", [2, 100])
def test_burst_runs_all_that_is_due_and_leaves_no_trace(project, declare, app, concurrency):
    tasks = declare("""
        @app.task(backoff=0)
        def chain(left: int) -> None:
            if current().attempt == 1:
                raise ValueError("once")
            if left:
                chain.enqueue(left - 1)
    """)
    tasks.app.enqueue_many(tasks.quick.prepare(n) for n in range(100))
    tasks.chain.enqueue(4)
    tasks.quick.using(delay=0.01).enqueue()
    tasks.quick.using(delay="1h").enqueue()
    tasks.app.queues.pause("paused")
    tasks.quick.using(queue="paused").enqueue()
    assert project.worker("--burst", "--concurrency", concurrency, "--lease", "30s").wait() == 0
    counts = {state: count for state, count in app.jobs.counts().items() if count}
    assert counts == {State.SUCCEEDED: 106, State.SCHEDULED: 1, State.QUEUED: 1}
    assert app.workers.list() == []
