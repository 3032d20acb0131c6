"""A job, a schedule and a completion share the fate of the caller's transaction, whatever its library."""

import asyncio
import contextlib
import sqlite3
import subprocess
import sys
import threading

import asyncpg
import psycopg
import pytest
import sqlalchemy
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from tenure import App, ConfigurationError, JobFailed, Worker, current

on_sql = pytest.mark.backends("sqlite", "postgres")
AWKWARD = "50%s :name $1 \\ ' \0 é 日本 🎉"


def values(app):
    return [job.arguments["value"] for job in reversed(app.jobs.list())]


def test_a_job_is_invisible_until_commit_and_gone_on_rollback(app, echo, each_caller):
    async def check(caller):
        async with caller.transaction(commit=False):
            await caller.enqueue(echo, "rolled back")
        async with caller.transaction(commit=True):
            job = await caller.enqueue(echo, AWKWARD)
            assert values(app) == []
        assert values(app) == [job.get().arguments["value"]] == [AWKWARD]

    each_caller(check)


def test_a_schedule_shares_the_fate_of_the_transaction(app, echo, each_caller):
    async def check(caller):
        for commit in False, True:
            async with caller.transaction(commit=commit):
                options = {"every": "1h", "connection": caller.connection}
                await caller.call(app.schedules, "put", "hourly", echo.prepare(1), **options)
                assert app.schedules.list() == []
            assert len(app.schedules.list()) == commit
        app.schedules.delete("hourly")

    each_caller(check)


@on_sql
def test_a_savepoint_takes_back_only_its_own_job_and_a_duplicate_aborts_nothing(app, echo, each_caller):
    async def check(caller):
        async with caller.transaction(commit=True):
            first = await caller.enqueue(echo.using(unique=True), 1)
            await caller.sql("savepoint mine")
            await caller.enqueue(echo, 2)
            await caller.sql("rollback to savepoint mine")
            twin = await caller.enqueue(echo.using(unique=True), 1)
            await caller.enqueue(echo, 3)
        assert (twin.id, twin.created, values(app)) == (first.id, False, [1, 3])

    each_caller(check)


def test_a_job_succeeds_only_if_the_transaction_that_completes_it_commits(app, url, libraries, connected):
    @app.task(retries=0)
    async def settle(library: str, commit: bool) -> str:
        async with connected(library, url) as caller, caller.transaction(commit=commit):
            await caller.call(current(), "complete", library, connection=caller.connection)
        raise RuntimeError("after the transaction")

    with Worker(app, concurrency=1, poll_interval="20ms"):
        for library in libraries:
            assert settle.enqueue(library, True).result(20) == library
            with pytest.raises(JobFailed, match="after the transaction"):
                settle.enqueue(library, False).result(20)


def test_an_async_connection_in_a_plain_call_is_refused(app, echo, each_caller):
    async def check(caller):
        if caller.is_async:
            async with caller.transaction(commit=True):
                with pytest.raises(ConfigurationError, match="aenqueue"):
                    echo.using(connection=caller.connection).enqueue(1)
            assert values(app) == []

    each_caller(check)


@on_sql
@pytest.mark.parametrize("has_schema", [False, True])
def test_a_connection_to_another_database_is_refused(app, echo, server, each_caller, has_schema):
    async def check(caller):
        async with caller.transaction(commit=False):
            with pytest.raises(ConfigurationError, match="connection= is to "):
                await caller.enqueue(echo, 1)

    with server.database() as url, contextlib.closing(App(url)) as other:
        if has_schema:
            other.migrate()
        each_caller(check, url)
        assert values(app) == values(other) == []


@pytest.mark.backends("sqlite")
@pytest.mark.parametrize("other", ["postgres", "mongodb"])
def test_a_connection_to_another_kind_of_database_is_refused(each_caller, shared_server, other):
    async def check(caller):
        with pytest.raises(ConfigurationError, match="connection= "):
            await caller.enqueue(echo, 1)

    with shared_server(other).database() as url, contextlib.closing(App(url)) as app:
        echo = app.task(lambda value: value, name="echo")
        each_caller(check)
        assert values(app) == []


@pytest.mark.backends("postgres")
def test_an_engine_or_a_pool_is_refused(app, echo, url):
    engine = sqlalchemy.create_engine(url.replace("://", "+psycopg://"))

    async def main():
        async with asyncpg.create_pool(url, min_size=1) as pool:
            for source in pool, engine, orm.sessionmaker(engine), create_async_engine(engine.url):
                with pytest.raises(ConfigurationError, match="no transaction: pass the connection"):
                    await echo.using(connection=source).aenqueue(1)

    asyncio.run(main())
    with pytest.raises(ConfigurationError, match="no engine of its own"):
        echo.using(connection=orm.Session()).enqueue(1)
    assert values(app) == []


@pytest.mark.backends("postgres")
@pytest.mark.parametrize("encoding", ["LATIN1", "SJIS", "SQL_ASCII"])
def test_the_callers_client_encoding_changes_no_text(app, echo, url, encoding):
    with psycopg.connect(url, client_encoding=encoding) as connection:
        job = echo.using(connection=connection, queue="日本").enqueue(AWKWARD)
    assert (job.get().queue, values(app)) == ("日本", [AWKWARD])


@pytest.mark.backends("postgres")
@pytest.mark.private_server
def test_a_restarted_server_is_still_the_same_database(app, echo, url, server):
    for n in range(2):
        with psycopg.connect(url) as connection:
            echo.using(connection=connection).enqueue(n)
        server.stop()
        server.start()
    assert values(app) == [0, 1]


@on_sql
def test_an_orm_event_of_an_async_session_enqueues_inside_a_nested_transaction(app, echo, url, backend):
    async def main():
        engine = create_async_engine(
            url.replace("://", "+aiosqlite://" if backend == "sqlite" else "+asyncpg://")
        )
        async with AsyncSession(engine) as session, session.begin():
            await session.run_sync(lambda plain: echo.using(connection=plain).enqueue(1))
            nested = await session.begin_nested()
            await echo.using(connection=session).aenqueue(2)
            await nested.rollback()
        await engine.dispose()

    asyncio.run(main())
    assert values(app) == [1]


@pytest.mark.backends("sqlite")
def test_an_enqueue_that_opens_a_deferred_transaction_waits_for_another_writer(app, echo, url):
    path = url.removeprefix("sqlite:///")
    app.migrate()
    with (
        contextlib.closing(sqlite3.connect(path, check_same_thread=False)) as rival,
        contextlib.closing(sqlite3.connect(path, 30)) as mine,
    ):
        rival.execute("begin immediate")
        threading.Timer(0.2, rival.commit).start()
        mine.execute("begin")
        echo.using(connection=mine, unique=True).enqueue(1)
        mine.commit()
    assert values(app) == [1]


def test_joining_a_transaction_imports_no_other_library(tmp_path):
    script = """if True:
        import sqlite3, sys, tenure
        task = tenure.App("sqlite:///jobs.db").task(lambda: None, name="task")
        task.using(connection=sqlite3.connect("jobs.db")).enqueue()
        assert not {"sqlalchemy", "django", "aiosqlite", "asyncpg", "psycopg", "psycopg2"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
