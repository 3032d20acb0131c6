"""Connections that stay open and never answer, a disk that fails, and a primary that takes no writes."""

import asyncio
import contextlib
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest

from rig.firewall import Firewall
from tenure import App, CommitInDoubt, StoreError
from tenure.store import pool
from tenure.store.conformance.arrange import add, add_many, at_once, batch, every_job, ids, running
from tenure.store.waits import blocking

LASTING = """
    @app.task(concurrency_key="one")
    def lasting() -> int:
        emit("start")
        events.wait("go", timeout=100)
        return current().attempt
"""


@pytest.fixture
def firewall(url):
    with contextlib.closing(Firewall(url)) as firewall:
        yield firewall


@pytest.mark.backends("postgres", "mongodb")
def test_heartbeat_gets_through_on_a_new_connection_before_the_lease_ends(
    project, firewall, app, events, wait_until
):
    job = project.module(LASTING).lasting.enqueue()
    project.worker("--lease", "10s", url=firewall.url)
    events.wait("start")

    def lease():
        loaded = app.store.load([job.id], ())
        return loaded.now, loaded.jobs[0].expires_at

    firewall.forget()
    ends_at = lease()[1]
    wait_until(lambda: lease()[1] > ends_at, interval=0.1)
    assert lease()[1] - 10 < ends_at
    assert (job.get().state, job.get().attempt) == ("running", 1)


@pytest.mark.backends("postgres", "mongodb")
def test_one_failed_renewal_replaces_every_silent_connection(firewall, store_on):
    store = store_on(firewall.url)
    job = running(store)
    at_once(8, lambda _: [store.now() for _ in range(10)])
    firewall.forget()
    with contextlib.suppress(StoreError):
        store.renew([(job.id, job.token)], 4)
    assert store.renew([(job.id, job.token)], 60) == [job.id]


@pytest.mark.backends("postgres")
def test_renewal_does_not_wait_for_a_pool_that_is_exhausted(url, store_on, admin, wait_until):
    store = store_on(url)
    job = running(store)
    waiting = "select from pg_locks where relation = 'tenure.entry'::regclass and not granted"
    with ThreadPoolExecutor(pool.SIZE) as threads, admin.transaction():
        admin.execute("lock tenure.entry")
        readers = [threads.submit(store.entries, [job.id]) for _ in range(pool.SIZE)]
        wait_until(lambda: admin.execute(waiting).rowcount == pool.SIZE)
        assert store.renew([(job.id, job.token)], 60) == [job.id]
        assert not any(reader.done() for reader in readers)


@pytest.mark.backends("postgres")
def test_renewal_gives_up_on_a_silent_host_after_a_fifth_of_its_lease(firewall, store_on, monkeypatch):
    store, connect, patience = store_on(firewall.url), psycopg.connect, []
    job = running(store)
    store.close()

    def watched(**settings):
        patience.append(settings["connect_timeout"])
        return connect(**settings)

    monkeypatch.setattr(psycopg, "connect", watched)
    firewall.stall()
    with pytest.raises(StoreError, match="timeout"):
        store.renew([(job.id, job.token)], 10)
    assert patience == [2]


@pytest.mark.backends("postgres")
@pytest.mark.parametrize("step", [b"current_setting", b"pg_tables", b"create table", b"commit\0"])
def test_first_use_gives_up_at_whichever_step_the_connection_falls_silent(firewall, store_on, step):
    store = store_on(firewall.url, timeout=1.5)
    firewall.swallow(step)
    with pytest.raises(StoreError, match=r"no answer in 1\.5 s"):
        add(store)
    firewall.drop()
    store = store_on(firewall.url)
    assert [add(store)] == ids(every_job(store))


@pytest.mark.backends("postgres")
@pytest.mark.parametrize(
    ("lost", "jobs"), [(b"doubtful", 0), (b"INSERT 0 1\0", 1)], ids=["request", "answer"]
)
def test_enqueue_with_no_answer_is_in_doubt_and_is_not_sent_again(url, firewall, store_on, lost, jobs):
    store = store_on(firewall.url, timeout=1.5)
    store_on(url).migrate()
    store.now()
    firewall.swallow(lost)
    with pytest.raises(CommitInDoubt):
        add(store, "doubtful")
    assert len(every_job(store_on(url))) == jobs


@pytest.mark.backends("postgres")
def test_async_enqueue_with_no_answer_leaves_the_loop_free_and_is_in_doubt(firewall, store_on):
    task = App(store=store_on(firewall.url, timeout=1.5)).task(lambda text: None, name="echo")
    task.enqueue("first")

    async def main():
        firewall.swallow(b"doubtful")
        waiting = asyncio.create_task(task.aenqueue("doubtful"))
        await asyncio.sleep(0)
        assert (await task.aenqueue("meanwhile")).created
        assert not waiting.done()
        with pytest.raises(CommitInDoubt, match=r"no answer in 1\.5 s"):
            await waiting

    asyncio.run(main())


@pytest.mark.backends("postgres")
def test_cancelled_async_enqueues_give_their_connections_back(url, store_on):
    task = App(store=store_on(url, timeout=5)).task(lambda text: None, name="echo")

    async def main():
        for _ in range(2 * pool.SIZE):
            task.enqueue("so that a connection is idle")
            waiting = asyncio.create_task(task.aenqueue("cancelled"))
            await asyncio.sleep(0)
            waiting.cancel()
            await asyncio.wait([waiting])
        texts = [str(number) * 200_000 for number in range(50)]
        jobs = await asyncio.gather(*map(task.aenqueue, texts))
        assert [job.get().arguments["text"] for job in jobs] == texts

    asyncio.run(main())


@pytest.mark.backends("postgres")
def test_enqueue_goes_on_when_a_proxy_has_reset_its_session(url, store_on):
    store = store_on(url)
    first = add(store)
    session = store._db.spare()
    session.script("deallocate all")
    store._db._pool.give(session)
    assert [first, add(store), add(store)] == ids(every_job(store))


@pytest.mark.backends("postgres")
def test_child_that_is_forked_during_an_async_enqueue_leaves_it_alone(url, store_on):
    store = store_on(url)
    store.now()
    waits = store.insert_without_blocking([batch()])
    wait = next(waits)
    if not (child := os.fork()):
        waits.close()
        os._exit(0)
    os.waitpid(child, 0)

    def rest():
        waiting = wait
        try:
            while True:
                waiting = waits.send((yield waiting))
        except StopIteration as stop:
            return stop.value

    assert blocking(rest()).ids == ids(every_job(store))


@pytest.mark.backends("sqlite")
@pytest.mark.parametrize(("code", "raised"), [("IOERR_FSYNC", CommitInDoubt), ("FULL", StoreError)])
@pytest.mark.parametrize(("jobs", "committing"), [(1, "insert"), (2, "commit")])
def test_enqueue_is_in_doubt_if_the_disk_took_it_and_could_not_flush(
    url, store_on, monkeypatch, code, raised, jobs, committing
):
    class Failing(sqlite3.Cursor):
        def execute(self, statement, *values):
            if statement.split()[0] != committing:
                return super().execute(statement, *values)
            error = sqlite3.OperationalError("disk I/O error")
            error.sqlite_errorname = f"SQLITE_{code}"
            raise error

    class Connection(sqlite3.Connection):
        def cursor(self):
            return super().cursor(Failing)

    store_on(url).migrate()
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Connection))
    with pytest.raises(StoreError) as caught:
        add_many(store_on(url), jobs)
    assert caught.type is raised


@pytest.mark.backends("mongodb")
@pytest.mark.private_server
def test_worker_waits_out_a_primary_that_has_stepped_down(project, server, events):
    job = project.module(LASTING.replace('(concurrency_key="one")', "")).lasting.enqueue()
    worker = project.worker("--lease", "10s")
    events.wait("start")
    with server.client() as client:
        client.admin.command("replSetStepDown", 600, force=True, secondaryCatchUpPeriodSecs=0)
        events.emit("go")
        worker.wait_for_output("keeps trying")
        client.admin.command("replSetFreeze", 0)
    worker.wait_for_output("succeeded", timeout=60)
    assert job.result(timeout=20) == 1
    assert worker.stop() == 0
