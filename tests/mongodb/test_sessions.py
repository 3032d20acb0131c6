"""Enqueueing in the application's own session."""

import asyncio

import pymongo
import pytest

from rig.servers import Mongodb
from tenure import ConfigurationError
from tenure.store.conformance.arrange import add, batch, end, every_job, ids

pytestmark = pytest.mark.backends("mongodb")


def greet(name: str) -> None: ...


@pytest.fixture
def task(app):
    app.migrate()
    return app.task(greet)


@pytest.mark.parametrize("commit", [True, False])
def test_job_shares_the_fate_of_the_callers_writes(app, task, db, commit):
    with db.client.start_session() as session:
        session.start_transaction()
        db.users.insert_one({"name": "a"}, session=session)
        task.using(connection=session).enqueue("a")
        assert every_job(app.store) == []
        session.commit_transaction() if commit else session.abort_transaction()
    assert len(every_job(app.store)) == db.users.count_documents({}) == commit


@pytest.mark.parametrize("commit", [True, False])
def test_async_session_carries_the_job(app, task, url, commit):
    async def main():
        async with pymongo.AsyncMongoClient(url) as client, client.start_session() as session:
            await session.start_transaction()
            with pytest.raises(ConfigurationError, match="aenqueue"):
                task.using(connection=session).enqueue("a")
            await task.using(connection=session).aenqueue("a")
            await app.aenqueue_many([task.prepare("b"), task.prepare("c")], connection=session)
            assert every_job(app.store) == []
            await (session.commit_transaction() if commit else session.abort_transaction())

    asyncio.run(main())
    assert len(every_job(app.store)) == 3 * commit


def test_first_use_may_be_inside_a_retried_transaction(app, db):
    def sign_up(session):
        db.users.insert_one({"name": "a"}, session=session)
        return task.using(connection=session).enqueue("a")

    task = app.task(greet)
    with db.client.start_session() as session:
        assert [session.with_transaction(sign_up).id] == ids(every_job(app.store))


def test_bound_session_does_not_capture_tenures_own_requests(app, task, db):
    with db.client.start_session() as session, session.bind(end_session=False), session.start_transaction():
        job = task.using(connection=session).enqueue("a")
        assert every_job(app.store) == []
    assert ids(every_job(app.store)) == [job.id]


def test_session_without_a_transaction_and_other_objects_are_refused(app, task, db):
    with db.client.start_session() as session:
        for connection, message in (
            (session, "no open transaction"),
            (db.client, "start_session"),
            (db, "start_session"),
        ):
            with pytest.raises(ConfigurationError, match=message):
                task.using(connection=connection).enqueue("a")
    assert every_job(app.store) == []


def test_session_on_another_server_is_refused(task):
    with Mongodb() as other, other.client() as client, client.start_session() as session:
        session.start_transaction()
        with pytest.raises(ConfigurationError, match="another server"):
            task.using(connection=session).enqueue("a")


def test_twin_made_after_the_callers_snapshot_does_not_abort_it(store, db):
    with db.client.start_session() as session, session.start_transaction():
        db.users.insert_one({}, session=session)
        twin = add(store, unique_key="u")
        assert store.insert([batch(unique_key="u")], session).ids == [twin]
    assert db.users.count_documents({}) == 1


def test_twin_that_ended_after_the_callers_snapshot_does_not_swallow_the_job(store, db):
    twin = add(store, unique_key="u")
    unended = [twin]

    def work(session):
        db.users.find_one(session=session)
        if unended:
            end(store, unended.pop())
        return store.insert([batch(unique_key="u")], session)

    with db.client.start_session() as session:
        inserted = session.with_transaction(work)
    assert (inserted.existing, ids(every_job(store))) == ([], [twin, *inserted.ids])
