"""Steps: recording, retrying, and restarting from one."""

import contextlib
import threading
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from tenure import ConfigurationError, JobFailed, Permanent, Signal, Snooze, StepFailed, current

GO = Signal[int]("go")
sqlite_only = pytest.mark.backends("sqlite")


@dataclass
class Row:
    at: datetime
    cells: tuple[int, ...]


def test_step_is_durable_before_the_next_and_replays_as_its_type(app, work):
    row, runs, seen = Row(datetime(2030, 1, 1, tzinfo=UTC), (1, 2)), [], []

    def read() -> Row:
        runs.append("read")
        return row

    @app.workflow
    def load(flow) -> list[str]:
        seen.append(flow.step("read", read))
        names = flow.step("look", lambda: [step.name for step in app.jobs.get(current().id).steps])
        flow.wait_for("go", GO)
        return names

    job = load.enqueue()
    work()
    job.signal(GO, 1)
    work()
    assert (job.result(0), runs, seen) == (["read"], ["read"], [row, row])


def test_step_that_fails_and_then_succeeds_replays_its_value(app, work):
    tries = []

    def flaky() -> int:
        tries.append(1)
        return 6 // (len(tries) - 1)

    @app.workflow(backoff=0)
    def divide(flow) -> int:
        return flow.step("flaky", flaky) + flow.wait_for("go", GO)

    job = divide.enqueue()
    work()
    job.signal(GO, 1)
    work()
    assert (job.result(0), len(tries), job.get().failures, job.get().steps[0].failures) == (7, 2, 0, 1)


@sqlite_only
@pytest.mark.parametrize(("as_task", "expected"), [(True, 2), (False, 3)])
def test_retries_are_the_tasks_or_else_the_workflows_and_never_multiply(app, running, as_task, expected):
    tries = []

    def broken() -> None:
        tries.append(1)
        raise ValueError("no")

    step = app.task(retries=1, backoff="20ms")(broken) if as_task else broken

    @app.workflow(retries=2, backoff="20ms")
    def doomed(flow) -> None:
        flow.step("broken", step)

    with running(), pytest.raises(JobFailed, match="'broken' failed: ValueError: no"):
        doomed.enqueue().result(20)
    assert len(tries) == expected


@sqlite_only
def test_recorded_failure_is_raised_again_on_replay(app, work):
    tries, caught = [], []

    @app.workflow(retries=0)
    def careful(flow) -> None:
        try:
            flow.step("broken", lambda: tries.append(1) or 1 / 0)
        except StepFailed as error:
            caught.append(str(error))
        flow.wait_for("go", GO)

    job = careful.enqueue()
    work()
    job.signal(GO, 1)
    work()
    assert (job.get().state, len(tries), len(caught), len(set(caught))) == ("succeeded", 1, 2, 1)


@sqlite_only
@pytest.mark.parametrize("swallowed", [Exception, BaseException])
def test_swallowing_a_suspension_or_a_step_retry_records_nothing(app, work, swallowed):
    @app.workflow(backoff="1h")
    def greedy(flow, wait: bool) -> str:
        with contextlib.suppress(swallowed):
            flow.wait_for("first", GO) if wait else flow.step("first", lambda: 1 / 0)
        with contextlib.suppress(swallowed):
            flow.step("second", str)
        return "done"

    jobs = greedy.enqueue(True), greedy.enqueue(False)
    work()
    assert [(job.get().state, len(job.get().steps)) for job in jobs] == [("waiting", 1), ("scheduled", 1)]


def test_odd_values_round_trip_or_fail_their_own_step(app, work):
    values = ["a\0b", 2**53 + 1, 2**64, {"k" * 10_000: 1}, "\ud800", float("nan"), float("inf")]

    def complain():
        raise Permanent("a\0b\ud800")

    @app.workflow
    def odd(flow, index: int) -> bool:
        with contextlib.suppress(StepFailed):
            flow.step("error $.%_'\"é", complain)
        value = flow.step("value", lambda: values[index])
        flow.wait_for("go", GO)
        return value == values[index]

    jobs = app.enqueue_many(odd.prepare(index) for index in range(len(values)))
    work()
    for job in jobs[:4]:
        job.signal(GO, 1)
    work()
    assert [job.result(0) for job in jobs[:4]] == [True] * 4
    assert all(
        "'value' failed" in job.get().error and "cannot be stored" in job.get().error for job in jobs[4:]
    )
    assert jobs[0].get().steps[0].error == "Permanent: a\\x00b\\ud800"


MISTAKES = {
    "used twice": lambda flow, keyed: [flow.step("a", int), flow.step(" a ", int)],
    "flow.call": lambda flow, keyed: flow.step("a", keyed),
    "Expected a function": lambda flow, keyed: flow.step("a", 42),
    "printable": lambda flow, keyed: flow.step("a\0", int),
    "uses the flow": lambda flow, keyed: flow.step("a", lambda: flow.step("b", int)),
    "needs a Signal": lambda flow, keyed: flow.wait_for("a", "go"),
    "soon": lambda flow, keyed: flow.sleep("a", "soon"),
    "prepare": lambda flow, keyed: flow.call("a", keyed),
    "a list of calls": lambda flow, keyed: flow.gather("a", keyed.prepare()),
}


@sqlite_only
def test_mistake_in_a_workflow_fails_it_at_once_and_says_why(app, work):
    @app.task(concurrency_key="k")
    def keyed() -> None: ...

    @app.workflow
    def wrong(flow, mistake: str) -> None:
        MISTAKES[mistake](flow, keyed)

    jobs = {mistake: wrong.enqueue(mistake) for mistake in MISTAKES}
    work()
    for mistake, job in jobs.items():
        assert (job.get().state, job.get().attempt) == ("failed", 1)
        assert mistake in job.get().error


def test_suspended_workflow_survives_new_steps_and_fails_visibly_on_a_new_type(app, work):
    version = [1]

    def number() -> int:
        return 7

    def row() -> list[str]:
        return ["seven"]

    @app.workflow
    def changing(flow) -> str:
        added = flow.step("added", lambda: "new") if version[0] > 1 else ""
        value = flow.step("value", row if version[0] > 2 else number)
        return f"{added} {value} {flow.wait_for('go', GO)}"

    first, second = changing.enqueue(), changing.enqueue()
    work()
    for version[0], job in (2, first), (3, second):
        job.signal(GO, 1)
        work()
    assert first.result(0) == "new 7 1"
    assert f"retry({second.id}, from_step='value')" in second.get().error
    assert app.jobs.retry(second.id, from_step="value") == 1
    work()
    assert second.result(0) == "new ['seven'] 1"


@pytest.mark.parametrize("state", ["failed", "waiting", "succeeded"])
def test_retry_from_a_step_forgets_it_and_later_ones(app, work, state):
    runs = []

    @app.workflow
    def three(flow) -> None:
        for name in "abc":
            flow.step(name, runs.append, name)
        if state == "failed":
            raise Permanent("no")
        if state == "waiting":
            flow.wait_for("go", GO)

    job = three.enqueue()
    work()
    assert job.get().state == state
    with pytest.raises(ConfigurationError, match="It has: a, b, c"):
        app.jobs.retry(job.id, from_step="B")
    assert app.jobs.retry(job.id, from_step="b") == 1
    work()
    assert "".join(runs) == "abcbc"


def test_plain_retry_forgets_only_failures(app, work):
    runs = Counter()
    script = [ValueError(), Snooze(0), ValueError(), ValueError(), None]

    def moody() -> None:
        if error := script.pop(0):
            raise error

    @app.workflow(retries=1, backoff=0)
    def two(flow) -> None:
        flow.step("good", runs.update, ["good"])
        flow.step("moody", moody)

    job = two.enqueue()
    work()
    assert job.get().state == "failed"
    app.jobs.retry(job.id)
    work()
    assert (job.get().state, job.get().attempt, runs["good"], script) == ("succeeded", 2, 1, [])


@sqlite_only
def test_run_now_hurries_one_try_of_a_step_and_no_later_one(app, work):
    script = [Snooze("1h"), Snooze("10m"), Snooze("5m")]

    def poll() -> None:
        raise script.pop(0)

    @app.workflow
    def polling(flow) -> None:
        flow.step("poll", poll)

    job = polling.enqueue()
    work()
    app.jobs.run_now(job.id)
    work()
    assert (job.get().state, job.get().error, len(script)) == ("scheduled", None, 1)


@sqlite_only
def test_step_that_returns_early_because_it_was_told_to_stop_is_not_recorded(app, running, wait_until):
    began = threading.Event()

    def copy() -> str:
        began.set()
        wait_until(lambda: current().stopping)
        return "half"

    @app.workflow
    def copying(flow) -> str:
        return flow.step("copy", copy)

    job = copying.enqueue()
    with running(drain_timeout=0):
        assert began.wait(20)
    assert (job.get().state, job.get().steps) == ("queued", [])


def test_tick_suspends_a_workflow_between_steps(app, wait_until):
    runs = []

    def outlast_the_budget(name: str) -> None:
        runs.append(name)
        if name == "a":
            wait_until(lambda: current().runner.winding_down)

    @app.workflow
    def long(flow) -> None:
        for name in "abc":
            flow.step(name, outlast_the_budget, name)

    job = long.enqueue()
    app.tick(budget=1.5)
    assert (runs, job.get().finished_at, job.get().failures) == (["a"], None, 0)
    app.tick(budget=20)
    assert (runs, job.get().state) == (["a", "b", "c"], "succeeded")
