"""The hot path examines about as much in a crowded database as in an empty one."""

import pytest

from tenure import State
from tenure.store import Claim, Done

pytestmark = pytest.mark.backends("sqlite", "postgres")

CROWD = 15_000
"""Of each kind of job that is in the way."""
MOST = {"sqlite": 2000, "postgres": 300}
"""Steps of SQLite's virtual machine; pages and rows of PostgreSQL. One scan would take far more."""
EXAMINED = """
    select sum(pg_stat_get_xact_blocks_fetched(oid) + pg_stat_get_xact_tuples_returned(oid))
    from pg_class where relnamespace = 'tenure'::regnamespace
"""


@pytest.fixture
def costs(app, backend, connect, monkeypatch):
    """From when this is called, what the store's calls examine is added to the list that it returns."""

    def on_sqlite():
        app.close()
        pool, spent = app.store._db._pool, []
        connection = pool.take()
        connection.set_progress_handler(lambda: spent.append(1), 1)
        pool.give(connection)
        return spent

    def on_postgres():
        connection, spent = connect(), []

        def value(statement, values, **_):
            with connection.transaction():
                (before,) = connection.execute(EXAMINED).fetchone()
                result = connection.pgconn.exec_params(statement.encode(), values)
                spent.append(connection.execute(EXAMINED).fetchone()[0] - before)
            return result.get_value(0, 0)

        monkeypatch.setattr(app.store._db, "value", value)
        return spent

    return on_sqlite if backend == "sqlite" else on_postgres


@pytest.mark.parametrize("emptied", [False, True], ids=["new", "emptied"])
def test_the_hot_path_stays_bounded_with_statistics_from_an_empty_table(
    app, echo, backend, connect, costs, emptied
):
    """PostgreSQL takes a new table to be small, but one that has been emptied to stay empty."""
    app.migrate()
    if emptied:
        app.enqueue_many([echo.prepare()] * 100)
        assert app.jobs.delete(task="echo") == 100
    connect(autocommit=True).execute("analyze")
    app.queues.pause("a-paused")
    unknown = app.task(lambda: None, name="an-unknown", priority=9)
    second = app.task(lambda: None, name="second")
    for task in echo.using(delay="1d", priority=9), echo.using(queue="a-paused"), unknown, echo, second:
        app.enqueue_many([task.prepare()] * CROWD)
    store, spent = app.store, costs()

    def bounded(call, *args, **options):
        spent.clear()
        result = call(*args, **options)
        assert 0 < sum(spent) < MOST[backend], call
        return result

    for queues in [None, ["a-paused", "default"]] * 4:  # PostgreSQL may change a plan at its sixth use
        (job,) = bounded(store.exchange, [], Claim("w#1", ["echo", "second"], queues, 1, 60)).claimed
        assert (job.queue, job.task, job.priority) == ("default", "echo", 0)
        assert bounded(store.renew, [(job.id, job.token)], 60) == [job.id]
        assert bounded(store.exchange, [Done(job.id, job.token)], None).refused == []
        assert bounded(store.exchange, [], Claim("w#1", ["idle"], queues, 1, 60)).claimed == []
        assert bounded(store.expiring, [State.SCHEDULED, State.QUEUED, State.RUNNING], 1, 500) == []
        assert bounded(app.jobs.get, job.id).state == "succeeded"
        assert bounded(store.purge, State.SUCCEEDED, -1, 1) == 1
        assert bounded(app.jobs.cancel, job.id + 100) == 1
        assert bounded(app.jobs.retry, job.id + 100) == 1
        assert bounded(app.jobs.reschedule, job.id + 200, delay="1h") == 1
