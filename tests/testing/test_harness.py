import asyncio
import contextlib
import sqlite3
import subprocess
import sys
import threading

import pytest

from tenure import App, AsyncFlow, ConfigurationError, Flow, Signal, State, WaitTimeout, current
from tenure.testing import DrainLimitReached, isolated


@pytest.fixture
def jobs():
    with isolated() as harness:
        yield harness


def test_an_isolated_app_never_touches_its_own_database_and_gets_it_back(tmp_path):
    app = App(
        f"sqlite:///{tmp_path}/real.db", connection=lambda: pytest.fail("the real transaction was used")
    )
    note = app.task(name="note")(lambda n: n)
    for _ in range(2):
        with isolated(app) as jobs:
            note.enqueue(1)
            assert [job.arguments for job in jobs.enqueued(note)] == [{"n": 1}]
    assert not (tmp_path / "real.db").exists()
    assert app.store.describe().endswith("real.db")


def test_asking_about_a_task_of_an_app_that_is_not_isolated_is_an_error(jobs):
    with pytest.raises(ConfigurationError, match="tenure_app setting"):
        jobs.enqueued(App().task(name="elsewhere")(lambda: None))


def test_drain_follows_chains_on_the_calling_thread(jobs):
    threads = []

    @jobs.app.task(concurrency_key="chain")
    def count_down(n: int) -> None:
        threads.append(threading.current_thread())
        asyncio.run(asyncio.sleep(0))
        (count_down if n else last).enqueue(n - 1)

    @jobs.app.task
    async def last(n: int) -> None:
        threads.append(threading.current_thread())

    count_down.enqueue(2)
    assert jobs.drain() == 4
    assert threads == [threading.current_thread()] * 4
    assert jobs.enqueued() == []


def test_drain_is_bounded_and_leaves_the_next_job_queued(jobs):
    @jobs.app.task
    def again() -> None:
        again.enqueue()

    again.enqueue()
    with pytest.raises(DrainLimitReached, match="After 5 attempts"):
        jobs.drain(limit=5)
    assert [(job.state, job.attempt) for job in jobs.enqueued()] == [(State.QUEUED, 0)]


def test_drain_can_raise_the_handlers_own_error_and_advance_passes_the_backoff(jobs):
    @jobs.app.task(backoff="1h")
    def flaky() -> int:
        if current().attempt < 3:
            raise KeyError("not yet")
        return current().attempt

    job = flaky.enqueue()
    with pytest.raises(KeyError, match="not yet"):
        jobs.drain(raise_errors=True)
    assert jobs.drain() == 0
    for _ in range(2):
        jobs.advance("1h")
        assert jobs.drain() == 1
    assert job.result(0) == 3


def test_drain_can_raise_the_error_of_a_step_that_will_be_retried(jobs):
    jobs.app.workflow(name="parent")(lambda flow: flow.step("look", {}.__getitem__, "absent")).enqueue()
    with pytest.raises(KeyError, match="absent"):
        jobs.drain(raise_errors=True)


def test_drain_raises_only_for_a_completion_that_was_not_committed(tmp_path):
    with isolated(url=f"sqlite:///{tmp_path}/shop.db") as jobs:

        @jobs.app.task
        def settle(commit: bool) -> None:
            with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
                current().complete(connection=connection)
                (connection.commit if commit else connection.rollback)()

        settle.enqueue(True)
        assert jobs.drain(raise_errors=True) == 1
        settle.enqueue(False)
        with pytest.raises(RuntimeError, match="not committed"):
            jobs.drain(raise_errors=True)


def test_advance_passes_sleeps_timeouts_rate_limits_and_slots(jobs):
    async def fetch() -> int:
        return 7

    @jobs.app.workflow
    def remind(flow: Flow) -> int:
        flow.sleep("a week", "7d")
        with contextlib.suppress(WaitTimeout):
            flow.wait_for("reply", Signal[bool]("reply"), timeout="1d")
        return flow.step("fetch", fetch)

    @jobs.app.task(cron="@daily")
    def daily() -> None: ...

    limited = jobs.app.task(name="limited", rate_limit="1/day")(lambda: None)
    job, first, second = remind.enqueue(), limited.enqueue(), limited.enqueue()
    jobs.drain()
    assert [one.get().state for one in (job, first, second)] == ["waiting", "succeeded", "blocked"]
    jobs.advance("7d")
    assert len(jobs.enqueued(daily)) == 1
    jobs.drain()
    assert [one.get().state for one in (job, second)] == ["waiting", "succeeded"]
    jobs.advance("1d")
    jobs.drain()
    assert job.result(0) == 7


def test_a_slot_that_passes_by_itself_adds_no_job_to_a_test(jobs, wait_until):
    jobs.app.task(name="often", every="1s")(lambda: None)
    jobs.drain()
    began = jobs.now
    wait_until(lambda: (jobs.now - began).total_seconds() > 1)
    assert jobs.drain() == 0


def test_an_async_test_drains_on_its_own_loop_within_the_lifespan():
    async def lifespan():
        yield "a client"

    app = App(lifespan=lifespan)

    @app.task
    def child() -> str:
        return current().resources

    @app.workflow
    async def parent(flow: AsyncFlow) -> str:
        assert asyncio.get_running_loop() is loops[0]
        return await flow.call("child", child.prepare())

    async def main(jobs):
        loops.append(asyncio.get_running_loop())
        job = await parent.aenqueue()
        with pytest.raises(ConfigurationError, match="adrain"):
            jobs.drain()
        await jobs.adrain(raise_errors=True)
        return await job.aresult(0)

    loops = []
    with isolated(app) as jobs:
        assert asyncio.run(main(jobs)) == "a client"


def test_the_users_own_sqlite_file_carries_their_transactions(tmp_path):
    with isolated(url=f"sqlite:///{tmp_path}/shop.db") as jobs:
        note = jobs.app.task(name="note")(lambda: None)
        with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
            note.using(connection=connection).enqueue()
            connection.rollback()
            kept = note.using(connection=connection).enqueue()
            connection.commit()
        assert [job.id for job in jobs.enqueued()] == [kept.id]


@pytest.mark.backends("postgres", "mongodb")
def test_jobs_can_be_drained_on_a_server_whose_clock_stays_as_it_is(url):
    with isolated(url=url) as jobs:
        child = jobs.app.task(name="child", concurrency_key="one")(lambda: 7)
        parent = jobs.app.workflow(name="parent")(lambda flow: flow.call("child", child.prepare()))
        job = parent.enqueue()
        assert (jobs.drain(raise_errors=True), job.result(0)) == (3, 7)
        with pytest.raises(ConfigurationError, match="cannot be moved"):
            jobs.advance("1d")


def test_the_plugin_isolates_the_configured_app_for_each_test(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\ntenure_app = shop:app\npythonpath = .\n")
    (tmp_path / "shop.py").write_text("import tenure\napp = tenure.App()\n@app.task\ndef ship(): ...\n")
    (tmp_path / "test_shop.py").write_text(
        "import pytest, shop\n"
        "@pytest.mark.parametrize('n', [1, 2])\n"
        "def test_ship(tenure_jobs, n):\n"
        "    shop.ship.enqueue()\n"
        "    assert len(tenure_jobs.enqueued(shop.ship)) == 1\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "2 passed" in done.stdout, done.stdout
