"""`current().complete`, in each driver's own transaction."""

import signal
import textwrap

import pytest

from tenure import JobFailed

SQL = """
def rows():
    with contextlib.closing(connect()) as connection:
        return [n for (n,) in connection.execute("select n from paid")]

def prepare():
    with contextlib.closing(connect()) as connection:
        connection.execute("create table paid (n integer)")
        connection.commit()

@contextlib.contextmanager
def paying(n):
    with contextlib.closing(connect()) as connection:
        connection.execute(f"insert into paid values ({n})")
        yield connection
        connection.commit()
"""

DRIVERS = {
    "sqlite": "import sqlite3\nconnect = lambda: sqlite3.connect(URL.removeprefix('sqlite:///'), 20)" + SQL,
    "postgres": "import psycopg\nconnect = lambda: psycopg.connect(URL)" + SQL,
    "mongodb": """
import pymongo

def rows():
    with pymongo.MongoClient(URL) as client:
        return [row["n"] for row in client.get_database().paid.find()]

def prepare():
    with pymongo.MongoClient(URL) as client:
        client.get_database().create_collection("paid")

@contextlib.contextmanager
def paying(n):
    with pymongo.MongoClient(URL) as client, client.start_session() as session, session.start_transaction():
        client.get_database().paid.insert_one({"n": n}, session=session)
        yield session
""",
}


@pytest.fixture
def declare(project, backend):
    """A module with `paying(n)`, a transaction that adds a row, and `rows()`."""

    def declare(source):
        head = "import contextlib\nURL = os.environ['TENURE_DATABASE_URL']\n"
        module = project.module(head + DRIVERS[backend] + textwrap.dedent(source))
        module.app.migrate()
        module.prepare()
        return module

    return declare


def test_job_shares_the_fate_of_the_handlers_transaction(declare):
    tasks = declare("""
        @app.task(retries=0)
        def pay(n: int) -> int:
            with contextlib.suppress(KeyError), paying(n) as connection:
                current().complete(n, connection=connection)
                if n == 2:
                    raise KeyError
            if n == 3:
                raise ValueError("after the commit")
            return -1
    """)
    committed, rolled_back, raised = (tasks.pay.enqueue(n) for n in (1, 2, 3))
    tasks.app.tick()
    assert (committed.result(0), raised.result(0), sorted(tasks.rows())) == (1, 3, [1, 3])
    with pytest.raises(JobFailed, match="was not committed"):
        rolled_back.result(0)


def test_stale_attempts_complete_rolls_its_transaction_back(declare, project, events, sweep_until):
    tasks = declare("""
        @app.task
        def pay() -> int:
            emit("start")
            events.wait("go", timeout=60)
            try:
                with paying(current().attempt) as connection:
                    current().complete(current().attempt, connection=connection)
            except Exception as error:
                emit("refused", error=type(error).__name__)
                raise
            return 0
    """)
    job, frozen = tasks.pay.enqueue(), project.worker("--lease", "1s")
    events.wait("start")
    frozen.send_signal(signal.SIGSTOP)  # only its engine, so that the handler hears nothing
    sweep_until(lambda: job.get().state == "queued")
    events.emit("go")
    assert (events.wait("refused")[0].error, tasks.rows()) == ("LeaseLost", [])
    tasks.app.tick()
    assert (job.result(0), tasks.rows()) == (2, [2])


@pytest.mark.parametrize("victim", ["runner", "node"])
def test_crash_between_the_commit_and_the_return_is_a_success(declare, project, events, sweep_until, victim):
    tasks = declare("""
        @app.task
        def pay() -> int:
            with paying(current().attempt) as connection:
                current().complete(7, connection=connection)
            emit("committed")
            events.wait("never", timeout=60)
    """)
    job, worker = tasks.pay.enqueue(), project.worker("--lease", "1s")
    (event,) = events.wait("committed")
    if victim == "node":
        worker.signal_all(signal.SIGKILL)
    else:
        next(child for child in worker.children() if child.pid == event.pid).kill()
    sweep_until(lambda: job.get().finished_at)
    assert (job.result(0), job.get().attempt, tasks.rows()) == (7, 1, [1])


@pytest.mark.backends("postgres")
def test_async_connection_carries_the_success(declare):
    tasks = declare("""
        @app.task
        async def pay() -> int:
            async with await psycopg.AsyncConnection.connect(URL) as connection:
                await connection.execute("insert into paid values (1)")
                await current().acomplete(7, connection=connection)
            return 0
    """)
    job = tasks.pay.enqueue()
    tasks.app.tick()
    assert (job.result(0), tasks.rows()) == (7, [1])
