"""Enqueueing in the caller's own transaction."""

import asyncio
import contextlib
import sqlite3

import psycopg
import pytest
from psycopg.rows import dict_row

from tenure import App, ConfigurationError, JobNotFound, StoreError, Worker
from tenure.store import urls

pytestmark = pytest.mark.backends("sqlite", "postgres")


def values(app):
    return [job.arguments["value"] for job in reversed(app.jobs.list())]


def test_a_job_is_invisible_until_commit_and_gone_on_rollback(app, echo, connect):
    app.migrate()
    connection = connect()
    job = echo.using(connection=connection).enqueue("rolled back")
    with pytest.raises(JobNotFound):
        job.get()
    connection.rollback()
    with Worker(app, poll_interval="20ms"):
        jobs = app.enqueue_many(map(echo.prepare, ["50%s", "\0é"]), connection=connection)
        assert values(app) == []
        connection.commit()
        assert [job.result(20) for job in jobs] == values(app) == ["50%s", "\0é"]


def test_first_use_works_inside_a_transaction_that_has_already_written(app, echo, connect):
    connection = connect()
    connection.execute("create table orders (n integer)")
    connection.commit()
    for n, end in enumerate([connection.rollback, connection.commit]):
        connection.execute(f"insert into orders values ({n})")
        echo.using(connection=connection).enqueue(n)
        end()
    assert [n for (n,) in connection.execute("select n from orders").fetchall()] == values(app) == [1]


def test_an_autocommit_connection_with_its_own_row_type_works(app, echo, connect, backend):
    connection = connect(autocommit=True)
    connection.row_factory = (lambda *_: {}) if backend == "sqlite" else dict_row
    assert echo.using(connection=connection).enqueue(1).get().state == "queued"


def test_an_ambient_connection_is_joined_while_there_is_one(url, connect):
    ambient = [connection := connect()]
    with contextlib.closing(App(url, connection=lambda: ambient[0])) as app:
        echo = app.task(lambda value: value, name="echo")
        echo.enqueue(1)
        asyncio.run(echo.aenqueue(2))
        connection.rollback()
        echo.enqueue(3)
        connection.commit()
        ambient[0] = None
        echo.enqueue(4)
        assert values(app) == [3, 4]


def test_a_connection_that_cannot_carry_the_job_is_refused(app, echo, connect):
    with contextlib.closing(sqlite3.connect(":memory:")) as elsewhere:
        for wrong in elsewhere, "connection", connect().cursor():
            with pytest.raises(ConfigurationError, match="connection="):
                echo.using(connection=wrong).enqueue(1)
    with pytest.raises(ConfigurationError, match="different connections"):
        app.enqueue_many(echo.using(connection=connect()).prepare(n) for n in range(2))
    assert values(app) == []


@pytest.mark.backends("postgres")
def test_an_async_psycopg_transaction_carries_the_job(app, echo, url):
    async def main():
        async with await psycopg.AsyncConnection.connect(url) as connection:
            joined = echo.using(connection=connection)
            await joined.aenqueue(1)
            await connection.rollback()
            await app.aenqueue_many([joined.prepare(2), joined.prepare(3)])
            assert values(app) == []
            with pytest.raises(ConfigurationError, match="aenqueue"):
                joined.enqueue(4)

    asyncio.run(main())
    assert values(app) == [2, 3]


@pytest.mark.backends("sqlite")
def test_a_bulk_enqueue_that_fails_half_way_leaves_the_callers_transaction_whole(app, echo, connect):
    app.migrate()
    connection = connect()
    connection.execute(
        "create trigger veto before insert on tenure_job when new.queue = 'bad' "
        "begin select raise(abort, 'vetoed'); end"
    )
    calls = [echo.prepare(2), echo.using(queue="bad").prepare(3)]
    with pytest.raises(StoreError, match="vetoed"):
        app.enqueue_many(calls)
    echo.using(connection=connection).enqueue(1)
    with pytest.raises(sqlite3.Error, match="vetoed"):
        app.enqueue_many(calls, connection=connection)
    connection.commit()
    assert values(app) == [1]


@pytest.mark.backends("sqlite")
def test_forgetting_to_pass_an_open_transaction_is_explained(app, url, connect):
    app.migrate()
    connect().execute("begin immediate")
    impatient = App(store=urls.open_store(url, timeout=0.05))
    with contextlib.closing(impatient), pytest.raises(StoreError, match="pass it as `connection=`"):
        impatient.task(lambda: None, name="job").enqueue()
