"""Everything runs through PgBouncer, with no special setting on either side."""

import threading

import psycopg
import pytest

from rig.pgbouncer import PgBouncer
from tenure import App, Worker
from tenure.store.conformance.arrange import add

pytestmark = pytest.mark.backends("postgres")


@pytest.fixture
def pooler(server):
    with PgBouncer(server) as pooler:
        yield pooler


def test_mixed_load_runs_without_an_error_in_transaction_mode(pooler, url, load_on, events):
    with load_on(pooler.through(url)) as load:
        load.goes_on(150)
        assert load.tasks.app.health().problems == []
        with psycopg.connect(pooler.through(url)) as own:
            load.tasks.plain.using(connection=own).enqueue(-1)
            assert ("tenure",) not in own.execute("select pg_listening_channels()").fetchall()
        events.wait("ran", n=-1)
    assert events.read("refused") + events.read("doubted") == []
    assert not [worker.output for worker in load.workers if "WARN" in worker.output.upper()]
    assert pooler.process.output.count("not linked") <= len(load.workers)


def test_idle_worker_finds_a_new_job_by_polling_in_transaction_mode(pooler, url):
    app = App(pooler.through(url))
    echo = app.task(lambda value: value, name="echo")
    with Worker(app):
        assert [echo.enqueue(n).result(timeout=20) for n in range(3)] == [0, 1, 2]
    app.close()


def test_wake_ups_still_arrive_in_session_mode(server, url, store_on, wait_until):
    with PgBouncer(server, "session") as pooler:
        store, wakes, stop = store_on(pooler.through(url)), [], threading.Event()
        listener = threading.Thread(target=store.listen, args=(lambda: wakes.append(1), stop))
        listener.start()
        try:
            wait_until(lambda: wakes)
            add(store)
            wait_until(lambda: len(wakes) > 1)
        finally:
            stop.set()
            listener.join()
