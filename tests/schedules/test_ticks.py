"""Running with no worker."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure import App, ConfigurationError, State, Worker


@pytest.fixture
def echo(app):
    return app.task(name="echo")(lambda value=None: value)


def test_tick_follows_chains_until_nothing_is_due_and_health_counts_it(app, echo, slot_of):
    app.task(name="first")(lambda: echo.enqueue().id).enqueue()
    slot_of.enqueue(fail=True)
    later, elsewhere = echo.using(delay="1h").enqueue(), echo.using(queue="other").enqueue()
    assert app.health().last_tick is None
    report = app.tick(queues="default", node_name="cron")
    assert (report.ran, report.succeeded, report.failed, report.stopped_by) == (3, 2, 1, "idle")
    assert [job.get().state for job in (later, elsewhere)] == [State.SCHEDULED, State.QUEUED]
    health = app.health()
    assert (health.last_tick, health.nodes, health.leaders) == (report, [], {})
    assert health.unserved_queues == ["other"]
    app.tick()
    assert app.health().ok


def test_tick_purges(app, echo):
    echo.enqueue()
    app.tick()
    app.retention = {State.SUCCEEDED: 0.001}
    assert (app.tick().purged, app.jobs.list()) == (1, [])


def test_limit_is_exact(app, echo):
    app.enqueue_many(echo.prepare(n) for n in range(12))
    reports = [app.tick(limit=limit, concurrency=3) for limit in (0, 7, 100)]
    assert [(one.ran, one.stopped_by) for one in reports] == [(0, "limit"), (7, "limit"), (5, "idle")]


def test_jobs_that_are_turned_away_do_not_use_up_the_limit(app, echo):
    limited = app.task(name="limited", rate_limit="1/h")(lambda: None)
    app.enqueue_many([*(limited.prepare() for _ in range(8)), echo.prepare(), echo.prepare()])
    assert app.tick(limit=2).ran == 2


def test_spent_budget_starts_nothing_more_and_waits_for_what_runs(app, echo):
    slow = app.task(name="slow", priority=1)(lambda: time.sleep(1)).enqueue()
    left = echo.enqueue()
    assert app.tick(budget=0).ran == 0
    report = app.tick(budget=1, concurrency=1)
    assert (report.ran, report.stopped_by) == (1, "budget")
    assert [job.get().state for job in (slow, left)] == [State.SUCCEEDED, State.QUEUED]


def test_spent_budget_suspends_a_workflow_between_steps(app):
    steps = []

    @app.workflow(name="long")
    def long(flow) -> None:
        flow.step("slow", time.sleep, 1.2)
        flow.step("last", steps.append, "last")

    job = long.enqueue()
    assert (app.tick(budget=0.8).stopped_by, steps) == ("budget", [])
    assert (app.tick().succeeded, steps, job.get().failures) == (1, ["last"], 0)


def test_job_whose_timeout_cannot_fit_is_left_uncharged_for_another_runner(app):
    long = app.task(name="long", timeout="5m")(lambda: None)
    jobs = [long.enqueue()]
    assert app.tick(max_duration="1m").stopped_by == "idle"
    short = app.task(name="short", timeout="5s")(lambda: None)
    jobs += [short.using(timeout="5m", priority=1).enqueue()]
    short.enqueue()
    report = app.tick(max_duration="1m", concurrency=1)
    assert (report.ran, report.stopped_by) == (1, "idle")
    assert [(job.get().state, job.get().attempt) for job in jobs] == [(State.QUEUED, 0)] * 2
    assert app.tick().succeeded == 2


def test_job_of_a_killed_tick_is_recovered_just_after_max_duration(project, events, wait_until):
    tasks = project.module("""
        @app.task
        def hang() -> int:
            emit("start")
            if current().attempt == 1:
                time.sleep(100)
            return current().attempt
    """)
    app, job = tasks.app, tasks.hang.enqueue()
    tick = "app.tick(max_duration=2, lease=0.1)"
    doomed = project.start("-c", f"from {tasks.__name__} import app; app.migrate(); {tick}")
    (start,) = events.wait("start")
    (held,) = app.store.load([job.id], []).jobs
    assert 1 < held.expires_at - held.started_at <= 3.1
    wait_until(lambda: time.time() > start.time + 0.3)
    assert app.store.load([job.id], []).jobs[0].expires_at == held.expires_at
    doomed.kill()
    wait_until(lambda: app.store.now() > held.expires_at)
    report = app.tick()
    assert (report.recovered, report.ran, job.result(timeout=0), job.get().failures) == (1, 1, 2, 0)


def test_ticks_overlap_each_other_and_a_worker_and_run_each_job_once(app):
    seen, all_three = [], threading.Barrier(3, timeout=20)
    meet, note = (
        app.task(name="meet")(lambda: all_three.wait()),
        app.task(name="note")(lambda n: seen.append(n)),
    )
    app.enqueue_many([*(meet.prepare() for _ in range(3)), *(note.prepare(n) for n in range(30))])
    with Worker(app, concurrency=1), ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda _: app.tick(concurrency=1), range(2)))
    app.tick()
    assert all(report.succeeded for report in reports)
    assert (sorted(seen), app.jobs.counts()[State.SUCCEEDED]) == (list(range(30)), 33)


def test_burst_does_not_wait_for_a_poll_to_see_that_it_is_done(app, monkeypatch):
    monkeypatch.setattr("tenure.engine.dispatch._SOONEST_POLL", 3600)
    app.task(name="nap")(lambda: time.sleep(0.05)).enqueue()
    worker = Worker(app, burst=True, poll_interval="1h").start()
    try:
        assert worker._engine.drained.wait(20)
    finally:
        worker.drain()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"budget": "soon"}, "budget"),
        ({"limit": -1}, "limit"),
        ({"max_duration": 0}, "max_duration"),
        ({"queue": "a"}, "Did you mean 'queues'"),
        ({"queues": ","}, "names no queue"),
    ],
)
def test_bad_option_is_refused_before_the_database_is_needed(options, reason):
    with pytest.raises(ConfigurationError, match=reason):
        App().tick(**options)
