"""Someone holds a transaction open while many jobs run."""

import contextlib
import sqlite3
from urllib.parse import urlsplit

import psycopg
import pytest

from tenure import Worker
from tenure.store import Claim, Done
from tenure.store.conformance.arrange import add, add_many
from tenure.store.postgres.horizon import JOBS
from tenure.store.sqlite import store as sqlite

PAGES = """
    select sum(pg_stat_get_xact_blocks_fetched(oid)) from pg_class where relnamespace = 'tenure'::regnamespace
"""
CLAIM = "select tenure.exchange('{}', '{}', '{}', null, 'w', '{echo}', null, 1, 60, '', '{}', null)"


def pages_of_a_claim(connection):
    with connection.transaction(force_rollback=True):
        (before,) = connection.execute(PAGES).fetchone()
        assert '"echo"' in connection.execute(CLAIM).fetchone()[0]
        return connection.execute(PAGES).fetchone()[0] - before


@pytest.mark.backends("postgres")
def test_work_goes_on_under_an_old_snapshot_which_health_names_until_it_ends(
    app, url, admin, store_on, wait_until
):
    echo, store = app.task(lambda: 1, name="echo"), app.store
    echo.enqueue()
    fresh = pages_of_a_claim(admin)
    with psycopg.connect(url, application_name="nightly report") as report:
        report.execute("set transaction isolation level repeatable read; select 1")
        assert store.warnings() == []
        app.enqueue_many([echo.prepare()] * JOBS)
        while claimed := store.exchange([], Claim("w", ["echo"], None, 2000, 60)).claimed:
            store.exchange([Done(job.id, job.token) for job in claimed], None)
        job = echo.enqueue()
        Worker(app, burst=True).run()
        assert job.result(timeout=0) == 1

        (warning,) = wait_until(store.warnings)
        assert f"process {report.info.backend_pid} (user postgres, application 'nightly report')" in warning
        assert any("nightly report" in problem for problem in app.health().problems)
        role = urlsplit(url).path[1:]  # one that may not see other roles' activity
        admin.execute(f"create role {role} login password 'x' in role pg_read_all_data")
        assert "nightly report" in store_on(f"{url}?user={role}&password=x").warnings()[0]

        echo.enqueue()
        held_back = min(pages_of_a_claim(admin) for _ in range(2))
    assert store.warnings() == []
    wait_until(lambda: pages_of_a_claim(admin) < held_back / 2)
    admin.execute("vacuum tenure.job")  # as autovacuum does within a minute
    assert pages_of_a_claim(admin) < 3 * fresh < held_back


@pytest.mark.backends("sqlite")
def test_health_names_a_log_that_an_old_reader_keeps_from_shrinking(app, url, monkeypatch):
    monkeypatch.setattr(sqlite, "_LARGE_LOG", 20_000_000)
    store = app.store
    add(store)
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as reader:
        reader.executescript("begin; select * from tenure_job")
        for _ in range(25):
            add_many(store, 10, tags="x" * 100_000)
        assert any("jobs.db-wal has grown" in problem for problem in app.health().problems)
    for _ in range(3):
        add(store)
    assert store.warnings() == []
