"""Workflows and `once`, under workers that are really killed and frozen."""

import signal

import pytest

from tenure import JobFailed


def test_concurrent_steps_keep_their_own_values_through_a_crash_and_another_order(project, app, events):
    tasks = project.module("""
        async def square(n: int) -> int:
            emit("square", n=n)
            if n >= 12 and current().attempt == 1:
                while len((await app.jobs.aget(current().id)).steps) < 12:
                    await asyncio.sleep(0.02)
                os.kill(os.getpid(), signal.SIGKILL)
            return n * n

        @app.workflow
        async def squares(flow) -> dict[int, int]:
            order = sorted(range(20), reverse=current().attempt > 1)
            return dict(zip(order, await asyncio.gather(*(flow.step(f"n{n}", square, n) for n in order))))
    """)
    job = tasks.squares.enqueue()
    project.worker()
    assert job.result(40) == {n: n * n for n in range(20)}
    assert [len(events.read("square", n=n)) for n in range(20)] == [1] * 12 + [2] * 8


@pytest.mark.backends("sqlite")
def test_recording_a_step_resets_the_crash_count(project, events):
    tasks = project.module("""
        def crash_once(n: int) -> None:
            if not events.read("crash", n=n):
                emit("crash", n=n)
                os.kill(os.getpid(), signal.SIGKILL)

        @app.workflow
        def bumpy(flow) -> int:
            for n in range(3):
                flow.step(f"n{n}", crash_once, n)
            return current().attempt
    """)
    job = tasks.bumpy.enqueue()
    project.worker("--max-recoveries", 1)
    assert job.result(40) == 4


def test_frozen_worker_can_record_no_step_child_or_effect(project, app, events, sweep_until):
    tasks = project.module("""
        @app.task
        def child() -> None: ...

        def hold(what: str) -> int:
            emit("held", what=what)
            if current().attempt == 1:
                events.wait("thawed", timeout=60)
            return current().attempt

        @app.workflow
        def stale(flow, what: str) -> int:
            try:
                if what == "step":
                    return flow.step("hold", hold, what)
                if hold(what) == 1:
                    flow.spawn("a", child.prepare()) if what == "child" else current().once("k", emit, "sent")
                return current().attempt
            finally:
                emit("left", attempt=current().attempt)
    """)
    jobs = [tasks.stale.enqueue(what) for what in ("step", "child", "once")]
    frozen = project.worker("--lease", "1s")
    events.wait("held", count=3)
    frozen.send_signal(signal.SIGSTOP)  # only its engine, so that its handlers hear nothing
    sweep_until(lambda: app.jobs.counts()["queued"] == 3)
    events.emit("thawed")
    events.wait("left", count=2, attempt=1)
    frozen.send_signal(signal.SIGCONT)
    assert [job.result(40) for job in jobs] == [2, 2, 2]
    assert (sum(app.jobs.counts().values()), events.read("sent")) == (3, [])


def test_effect_that_a_crash_left_unknown_is_not_repeated_until_it_is_forgotten(project, app, events):
    tasks = project.module("""
        def send(key: str) -> int:
            emit("sent", key=key)
            if key == "during" and current().attempt == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            return current().attempt

        @app.task(retries=0)
        def mail() -> list[int]:
            return [current().once(key, send, key) for key in ("before", "during")]
    """)
    job = tasks.mail.enqueue()
    project.worker()
    with pytest.raises(JobFailed, match=r"EffectUnknown: .* 'during'"):
        job.result(40)
    assert [event.key for event in events.read("sent")] == ["before", "during"]
    assert app.effects.forget("during")
    app.jobs.retry(job.id)
    assert job.result(40) == [1, 3]


@pytest.mark.backends("postgres")
def test_lone_workflow_records_its_step_after_an_outage_without_running_it_again(project, proxy, events):
    tasks = project.module("""
        def hold() -> int:
            emit("held")
            events.wait("cut")
            return current().attempt

        @app.workflow
        def lone(flow) -> int:
            return flow.step("hold", hold)
    """)
    job, worker = tasks.lone.enqueue(), project.worker("--lease", "30s", url=proxy.url)
    events.wait("held")
    proxy.refuse()
    proxy.drop()
    events.emit("cut")
    worker.wait_for_output("keeps trying")
    proxy.restore()
    assert (job.result(40), len(events.read("held"))) == (1, 1)
