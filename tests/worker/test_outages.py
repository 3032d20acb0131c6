"""A database that goes away, falls silent or is locked."""

import contextlib
import sqlite3
import time

import pytest

from tenure import App, CommitInDoubt, State, Worker, current

OUTAGE = 2.5
"""Longer than the workers' lease."""


@contextlib.contextmanager
def write_lock(url):
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=20)) as connection:
        connection.execute("begin immediate")
        yield


@pytest.mark.private_server
def test_outcomes_outlast_a_database_restart_and_nothing_alive_is_swept(
    project, tasks, server, app, events, ended, outlast, wait_until
):
    returns, goes_on, drains = (tasks.gated.using(queue=f"q{n // 2}").enqueue(n) for n in range(3))
    project.worker("--queue", "q0")
    leaving = project.worker("--queue", "q1", "--drain-timeout", 60)
    events.wait("start", count=3)
    server.crash()
    events.emit("go", tag=0)
    events.emit("go", tag=2)
    events.wait("end", count=2)
    leaving.terminate()
    time.sleep(OUTAGE)
    server.start()
    assert leaving.wait() == 0
    outlast(1.5)
    events.emit("go", tag=1)
    assert [ended(job).result for job in (returns, goes_on, drains)] == [1, 1, 1]
    assert len(events.read("start")) == 3


def test_listener_comes_back_without_a_busy_loop(app, proxy, monkeypatch, wait_until):
    kind, tries, wakes = type(app.store), [], []
    listen = kind.listen

    def watched(self, wake, stop):
        tries.append(time.monotonic())
        listen(self, lambda: (wakes.append(len(tries)), wake()), stop)

    def echo(n: int) -> int:
        return n

    monkeypatch.setattr(kind, "listen", watched)
    remote, task = App(proxy.url), app.task(echo, name="echo")
    remote.task(echo, name="echo")
    with Worker(remote, poll_interval=60):
        wait_until(lambda: wakes)
        proxy.refuse()
        proxy.drop()
        in_the_gap = task.enqueue(1)
        wait_until(lambda: len(tries) >= 4, timeout=60)
        assert tries[3] - tries[1] > 0.2
        proxy.restore()
        assert in_the_gap.result(timeout=20) == 1
        wait_until(lambda: wakes[-1] > 1)
        heard = len(wakes)
        wait_until(lambda: task.enqueue(2) and len(wakes) > heard, interval=0.2)


def test_sigterm_ends_a_worker_whose_database_is_silent(project, tasks, proxy, events):
    tasks.gated.enqueue()
    worker = project.worker("--drain-timeout", "0.2s", "--stop-grace", "0.2s", url=proxy.url)
    events.wait("start")
    proxy.stall()
    assert worker.stop(timeout=10) == 1
    assert "could not be written" in worker.output


def test_worker_gives_up_on_silent_connections_and_makes_new_ones(
    project, declare, proxy, events, ended, wait_until
):
    tasks = declare("""
        import tenure.engine.engine
        if "SHORT" in os.environ:
            tenure.engine.engine._STORE_TIMEOUT = 1
    """)
    job = tasks.gated.enqueue()
    project.worker(url=proxy.url, env={"SHORT": 1})
    events.wait("start")
    proxy.stall()
    before = proxy.connections
    events.emit("go", tag=0)
    project.processes[0].wait_for_output("keeps trying")
    wait_until(lambda: proxy.connections > before)
    proxy.restore()
    assert ended(job).result == 1
    assert ended(tasks.quick.enqueue(5)).result == 5


@pytest.mark.backends("postgres")
def test_worker_waits_out_a_primary_that_is_read_only(project, tasks, server, url, events, ended):
    def read_only(value):
        name = url.rpartition("/")[2]
        with server.client() as client:
            client.execute(f"alter database {name} set default_transaction_read_only = {value}")
            if value == "on":
                client.execute(
                    "select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = %s", [name]
                )

    job = tasks.gated.enqueue()
    worker = project.worker()
    events.wait("start")
    read_only("on")
    events.emit("go", tag=0)
    worker.wait_for_output("read-only")
    read_only("off")
    assert ended(job).result == 1
    assert worker.stop() == 0


def test_jobs_of_a_claim_whose_answer_was_lost_are_given_back_free(tasks, monkeypatch, ended):
    kind, lost = type(tasks.app.store), []
    exchange = kind.exchange

    def unanswered(self, done, claim):
        exchanged = exchange(self, done, claim)
        if exchanged.claimed and not lost:
            lost.append(exchanged)
            raise CommitInDoubt("The connection broke.")
        return exchanged

    monkeypatch.setattr(kind, "exchange", unanswered)
    job = tasks.quick.enqueue()
    with Worker(tasks.app):
        job = ended(job)
    assert lost
    assert (job.state, job.attempt, job.recoveries, job.failures) == (State.SUCCEEDED, 1, 0, 0)


def test_job_that_moved_on_before_its_claim_was_answered_is_not_started(app, monkeypatch, wait_until):
    kind, attempts = type(app.store), []
    exchange = kind.exchange

    def late(self, done, claim):
        exchanged = exchange(self, done, claim)
        if any(job.attempt == 1 for job in exchanged.claimed):
            wait_until(lambda: app.sweep() or job.get().recoveries)
        return exchanged

    monkeypatch.setattr(kind, "exchange", late)
    job = app.task(lambda: attempts.append(current().attempt), name="note").enqueue()
    with Worker(app, lease="1s"):
        job.result(timeout=30)
    assert attempts[0] > 1


def test_job_that_lost_its_key_before_its_admission_was_answered_is_not_started(app, monkeypatch, wait_until):
    kind, attempts = type(app.store), []
    commit = kind.commit

    def late(self, changes):
        commit(self, changes)
        if any((one.state, one.attempt) == (State.RUNNING, 1) for one in changes.jobs):
            wait_until(lambda: app.sweep() or job.get().recoveries)

    monkeypatch.setattr(kind, "commit", late)
    monkeypatch.setattr(kind, "renew", lambda self, leases, seconds: [])
    job = app.task(lambda: attempts.append(current().attempt), name="note", concurrency_key="k").enqueue()
    with Worker(app, lease="1s"):
        job.result(timeout=30)
    assert attempts[0] > 1


@pytest.mark.backends("sqlite")
def test_sixteen_workers_open_a_new_file_together(project, events):
    project.write("""
        @app.task
        def nothing() -> None: ...

        if __name__ == "__main__":
            from tenure import Worker
            emit("ready")
            events.wait("go", timeout=60)
            with Worker(app):
                nothing.enqueue().result(timeout=60)
    """)
    processes = [project.start(f"{project.name}.py") for _ in range(16)]
    events.wait("ready", count=16, timeout=60)
    events.emit("go")
    assert [(process.wait(90), process.output) for process in processes] == [(0, "")] * 16


@pytest.mark.backends("sqlite")
def test_long_write_lock_costs_no_job_its_lease_whatever_the_sweepers_settings(
    project, tasks, url, app, events, ended, outlast, wait_until
):
    options = "--queue", "other", "--lease", "30s", "--sweep-interval", "100ms"
    sweeper = project.worker(*options)
    wait_until(lambda: app.health().leaders)
    returns, goes_on = tasks.gated.enqueue(0), tasks.gated.enqueue(1)
    worker = project.worker()
    events.wait("start", count=2)
    outlast(3)  # until the sweeper trusts the database
    with write_lock(url):
        events.emit("go", tag=0)
        time.sleep(OUTAGE)
    outlast(1)
    events.emit("go", tag=1)
    assert [ended(job).result for job in (returns, goes_on)] == [1, 1]
    assert "locked" not in worker.output + sweeper.output
