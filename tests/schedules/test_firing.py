"""Schedules on a real database, fired by ticks."""

import asyncio
import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure import ConfigurationError, RunInProgress, ScheduleNotFound, State, current
from tenure.model.schedule import HISTORY
from tenure.rules import schedules
from tenure.rules.transact import transact
from tenure.store.protocol import Record

HOUR = 3600


def test_new_schedule_does_not_backfill_and_says_when_it_fires(app, slot_of):
    app.schedules.put(" yearly ", slot_of.prepare(), cron="0 5 1 1 *", tz="Europe/Berlin", missed="all")
    assert app.tick().fired == 0
    (one,) = app.schedules.list()
    assert (one.name, one.task, one.runs, one.next_run.hour) == ("yearly", "slot_of", [], 4)
    assert "05:00" in one.description
    assert app.schedules.delete("yearly")
    assert not app.schedules.delete("yearly")
    for act in (app.schedules.get, app.schedules.pause, app.schedules.resume, app.schedules.trigger):
        with pytest.raises(ScheduleNotFound):
            act("yearly")


def test_policy_decides_what_follows_an_outage(app, slot_of, rewind, history):
    hours = {}
    for missed in ("latest", "all", "skip"):
        app.schedules.put(missed, slot_of.prepare(), every="1h", missed=missed)
        began = rewind(missed, 3 * HOUR + 600)
        hours[missed] = [pytest.approx(began + n * HOUR, abs=1e-3, rel=0) for n in (1, 2, 3)]
    assert app.tick().fired == 4
    assert history("latest") == ["missed", "missed", "succeeded"]
    assert history("skip") == ["missed"] * 3
    assert app.jobs.get(app.schedules.get("latest").runs[0].job).result == hours["latest"][-1]
    jobs = [app.jobs.get(run.job) for run in app.schedules.get("all").runs[::-1]]
    assert [job.result for job in jobs] == hours["all"]
    assert jobs[0].finished_at <= jobs[1].started_at <= jobs[1].finished_at <= jobs[2].started_at
    assert app.schedules.get("all").next_run.timestamp() - HOUR == hours["all"][-1]


def test_years_of_outage_leave_a_short_history(app, slot_of, rewind, history):
    app.schedules.put("s", slot_of.prepare(), cron="* * * * * *", missed="skip")
    rewind("s", 10 * 365 * 24 * HOUR)
    assert app.tick(limit=0).fired == 1
    assert len(history("s")) == HISTORY


def test_slot_does_not_fire_again_once_its_job_is_gone(app, slot_of, rewind, history):
    app.schedules.put("s", slot_of.using(keep=False).prepare(), every="1h", overlap="allow")
    rewind("s", HOUR + 1)
    reports = []

    def slow_scheduler(tx):
        made = schedules.fire(tx, ["s"], ())
        if not reports:  # between its read and its commit, the slot is fired, run and deleted
            reports.extend(ThreadPoolExecutor(2).map(lambda _: app.tick(), range(2)))
        return made

    assert transact(app.store, slow_scheduler) == []
    assert sum(report.fired for report in reports) == sum(report.ran for report in reports) == 1
    assert (app.jobs.list(), history("s")) == ([], ["succeeded"])


def test_unfinished_run_skips_slots_and_triggers_unless_overlap_is_allowed(app, slot_of, fire, history):
    for overlap in ("skip", "allow"):
        app.schedules.put(overlap, slot_of.prepare(), every="1h", overlap=overlap)
        first = app.schedules.trigger(overlap)
        fire(overlap, limit=0)
    assert (history("skip"), history("allow")) == (["enqueued", "overlap"], ["enqueued", "enqueued"])
    assert app.schedules.trigger("allow").id != first.id
    with pytest.raises(RunInProgress, match="in progress") as refusal:
        app.schedules.trigger("skip")
    app.jobs.delete(refusal.value.id)
    assert app.schedules.trigger("skip").created


def test_unique_task_is_not_enqueued_beside_its_twin(app, fire, history):
    task = app.task(name="only", unique=True)(lambda: None)
    task.enqueue()
    app.schedules.put("s", task.prepare(), every="1h")
    assert (fire("s", limit=0).fired, history("s")) == (0, ["duplicate"])


def test_pause_outlasts_a_put_and_its_slots_never_run(app, slot_of, fire, history):
    app.schedules.put("s", slot_of.prepare(), every="1h")
    app.schedules.pause("s")
    app.schedules.put("s", slot_of.prepare(False), every="30m")
    app.schedules.trigger("s")
    assert fire("s").fired == 0
    paused = app.schedules.get("s")
    assert (paused.paused, paused.next_run, paused.every, paused.runs[0].triggered) == (
        True,
        None,
        1800,
        True,
    )
    app.schedules.resume("s")
    assert (app.tick().fired, history("s")) == (0, ["succeeded"])
    assert fire("s").succeeded == 1


def test_put_with_the_same_times_keeps_a_due_slot_and_with_others_starts_afresh(app, slot_of, rewind):
    for name, every in (("same", "60m"), ("other", "10m")):
        app.schedules.put(name, slot_of.prepare(), every="1h")
        rewind(name, HOUR + 1)
        app.schedules.put(name, slot_of.using(priority=1).prepare(), every=every)
    app.tick()
    assert {one.name: len(one.runs) for one in app.schedules.list()} == {"other": 0, "same": 1}


def test_each_failed_run_counts_once_and_enough_in_a_row_stop_the_schedule(app, fire):
    failing, told = [True], []

    @app.task(name="flaky", retries=1, backoff=0)
    def flaky():
        assert not failing

    tell = app.task(name="tell")(lambda source: told.append(source))
    app.schedules.put("s", flaky.prepare(), every="1h", stop_after_failures=2, on_stop=tell.prepare(7))

    def state():
        one = app.schedules.get("s")
        return one.failures, one.stopped, told

    assert fire("s").failed == 2
    app.jobs.retry(state="failed")
    assert app.tick().failed
    app.schedules.trigger("s").cancel()
    assert state() == (1, False, [])
    failing.clear()
    app.jobs.retry(state="failed")
    app.tick()
    assert state() == (0, False, [])
    failing.append(True)
    fire("s")
    fire("s")
    assert state() == (2, True, [7])
    app.schedules.trigger("s")
    assert fire("s").fired == 0
    assert state() == (3, True, [7])
    app.schedules.resume("s")
    assert state() == (0, False, [7])


@contextlib.contextmanager
def transaction(backend, url):
    """The caller's own connection, with its commit and its rollback."""
    if backend == "mongodb":
        import pymongo

        with pymongo.MongoClient(url) as client, client.start_session() as session:
            session.start_transaction()
            yield session, session.commit_transaction, session.abort_transaction
    else:
        import psycopg

        opened = psycopg.connect(url) if backend == "postgres" else sqlite3.connect(url.split(":///")[1])
        with contextlib.closing(opened):
            yield opened, opened.commit, opened.rollback


def test_put_commits_or_rolls_back_with_the_callers_transaction(app, backend, url, slot_of, wait_until):
    app.migrate()
    for name in ("dropped", "kept"):
        with transaction(backend, url) as (connection, commit, rollback):
            app.schedules.put(name, slot_of.prepare(), every=0.3, connection=connection)
            assert app.schedules.list() == []
            (commit if name == "kept" else rollback)()
    assert [one.name for one in app.schedules.list()] == ["kept"]
    wait_until(lambda: app.tick(limit=1).succeeded)


@pytest.mark.backends("postgres", "mongodb")
def test_open_transaction_on_one_schedule_holds_up_no_other(app, backend, url, slot_of, rewind, history):
    for name in ("held", "free"):
        app.schedules.put(name, slot_of.prepare(), every="1h")
        rewind(name, HOUR + 1)
    with transaction(backend, url) as (connection, commit, _):
        app.schedules.put("held", slot_of.prepare(), every="1h", connection=connection)
        app.tick()
        assert (history("free"), history("held")) == (["succeeded"], [])
        commit()
    assert app.tick().succeeded == 1


def damage(app, kind, name, change):
    (record,) = app.store.load((), [(kind, name)]).records
    assert change(record.value) != record.value
    app.store.put_record(Record(kind, name, change(record.value), 1, record.due_at))


def test_damaged_schedules_say_so_and_the_others_still_fire(app, slot_of, rewind):
    changes = {
        "text": lambda value: value[:9],
        "cron": lambda value: value.replace("0 0 1 1 *", "0 0 30 2 *"),
        "zone": lambda value: value.replace("Asia/Tokyo", "Mars/Olympus"),
        "arguments": lambda value: value.replace("false}", "fal"),
    }
    for name in [*changes, "whole"]:
        app.schedules.put(name, slot_of.prepare(False), cron="@yearly", tz="Asia/Tokyo")
        rewind(name, 400 * 24 * HOUR)
    for name, change in changes.items():
        damage(app, "schedule", name, change)
    report = app.tick()
    assert (report.fired, report.succeeded, report.stopped_by) == (1, 1, "idle")
    assert {one.name for one in app.schedules.list() if one.damaged} == {*changes}
    for name in changes:
        with pytest.raises(ConfigurationError, match="damaged"):
            app.schedules.resume(name)
        assert app.schedules.delete(name)


def test_run_that_ends_while_its_schedule_is_damaged_does_not_block_it_for_good(app, slot_of, fire):
    app.schedules.put("s", slot_of.prepare(), every="1h")
    job = app.schedules.trigger("s")
    damage(app, "schedule", "s", lambda _: "?")
    job.cancel()
    app.schedules.put("s", slot_of.prepare(), every="1h")
    assert fire("s").succeeded == 1


def test_damaged_cursor_fires_no_old_slot_again(app, slot_of, rewind):
    app.schedules.put("s", slot_of.prepare(), cron="@yearly", missed="all")
    rewind("s", 400 * 24 * HOUR)
    damage(app, "schedule", "s", lambda value: value.replace('"put_at":', '"put_at":1e9,"was":'))
    damage(app, "cursor", "s", lambda _: "?")
    assert app.tick().fired == 0
    assert app.schedules.get("s").next_run.timestamp() > app.store.now()


def test_declared_schedule_fires_only_in_a_scheduling_tick_that_declares_it(app, other_app, rewind):
    app.task(name="hourly", every="1h", queue="rare")(lambda: current().scheduled_for.timestamp())
    app.tick(scheduling=False)
    stranger = other_app()
    assert stranger.schedules.list() == []
    assert app.tick().fired == 0
    rewind("hourly", HOUR + 1)
    assert stranger.tick().fired == app.tick(scheduling=False).fired == 0
    assert stranger.schedules.get("hourly").dormant
    assert app.tick(queues="other").fired == 1
    assert [job.state for job in app.jobs.list(queue="rare")] == [State.QUEUED]
    with pytest.raises(ConfigurationError, match="declared in code"):
        app.schedules.delete("hourly")
    assert stranger.schedules.delete("hourly")


def test_async_forms_do_the_same(app, slot_of):
    async def main():
        await app.schedules.aput("s", slot_of.prepare(), every="1h")
        job = await app.schedules.atrigger("s")
        assert (await app.atick()).succeeded == 1
        return job, (await app.schedules.aget("s")).runs

    job, (run,) = asyncio.run(main())
    assert (run.job, run.outcome) == (job.id, "succeeded")
