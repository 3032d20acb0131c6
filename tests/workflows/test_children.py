"""Child jobs: however one ends, its parent hears of it once."""

import asyncio
import threading

import pytest

from tenure import JobEnded, JobFailed, Permanent, Signal, State, current
from tenure.store.protocol import Claim

GO = Signal[int]("go")
sqlite_only = pytest.mark.backends("sqlite")


@pytest.fixture
def double(app):
    @app.task(name="double")
    def double(n: int) -> int:
        if n < 0:
            raise Permanent("negative")
        return 2 * n

    return double


def children_of(job):
    return job.get().steps[0].jobs


def test_parent_wakes_once_however_its_last_child_ends(app, running, reaches, wait_until):
    @app.task(name="child", retries=0)
    async def child(how: str) -> str:
        if how == "permanent":
            raise Permanent("no")
        await asyncio.sleep(60 if how == "timeout" else 0)
        return how

    unserved = child.using(queue="unserved")
    calls = {
        "completed": child.using(keep=False),
        "permanent": child,
        "timeout": child.using(timeout="50ms"),
        "deadline": unserved.using(deadline="50ms"),
        "cancelled": unserved,
        "deleted": unserved,
        "dead_letter": child.using(queue="doomed"),
        "superseded": child.using(concurrency_key="k", supersede=True, delay="1h"),
    }

    @app.workflow
    def parent(flow, how: str) -> str:
        try:
            return flow.call("child", calls[how].prepare(how))
        except JobEnded as error:
            return error.reason

    with running(queues=["default"]):
        jobs = {how: parent.enqueue(how) for how in calls}
        for how in "cancelled", "deleted", "dead_letter", "superseded":
            reaches(jobs[how], "waiting")
        app.jobs.cancel(children_of(jobs["cancelled"]))
        app.jobs.delete(children_of(jobs["deleted"]))
        calls["superseded"].using(delay=0).enqueue("newer")
        (doomed,) = children_of(jobs["dead_letter"])

        def crash():
            app.store.exchange([], Claim("gone", ["child"], ["doomed"], 1, 0.001))
            app.sweep()
            return app.jobs.get(doomed).finished_at

        wait_until(crash)
        assert {how: (job.result(20), job.get().attempt) for how, job in jobs.items()} == {
            how: (how, 2) for how in calls
        }


def test_child_that_is_a_duplicate_shares_the_unique_jobs_outcome(app, running, reaches):
    began, go = threading.Event(), threading.Event()

    @app.task(unique=True)
    def build() -> int:
        began.set()
        assert go.wait(20)
        return current().id

    @app.workflow
    def parent(flow) -> list[int]:
        return flow.gather("builds", [build.prepare(), build.prepare()])

    with running():
        twin = build.enqueue()
        assert began.wait(20)
        jobs = [parent.enqueue() for _ in range(3)]
        for job in jobs:
            reaches(job, "waiting")
        jobs.pop().cancel()
        go.set()
        assert [(job.result(20), job.get().attempt) for job in jobs] == [([twin.id] * 2, 2)] * 2


@pytest.mark.parametrize(("concurrency", "count"), [(1, 3), (20, 200), (1, 0)])
def test_gather_returns_every_result_in_order(app, work, double, concurrency, count):
    @app.workflow
    def parent(flow) -> list[int]:
        return flow.gather("all", (double.prepare(n) for n in range(count)))

    job = parent.enqueue()
    work(concurrency=concurrency)
    assert job.result(0) == [2 * n for n in range(count)]
    assert job.get().children == ({"succeeded": count} if count else {})


def test_purging_loses_nothing_that_a_suspended_workflow_needs(app, work, double):
    @app.workflow
    def parent(flow) -> list[int | str]:
        first = flow.step("first", lambda: 5)
        results = flow.gather("all", [double.prepare(1), double.prepare(-1)], return_exceptions=True)
        return [first, results[0], results[1].error, flow.wait_for("a", GO), flow.wait_for("b", GO)]

    job = parent.enqueue()
    job.signal(GO, 9, step="b")
    work()
    assert sum(app.store.purge(state, 0, 100) for state in State) == 2
    job.signal(GO, 8)
    work()
    assert job.result(0) == [5, 2, "Permanent: negative", 8, 9]


def test_gather_waits_for_all_and_a_retry_reruns_only_those_that_failed(app, work):
    runs = []

    @app.task(retries=0)
    def fragile(n: int) -> int:
        runs.append(n)
        return 1 // (n or runs.count(0) - 1)

    @app.workflow
    def parent(flow) -> list[int]:
        return flow.gather("all", [fragile.prepare(0), fragile.prepare(1)])

    job = parent.enqueue()
    work(concurrency=1)
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        job.result(0)
    assert runs == [0, 1]
    app.jobs.retry(job.id)
    work()
    assert (job.result(0), runs) == ([1, 1], [0, 1, 0])


def test_cancelling_reaches_all_descendants_but_not_a_spawned_job(app, work, double):
    later = double.using(delay="1h")

    @app.workflow
    def middle(flow) -> None:
        flow.call("leaf", later.prepare(1))

    @app.workflow
    def top(flow) -> None:
        flow.spawn("detached", later.prepare(2))
        flow.call("first", double.prepare(3))
        flow.gather("middles", [middle.prepare(), middle.prepare()])

    job = top.enqueue()
    work()
    job.cancel()
    work()
    assert app.jobs.counts(reason="parent_ended")["cancelled"] == 4
    assert [job.arguments for job in app.jobs.list(state="scheduled")] == [{"n": 2}]


@sqlite_only
def test_retry_keeps_a_child_that_had_not_yet_stopped(app, running, reaches):
    began, go = threading.Event(), threading.Event()

    @app.task
    def slow() -> bool:
        began.set()
        return go.wait(20)

    @app.workflow
    def parent(flow) -> bool:
        return flow.call("slow", slow.prepare())

    with running():
        job = parent.enqueue()
        assert began.wait(20)
        reaches(job, "waiting")
        job.cancel()
        app.jobs.retry(job.id)
        reaches(job, "waiting")
        go.set()
        assert job.result(20) is True


def test_restart_from_a_gather_cancels_its_children_and_makes_new_ones(app, work, double):
    @app.workflow
    def parent(flow) -> int:
        return flow.call("child", double.using(delay="1h").prepare(1))

    job = parent.enqueue()
    work()
    (old,) = children_of(job)
    app.jobs.retry(job.id, from_step="child")
    work()
    assert (app.jobs.get(old).state, app.jobs.run_now(children_of(job))) == ("cancelled", 1)
    work()
    assert job.result(0) == 2


@sqlite_only
@pytest.mark.parametrize("hold_key", [True, False])
def test_child_that_needs_an_ancestors_key_fails_at_once_unless_it_is_let_go(app, work, double, hold_key):
    @app.workflow
    def middle(flow) -> int:
        return flow.call("leaf", double.using(concurrency_key="k").prepare(1))

    @app.workflow(concurrency_key="k")
    def top(flow) -> int:
        return flow.call("middle", middle.prepare(), hold_key=hold_key)

    job = top.enqueue()
    work()
    if hold_key:
        assert "which its ancestors hold" in job.get().error
    else:
        assert job.result(0) == 2
