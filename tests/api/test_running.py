"""What a task's options do once a worker has its jobs."""

import asyncio
import contextlib
import threading
from datetime import UTC, datetime, timedelta
from typing import NoReturn

import pytest

from tenure import (
    Exponential,
    JobCancelled,
    JobFailed,
    JobNotFound,
    Outcome,
    Permanent,
    Progress,
    Snooze,
    Worker,
    current,
)  # fmt: skip
from tenure.store import Claim


def test_higher_priority_runs_first_and_then_the_oldest(app, work):
    order = []
    note = app.task(lambda n: order.append(n), name="note")
    for n, priority in enumerate([0, -1, 5, 0, 5]):
        note.using(priority=priority).enqueue(n)
    work(concurrency=1)
    assert order == [2, 4, 0, 3, 1]


def test_a_delayed_job_runs_when_it_is_due_and_not_before(app, echo):
    at = datetime(2999, 1, 1, tzinfo=UTC)
    later, never = echo.using(delay="1h").enqueue(), echo.using(run_at=at).enqueue()
    with Worker(app, poll_interval="20ms"):
        soon = echo.using(delay="200ms").enqueue(1)
        assert soon.result(20) == 1
    assert soon.get().started_at - soon.get().created_at >= timedelta(seconds=0.199)
    assert (later.get().run_at - later.get().created_at).total_seconds() == pytest.approx(3600)
    assert (later.get().state, never.get().state, never.get().run_at) == ("scheduled", "scheduled", at)
    with pytest.raises(TimeoutError, match="not been cancelled"):
        later.result("10ms")


def test_a_failing_job_is_retried_until_its_retries_are_spent(app, work):
    seen = []

    @app.task(retries=2, backoff=0)
    def fail(n: int) -> NoReturn:
        seen.append((n, current().attempt, current().is_last_attempt))
        raise KeyError("gone")

    job, _ = fail.enqueue(1), fail.using(retries=0).enqueue(2)
    work()
    assert sorted(seen) == [(1, 1, False), (1, 2, False), (1, 3, True), (2, 1, True)]
    with pytest.raises(JobFailed, match=r"retries_exhausted.*KeyError: 'gone'"):
        job.result(0)
    assert (job.get().failures, job.get().recoveries) == (3, 0)
    assert [(a.number, a.outcome) for a in job.get().attempts] == [(n, "failed") for n in (1, 2, 3)]
    assert 'raise KeyError("gone")' in job.get().attempts[0].traceback


def test_each_kind_of_backoff_sets_the_next_attempt(app, work):
    def fail():
        raise ValueError(1000)

    fixed = app.task(fail, name="fixed", backoff="5m")
    jobs = [
        fixed.enqueue(),
        fixed.using(backoff=timedelta(hours=1)).enqueue(),
        app.task(fail, name="curve", backoff=Exponential("2m", factor=3, cap="5m", jitter=0)).enqueue(),
        app.task(fail, name="function", backoff=lambda attempt, error: attempt * error.args[0]).enqueue(),
    ]
    for expected in [300, 3600, 120, 1000], [300, 3600, 300, 2000]:
        work()
        found = [job.get() for job in jobs]
        assert [round((j.run_at - j.attempts[-1].finished_at).total_seconds()) for j in found] == expected
        assert "scheduled for a retry" in app.jobs.explain(jobs[0])
        assert app.jobs.run_now(jobs) == 4


def test_snooze_spends_no_retry_and_permanent_spends_them_all(app, work):
    @app.task(retries=0)
    def patient() -> int:
        if current().attempt < 3:
            raise Snooze(0 if current().attempt == 1 else "1h")
        return current().attempt

    @app.task(retries=9, backoff=0)
    def hopeless():
        raise Permanent("no such user")

    snoozed, failed = patient.enqueue(), hopeless.enqueue()
    work()
    assert (snoozed.get().state, snoozed.get().failures) == ("scheduled", 0)
    assert (failed.get().reason, failed.get().attempt) == ("permanent", 1)
    app.jobs.run_now(snoozed)
    work()
    assert snoozed.result(0) == 3


def test_keep_false_deletes_only_a_success(app, work):
    invert = app.task(lambda n: 1 / n, name="invert", keep=False, retries=0)
    good, bad = invert.enqueue(1), invert.enqueue(0)
    work()
    with pytest.raises(JobNotFound):
        good.result(0)
    assert [(job.id, job.state) for job in app.jobs.list()] == [(bad.id, "failed")]


def test_a_hook_fires_once_for_every_cause_of_ending(app, work, wait_until):
    outcomes, started = [], threading.Event()

    def hook(kind):
        def note(outcome: Outcome):
            outcomes.append((outcome, kind))

        return app.task(note, name=kind)

    @app.task(retries=1, backoff=0, **{f"on_{kind}": hook(kind) for kind in ("success", "failure", "cancel")})
    async def act(how: str) -> int:
        if how in ("raise", "permanent"):
            raise (Permanent if how == "permanent" else ValueError)("no")
        if how == "stop":
            started.set()
        await asyncio.sleep(60 if how in ("slow", "stop") else 0)
        return 7

    act.enqueue("crash")
    app.store.exchange([], Claim("lost#1", [act.name], None, 1, 0.001))
    wait_until(lambda: app.sweep(max_recoveries=0))
    act.enqueue("cancel").cancel()
    app.jobs.delete(act.enqueue("delete"))
    first, *_ = app.enqueue_many(map(act.prepare, ["return", "raise", "permanent"]))
    act.using(keep=False).enqueue("unkept")
    act.using(timeout="20ms").enqueue("slow")
    act.using(deadline="1ms", queue="unserved").enqueue("late")
    with Worker(app, queues="default", poll_interval="20ms", lease="4s"):
        running = act.enqueue("stop")
        assert started.wait(20)
        assert running.cancel()
        wait_until(lambda: len(outcomes) >= 10)
    work()
    assert sorted((o.arguments["how"], kind, o.reason) for o, kind in outcomes) == [
        ("cancel", "cancel", "cancelled"),
        ("crash", "failure", "dead_letter"),
        ("delete", "cancel", "deleted"),
        ("late", "failure", "deadline"),
        ("permanent", "failure", "permanent"),
        ("raise", "failure", "retries_exhausted"),
        ("return", "success", "completed"),
        ("slow", "failure", "timeout"),
        ("stop", "cancel", "cancelled"),
        ("unkept", "success", "completed"),
    ]
    by_cause = {outcome.arguments["how"]: outcome for outcome, _ in outcomes}
    assert by_cause["return"] == Outcome(first.id, act.name, "succeeded", "completed", {"how": "return"}, 7)
    assert by_cause["raise"].error == "ValueError: no"


def test_on_enqueue_middleware_and_lifespan_reach_the_handler(other_app, work):
    steps = []

    @contextlib.asynccontextmanager
    async def lifespan():
        steps.append("open")
        yield "client"
        steps.append("close")

    app = other_app(lifespan=lifespan)
    app.on_enqueue(lambda call: call.meta.update(trace=call.arguments["n"]))

    @app.middleware
    def around(job):
        steps.append("before")
        yield
        steps.append("after")

    @app.task(name="look", queue="q")
    def look(n: int):
        job = current()
        job.progress(1, 2, "half")
        return [job.id, job.task, job.queue, job.meta, job.resources]

    jobs = app.enqueue_many(map(look.using(meta={"tenant": "a"}).prepare, [0, 1]))
    work(app, concurrency=1)
    for n, job in enumerate(jobs):
        assert job.result(0) == [job.id, "look", "q", {"tenant": "a", "trace": n}, "client"]
        assert job.get().progress == Progress(1, 2, "half")
    assert steps == ["open", "before", "after", "before", "after", "close"]
    assert look(0) == [None, None, None, {}, None]


def test_a_bulk_enqueue_is_all_or_none_with_handles_in_order(app, echo):
    @app.on_enqueue
    def veto(call):
        if call.arguments["value"] == 1100:
            raise PermissionError

    def calls(count):
        return (echo.using(priority=n % 3).prepare(n) for n in range(count))

    with pytest.raises(PermissionError):
        app.enqueue_many(calls(1200))
    assert app.enqueue_many([]) == app.jobs.list() == []
    jobs = app.enqueue_many(calls(1100))
    stored = app.jobs.list(limit=None)[::-1]
    assert [(job.id, n) for n, job in enumerate(jobs)] == [(j.id, j.arguments["value"]) for j in stored]
    assert all(job.created for job in jobs)
    assert echo.job(str(jobs[0])) == echo.job(jobs[0].id) == jobs[0]


def test_the_async_forms_do_the_same(app):
    @app.task
    async def where(n: int) -> list[int]:
        return [n, id(asyncio.get_running_loop())]

    async def main():
        await app.queues.apause()
        assert await app.queues.ais_paused()
        jobs = await asyncio.gather(*map(where.aenqueue, range(50)))
        (doomed,) = await app.aenqueue_many([where.prepare(0)])
        assert await app.jobs.areschedule(doomed, delay="1h") == await app.jobs.arun_now(doomed) == 1
        assert "paused" in await app.jobs.aexplain(doomed)
        with pytest.raises(TimeoutError):
            await doomed.aresult(0.01)
        assert await doomed.acancel()
        with pytest.raises(JobCancelled):
            await doomed.aresult()
        assert await app.jobs.aretry(doomed) == await app.jobs.adelete(doomed) == 1
        with pytest.raises(JobNotFound):
            await doomed.aget()
        await app.queues.aresume()
        async with Worker(app, poll_interval="20ms"):
            loop = id(asyncio.get_running_loop())
            assert [await job.aresult(20) for job in jobs] == [[n, loop] for n in range(50)]
        assert (await app.jobs.acounts())["succeeded"] == len(await app.jobs.alist()) == 50

    asyncio.run(main())


def test_a_queued_job_past_its_deadline_never_runs(app, work, wait_until):
    ran = []
    job = app.task(lambda: ran.append(1), name="late", deadline="1ms").enqueue()
    wait_until(lambda: app.store.now() > job.get().deadline_at.timestamp())
    work()
    assert (job.get().reason, ran) == ("deadline", [])
