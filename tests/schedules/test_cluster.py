"""Schedules under several workers."""

import contextlib
import sqlite3
from itertools import pairwise

import pytest

from tenure import ConfigurationError, Worker, current
from tenure.engine.leadership import Leadership
from tenure.rules import schedules
from tenure.rules.transact import transact

QUICK = {"poll_interval": "50ms"}


def test_three_nodes_of_one_name_that_all_lead_make_one_job_a_slot(other_app, monkeypatch, wait_until):
    monkeypatch.setattr(Leadership, "leads", lambda *_: True)
    slots = []
    with contextlib.ExitStack() as stack:
        for app in [other_app() for _ in range(3)]:
            app.task(name="beat", every=0.1, overlap="allow")(lambda: slots.append(current().scheduled_for))
            stack.enter_context(Worker(app, node_name="twin", **QUICK))
        wait_until(lambda: len(slots) >= 12)
    app.tick(scheduling=False)
    assert {round((b - a).total_seconds(), 4) for a, b in pairwise(sorted(slots))} == {0.1}


def test_two_versions_keep_each_others_schedules_and_one_stops_with_its_version(
    app, other_app, rewind, history, wait_until
):
    old, new = other_app(), other_app()
    old.task(name="a", every="1h")(lambda: None)
    new.task(name="b", every="1h")(lambda: None)
    for version in (old, new):
        version.task(name="both", every="1h", retries=int(version is new))(lambda: None)
    old.tick()
    old.schedules.pause("both")
    with Worker(old, **QUICK) as first:
        planned = app.schedules.get("a").next_run
        with Worker(new, **QUICK) as second:
            wait_until(lambda: len(app.schedules.list()) == 3)
            assert (app.schedules.get("a").next_run, app.schedules.get("both").paused) == (planned, True)
            with pytest.raises(ConfigurationError, match="declared in code"):
                new.schedules.put("a", new.tasks["b"].prepare(), every="1h")
            for name in "ab":
                rewind(name, 3601)
            wait_until(lambda: history("a") == history("b") == ["succeeded"])
            first.drain()
            wait_until(lambda: second.is_leader("scheduler"))
            for name in "ab":
                rewind(name, 3601)
            wait_until(lambda: len(history("b")) == 2)
            assert (history("a"), app.schedules.get("a").dormant) == (["succeeded"], True)
    assert old.tick().fired == 1


def test_scheduler_with_a_stale_view_does_not_rest_a_schedule_that_was_just_declared(app, rewind):
    app.task(name="hourly", every="1h")(lambda: None)
    app.tick()
    with Worker(app, **QUICK) as worker:
        worker._engine.leadership.resign()
        rewind("hourly", 3601)
        transact(app.store, lambda tx: schedules.fire(tx, ["hourly"], ()))
        assert len(app.schedules.get("hourly").runs) == 1


def test_worker_that_is_not_scheduling_writes_no_schedule_but_runs_and_sweeps(
    app, other_app, slot_of, rewind, wait_until
):
    app.schedules.put("s", slot_of.prepare(), every="1h", overlap="allow")
    rewind("s", 3601)
    app.task(name="preview", every=0.1)(lambda: None)
    with Worker(app, scheduling=False, **QUICK) as worker:
        wait_until(lambda: worker.is_leader("sweeper"))
        other_app().schedules.trigger("s").result(timeout=20)
        assert not worker.is_leader("scheduler")
    assert [(one.name, len(one.runs)) for one in other_app().schedules.list()] == [("s", 1)]


@pytest.mark.backends("postgres", "mongodb")
@pytest.mark.parametrize("skew", [3600, -3600])
def test_wrong_clock_on_the_leader_misses_no_slot_and_fires_none_early(project, app, events, history, skew):
    project.write(f"""
        real = time.time
        time.time = lambda: real() + {skew}
        time.time_ns = lambda: int(time.time() * 1e9)

        @app.task(name="beat", every=0.2, missed="skip", overlap="allow")
        def beat() -> None:
            emit("beat", late=real() - current().scheduled_for.timestamp())
    """)
    worker = project.worker()
    assert all(-0.1 < event.late < 60 for event in events.wait("beat", count=2))
    assert "missed" not in history("beat")
    assert worker.stop() == 0


@pytest.mark.backends("sqlite")
def test_worker_that_starts_under_a_long_write_lock_waits_and_obeys_sigterm(project, url, events):
    tasks = project.module("""
        import tenure.engine.engine
        if os.environ.get("PATIENCE"):
            tenure.engine.engine._STORE_TIMEOUT = float(os.environ["PATIENCE"])

        @app.task
        def one() -> int:
            return 1
    """)
    job = tasks.one.enqueue()
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        connection.execute("begin immediate")
        stays, leaves = project.worker(env={"PATIENCE": 0.2}), project.worker(env={"PATIENCE": 100})
        for worker in (stays, leaves):
            worker.wait_for_output("locked")
        assert leaves.stop() == 0
    assert job.result(timeout=20) == 1
    assert stays.stop() == 0
