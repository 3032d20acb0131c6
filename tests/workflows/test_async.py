"""Branches of an async workflow."""

import asyncio
import functools
import threading

import pytest

from tenure import JobFailed, Signal

GO = Signal[int]("go")
pytestmark = pytest.mark.backends("sqlite")


async def in_a_group(*branches):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(branch) for branch in branches]
    return [task.result() for task in tasks]


@pytest.mark.parametrize("together", [asyncio.gather, in_a_group])
def test_workflow_suspends_only_when_its_other_branches_have_recorded_their_steps(app, work, together):
    runs = []

    async def slow(n: int) -> int:
        runs.append(n)
        await asyncio.sleep(0.05)
        return n

    @app.workflow
    async def branching(flow) -> list[int]:
        async def branch():
            first = await flow.step("first", slow, 1)
            await asyncio.sleep(0.01)  # outside the flow
            return first + await flow.step("second", slow, 2)

        return list(await together(flow.wait_for("go", GO), branch()))

    job = branching.enqueue()
    work()
    assert {step.name: step.state for step in job.get().steps} == {
        "go": "waiting",
        "first": "succeeded",
        "second": "succeeded",
    }
    job.signal(GO, 7)
    work()
    assert (job.result(0), runs) == ([7, 3], [1, 2])


def test_every_method_of_the_flow_works_side_by_side(app, running):
    tries = []

    @app.task
    async def double(n: int) -> int:
        return 2 * n

    def flaky() -> int:
        tries.append(1)
        return 1 // (len(tries) - 1)

    @app.workflow(backoff="30ms")
    async def everything(flow) -> list:
        spawned = await flow.spawn("spawn", double.prepare(50))
        results = await asyncio.gather(
            flow.step("flaky", flaky),
            flow.step("task", double, 1),
            flow.sleep("nap", "50ms"),
            flow.gather("many", [double.prepare(2), double.prepare(3)]),
            *(flow.call(f"call {n}", double.prepare(n)) for n in range(30)),
        )
        return [await spawned.aresult(20), *results]

    with running():
        assert everything.enqueue().result(20) == [100, 1, 2, None, [4, 6], *range(0, 60, 2)]
    assert app.jobs.counts()["succeeded"] == 34


def test_signal_can_race_a_sleep(app, work):
    @app.workflow
    async def race(flow) -> int:
        tasks = [asyncio.create_task(flow.wait_for("go", GO)), asyncio.create_task(flow.sleep("nap", "1h"))]
        (winner,), _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return winner.result()

    job = race.enqueue()
    work()
    assert {wait.step for wait in job.get().waiting_for} == {"go", "nap"}
    job.signal(GO, 4)
    work()
    assert job.result(0) == 4


def test_thread_step_is_recorded_though_a_failing_sibling_cancels_it(app, work):
    began, cancelled, charges = threading.Event(), threading.Event(), []

    def charge() -> bool:
        charges.append(1)
        began.set()
        return cancelled.wait(20)

    def check() -> None:
        assert began.wait(20)
        assert cancelled.is_set()

    @app.workflow(retries=0)
    async def order(flow) -> None:
        async def checking():
            try:
                await flow.step("check", check)
            finally:
                asyncio.get_running_loop().call_later(0.02, cancelled.set)

        await in_a_group(flow.step("charge", charge), checking())

    job = order.enqueue()
    work()
    assert job.get().reason == "permanent"
    app.jobs.retry(job.id)
    work()
    assert (job.get().state, charges) == ("succeeded", [1])


def test_step_that_raises_stop_iteration_fails(app, running):
    @app.workflow(retries=0)
    async def empty(flow) -> None:
        await flow.step("first", lambda: next(iter([])))

    with running(), pytest.raises(JobFailed, match="StopIteration"):
        empty.enqueue().result(20)


def test_async_workflow_behind_a_plain_decorator_gets_an_async_flow(app, work):
    def traced(function):
        return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))

    @app.workflow
    @traced
    async def decorated(flow) -> int:
        return await flow.step("one", lambda: 1) + await flow.wait_for("go", GO)

    job = decorated.enqueue()
    work()
    job.signal(GO, 2)
    work()
    assert job.result(0) == 3
