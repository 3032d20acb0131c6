"""Each library's transactions behind one async interface, so that one test states a promise for all."""

import asyncio
import contextlib
import inspect
import sqlite3
from dataclasses import dataclass

import aiosqlite
import asyncpg
import psycopg
import psycopg2
import psycopg2.extras
import pymongo
import pytest
import sqlalchemy
from sqlalchemy import orm
from sqlalchemy.ext import asyncio as async_alchemy

FORMS = ["connection", "session", "scoped_session"]
LIBRARIES = {
    "sqlite": ["sqlite3", "aiosqlite", *(f"{form}+{d}" for d in ("pysqlite", "aiosqlite") for form in FORMS)],
    "postgres": [
        *("psycopg", "psycopg_async", "psycopg2", "asyncpg", "asyncpg_pooled"),
        *(f"{form}+{driver}" for driver in ("psycopg", "asyncpg") for form in FORMS),
        *("session+psycopg2", "session+psycopg_async"),
    ],
    "mongodb": ["pymongo", "pymongo_async"],
}


async def done(value):
    return await value if inspect.isawaitable(value) else value


@dataclass
class Caller:
    connection: object
    is_async: bool
    execute: object = None
    begin: object = lambda: None
    commit: object = None
    rollback: object = None

    async def call(self, owner, name, *args, **options):
        """Call the plain or the async form of a method, whichever suits the connection."""
        return await done(getattr(owner, "a" * self.is_async + name)(*args, **options))

    async def enqueue(self, task, *args):
        return await self.call(task.using(connection=self.connection), "enqueue", *args)

    async def sql(self, statement):
        await done(self.execute(statement))

    @contextlib.asynccontextmanager
    async def transaction(self, *, commit):
        await done(self.begin())
        yield
        await done((self.commit if commit else self.rollback)())


async def alchemy(form, driver, url, stack):
    scheme, _, rest = url.partition("://")
    url, is_async = f"{scheme}+{driver}://{rest}", "async" in driver or "aio" in driver
    if is_async:
        engine = async_alchemy.create_async_engine(url)
        sessions = async_alchemy.async_sessionmaker(engine)
        scoped = async_alchemy.async_scoped_session(sessions, asyncio.current_task)
    else:
        engine = sqlalchemy.create_engine(url)
        sessions = orm.sessionmaker(engine)
        scoped = orm.scoped_session(sessions)
    stack.push_async_callback(lambda: done(engine.dispose()))
    it = await done(engine.connect()) if form == "connection" else sessions() if form == "session" else scoped
    return it, is_async


@contextlib.asynccontextmanager
async def connect(library, url):
    async with contextlib.AsyncExitStack() as stack:

        def closing(it):
            stack.push_async_callback(lambda: done(it.close()))
            return it

        if library.startswith("pymongo"):
            is_async = library.endswith("async")
            it = closing((pymongo.AsyncMongoClient if is_async else pymongo.MongoClient)(url)).start_session()
            yield Caller(
                it, is_async, None, it.start_transaction, it.commit_transaction, it.abort_transaction
            )
        elif library.startswith("asyncpg"):
            if library == "asyncpg":
                it = closing(await asyncpg.connect(url))
            else:
                pool = closing(await asyncpg.create_pool(url, min_size=1))
                it = await stack.enter_async_context(pool.acquire())
            steps = [lambda word=word: it.execute(word) for word in ("begin", "commit", "rollback")]
            yield Caller(it, True, it.execute, *steps)
        elif "+" in library:
            it, is_async = await alchemy(*library.split("+"), url, stack)
            closing(it)
            ends = {"commit": it.commit, "rollback": it.rollback}
            yield Caller(it, is_async, lambda sql: it.execute(sqlalchemy.text(sql)), **ends)
        else:
            path = url.removeprefix("sqlite:///")
            opener = {
                "sqlite3": lambda: sqlite3.connect(path),
                "aiosqlite": lambda: aiosqlite.connect(path),
                "psycopg": lambda: psycopg.connect(url),
                "psycopg_async": lambda: psycopg.AsyncConnection.connect(url),
                "psycopg2": lambda: psycopg2.connect(url, cursor_factory=psycopg2.extras.RealDictCursor),
            }[library]
            it = closing(await done(opener()))
            execute = (it.cursor() if library == "psycopg2" else it).execute
            is_async = library in ("aiosqlite", "psycopg_async")
            yield Caller(it, is_async, execute, commit=it.commit, rollback=it.rollback)


@pytest.fixture
def libraries(backend):
    return LIBRARIES[backend]


@pytest.fixture
def connected():
    """`async with connected(library, url) as caller`."""
    return connect


@pytest.fixture
def each_caller(libraries, url, app, subtests):
    """Run an async function of a `Caller` once per library, each time with no jobs in the database."""

    def run(check, url=url):
        async def main(library):
            async with connect(library, url) as caller:
                await check(caller)

        for library in libraries:
            with subtests.test(library):
                asyncio.run(main(library))
            for job in app.jobs.list():
                app.jobs.cancel(job.id)
                app.jobs.delete(job.id)

    return run


@pytest.fixture
def echo(app):
    return app.task(lambda value=None: value, name="echo")
