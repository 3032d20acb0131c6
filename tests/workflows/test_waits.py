"""Signals, timeouts and sleeps."""

import contextlib
import threading
import time

import pytest

from tenure import ConfigurationError, InvalidValue, JobFailed, JobFinished, Signal, WaitTimeout, current
from tenure.model.steps import read_mark

GO = Signal[int | None]("go")
sqlite_only = pytest.mark.backends("sqlite")


@pytest.fixture
def collect(app):
    @app.workflow(name="collect")
    def collect(flow, names: str) -> list[int | None]:
        return [flow.wait_for(name, GO) for name in names]

    return collect


@sqlite_only
def test_signal_that_carries_nothing_needs_no_value(app, work):
    bell = Signal[None]("bell")
    job = app.workflow(lambda flow: flow.wait_for("ring", bell), name="door").enqueue()
    assert job.signal(bell)
    work()
    assert job.get().state == "succeeded"


@pytest.mark.parametrize(("when", "attempts"), [("before", 1), ("between", 2), ("after", 2)])
def test_signal_resumes_a_workflow_once_whenever_it_comes(app, work, when, attempts):
    @app.workflow
    def wait(flow) -> int | None:
        try:
            return flow.wait_for("go", GO)
        except BaseException:  # it has looked, and its suspension is not written yet
            if when == "between":
                app.jobs.signal(current().id, GO, 7)
            raise

    job = wait.enqueue()
    if when == "before":
        job.signal(GO, 7)
    work()
    if when == "after":
        assert [(wait.step, wait.signal) for wait in job.get().waiting_for] == [("go", "go")]
        job.signal(GO, 7)
        work()
    assert (job.result(0), job.get().attempt) == (7, attempts)


def test_signals_that_race_a_worker_are_all_taken_in_order(collect, running):
    names = "abcdefghijklmnopqrst"
    with running():
        job = collect.enqueue(names)
        for number in range(len(names)):
            job.signal(GO, number or None)
        assert job.result(20) == [None, *range(1, len(names))]


def test_signal_for_one_step_is_delivered_once_and_only_there(collect, work):
    job, answers = collect.enqueue("ab"), []
    clicks = [threading.Thread(target=lambda: answers.append(job.signal(GO, 2, step="b"))) for _ in range(4)]
    for click in clicks:
        click.start()
    for click in clicks:
        click.join()
    work()
    assert (sorted(answers), job.get().waiting_for[0].step) == ([False, False, False, True], "a")
    job.signal(GO, 1)
    work()
    assert job.result(0) == [1, 2]


def test_wait_that_timed_out_stays_so_when_its_signal_comes_late(app, work, wait_until):
    @app.workflow
    def impatient(flow) -> str:
        try:
            first = flow.wait_for("first", GO, timeout="600ms")
        except WaitTimeout:
            first = "timed out"
        return f"{first}, {flow.wait_for('second', GO)}, {flow.wait_for('third', GO)}"

    job = impatient.enqueue()
    app.tick(limit=1)
    until = job.get().steps[0].until.timestamp()
    wait_until(lambda: app.store.now() > until)
    assert not job.signal(GO, 0, step="first")
    for value in 1, None:
        job.signal(GO, value)
        work()
    assert job.result(0) == "timed out, 1, None"


@pytest.mark.parametrize("late", ["the suspension", "the record"])
def test_signal_for_a_step_arrives_if_and_only_if_it_was_accepted(app, work, wait_until, monkeypatch, late):
    """The worker is held up for longer than the timeout, and the signal comes meanwhile."""
    kind, accepted = type(app.store), []
    append = kind.append

    def held_up(store, entries, *connection):
        if accepted:
            return append(store, entries, *connection)
        answers = append(store, entries, *connection) if late == "the suspension" else None
        until = read_mark(entries[0][1].value).until
        wait_until(lambda: store.now() > until)
        accepted.append(job.signal(GO, 7, step="go"))
        return answers or append(store, entries, *connection)

    @app.workflow
    def impatient(flow) -> int | None:
        with contextlib.suppress(WaitTimeout):
            return flow.wait_for("go", GO, timeout="50ms")

    monkeypatch.setattr(kind, "append", held_up)
    job = impatient.enqueue()
    work()
    assert (accepted, job.result(0)) == (([False], None) if late == "the suspension" else ([True], 7))


@sqlite_only
def test_uncaught_timeout_fails_the_workflow_and_a_retry_waits_again(app, work):
    timeouts = [0]

    @app.workflow
    def review(flow) -> int | None:
        return flow.wait_for("review", GO, timeout=timeouts[0])

    job = review.enqueue()
    work()
    with pytest.raises(JobFailed, match="No 'go' signal came in time"):
        job.result(0)
    timeouts[0] = "1h"
    app.jobs.retry(job.id)
    job.signal(GO, 3)
    work()
    assert job.result(0) == 3


@sqlite_only
def test_signal_that_cannot_arrive_is_refused(app, collect, work):
    @app.task
    def plain() -> None: ...

    with pytest.raises(ConfigurationError, match="not a workflow"):
        app.jobs.signal(plain.enqueue(), GO, 1)
    finished, waiting = collect.enqueue(""), collect.enqueue("a")
    work()
    with pytest.raises(JobFinished):
        finished.signal(GO, 1)
    with pytest.raises(InvalidValue, match="'go'"):
        waiting.signal(GO, "one")
    with pytest.raises(ConfigurationError, match="waits for 'go'"):
        app.jobs.signal(waiting, "stop", step="a")


def test_sleep_frees_the_worker_and_ends_by_the_databases_clock(app, running, reaches):
    @app.workflow
    def nap(flow, seconds: float) -> float:
        before = flow.step("before", app.store.now)
        flow.sleep("none", 0)
        flow.sleep("nap", seconds)
        return app.store.now() - before

    with running(concurrency=1):
        long, short = nap.enqueue(3600), nap.enqueue(0.2)
        assert short.result(20) >= 0.2
    assert [step.state for step in reaches(long, "waiting").steps] == ["succeeded", "succeeded", "waiting"]
    assert {step.state for step in short.get().steps} == {"succeeded"}


@sqlite_only
def test_sleep_is_not_cut_short_by_a_slow_start(app, work):
    @app.workflow
    async def nap(flow) -> None:
        await flow.step("before", app.store.now)
        await flow.sleep("nap", 60)

    @app.task(priority=1)
    async def hog() -> None:
        time.sleep(0.2)

    _, job = app.enqueue_many([hog.prepare(), nap.prepare()])
    work()
    before, sleep = job.get().steps
    assert sleep.until.timestamp() >= before.value + 60


@sqlite_only
def test_deadline_ends_a_suspended_workflow(collect, running):
    with running(), pytest.raises(JobFailed, match="deadline"):
        collect.using(deadline="300ms").enqueue("a").result(20)


@pytest.mark.parametrize("hold_key", [True, False])
def test_waiting_workflow_keeps_its_key_unless_it_says_otherwise(app, work, hold_key):
    @app.workflow(concurrency_key="k")
    def first(flow) -> None:
        flow.wait_for("go", GO, hold_key=hold_key)

    @app.task(concurrency_key="k")
    def second() -> None: ...

    holder = first.enqueue()
    work()
    other = second.enqueue()
    work()
    assert other.get().state == ("blocked" if hold_key else "succeeded")
    holder.signal(GO, 1)
    work()
    assert holder.get().state == other.get().state == "succeeded"
