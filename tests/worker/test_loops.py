"""The engine's own loops fail, hang and are starved."""

import logging
import signal
import threading
import time

import pytest

from tenure import State, Worker
from tenure.engine.loop import Loop
from tenure.rules import attempts
from tenure.store.protocol import Claim

sqlite_only = pytest.mark.backends("sqlite")


def test_every_loop_resumes_after_it_raises(tasks, app, monkeypatch, events, ended, wait_until):
    build, failed, resumed = Loop.__init__, set(), set()

    def failing_once(self, name, step, stop):
        def flaky():
            if name not in failed:
                failed.add(name)
                raise SystemExit(name)
            resumed.add(name)
            return step()

        build(self, name, flaky, stop)

    monkeypatch.setattr(Loop, "__init__", failing_once)
    lost = tasks.quick.enqueue()
    app.store.exchange([], Claim("gone#1", [tasks.quick.name], None, 1, 0.01))
    with Worker(tasks.app, lease=1.5):
        assert ended(tasks.quick.using(delay=0.1).enqueue()).state is ended(lost).state is State.SUCCEEDED
        wait_until(lambda: resumed == failed)
    assert {"dispatch", "heartbeat", "leader", "sweep"} < resumed


@sqlite_only
@pytest.mark.parametrize("step", ["leases.Leases.renew", "dispatch.Dispatch.step"])
def test_hung_loop_fails_health_and_the_exit_status(project, declare, app, events, wait_until, step):
    tasks = declare(f"""
        from tenure.engine import dispatch, leases

        def hanging(self, step={step}):
            if events.read("start"):
                time.sleep(100)
            return step(self)

        if "HANG" in os.environ:
            {step} = hanging
    """)
    tasks.polite.enqueue()
    worker = project.worker(
        "--stall-timeout",
        "1.5s",
        "--drain-timeout",
        "1.5s",
        "--lease",
        "9s",
        "--sweep-interval",
        "0.1s",
        "--stop-grace",
        "0.1s",
        env={"HANG": 1},
    )
    wait_until(lambda: any("stalled" in problem for problem in app.health().problems))
    assert worker.wait() == 1


@sqlite_only
def test_worker_that_was_frozen_as_a_whole_carries_on(project, tasks, ended):
    worker = project.worker("--stall-timeout", "1.5s")
    ended(tasks.quick.enqueue())
    worker.signal_all(signal.SIGSTOP)
    time.sleep(2)
    worker.signal_all(signal.SIGCONT)
    assert ended(tasks.quick.enqueue(1)).result == 1
    assert worker.stop() == 0


def test_worker_that_is_full_of_long_jobs_has_not_stalled(tasks, app, events, outlast):
    tasks.app.enqueue_many(tasks.gated.prepare() for _ in range(64))
    with Worker(tasks.app, concurrency=64, stall_timeout=2.5) as worker:
        events.wait("start", count=64)
        outlast(3)
        events.emit("go", tag=0)
    assert worker.drain()


@sqlite_only
def test_outcome_that_the_rules_choke_on_is_retried_at_a_walk(tasks, monkeypatch, ended, wait_until):
    settle, tries = attempts.settle, []
    bad = tasks.waiting.using(timeout=0.01, retries=0).enqueue()

    def choking(tx, endings, max_recoveries):
        if len(tries) < 4 and any(ending.id == bad.id for ending in endings):
            tries.append(time.monotonic())
            raise ValueError("a damaged row")
        return settle(tx, endings, max_recoveries)

    monkeypatch.setattr(attempts, "settle", choking)
    with Worker(tasks.app):
        wait_until(lambda: tries)
        assert ended(tasks.quick.enqueue(1)).result == 1
        assert ended(bad).reason == "timeout"
    assert tries[-1] - tries[0] > 1


@sqlite_only
def test_blocked_log_does_not_cost_a_job_its_lease(tasks, app, events, outlast, caplog):
    blocked, release = threading.Event(), threading.Event()

    def full_pipe(record):
        if "succeeded" in record.getMessage():
            blocked.set()
            release.wait(20)
        return True

    caplog.set_level(logging.INFO, "tenure")
    logging.getLogger("tenure").addFilter(full_pipe)
    job = tasks.gated.enqueue()
    with Worker(tasks.app, lease=1.5):
        try:
            tasks.quick.enqueue(1)
            assert blocked.wait(20)
            outlast(2)
            assert app.sweep() == 0
        finally:
            logging.getLogger("tenure").removeFilter(full_pipe)
            release.set()
            events.emit("go", tag=0)
    assert job.result(timeout=0) == 1
