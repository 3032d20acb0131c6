"""URLs, servers that will not do, and migrations."""

import contextlib
import json

import pytest

from rig.servers import Mongodb, free_port
from tenure import App, ConfigurationError, SchemaError, StoreError
from tenure.store.conformance.arrange import add, ids, take
from tenure.store.urls import open_store, parse

on_mongodb = pytest.mark.backends("mongodb")


def test_srv_and_other_spellings_reach_the_driver():
    assert parse(" MongoDB+SRV://host/Db ") == ("mongodb", "mongodb+srv://host/Db")
    assert parse("mongo://a,b/db?replicaSet=x") == ("mongodb", "mongodb://a,b/db?replicaSet=x")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("hunter2@127.0.0.1", "names no database"),
        ("hunter2@127.0.0.1/?w=1", "names no database"),
        ("hun/ter2@127.0.0.1/db", "%2F"),
        ("hun@ter2@127.0.0.1/db", "not a valid MongoDB URL"),
        ("hunter2@127.0.0.1:port/db", "not a valid MongoDB URL"),
    ],
)
def test_bad_url_is_explained_without_its_password(rest, message):
    with pytest.raises(ConfigurationError, match=message) as caught:
        open_store(f"mongodb://user:{rest}")
    assert "ter2" not in str(caught.value)


def test_unreachable_server_is_named_without_the_password():
    url = f"mongodb://user:hunter2@127.0.0.1:{free_port()}/db?serverSelectionTimeoutMS=100"
    with (
        contextlib.closing(open_store(url)) as store,
        pytest.raises(StoreError, match="Cannot connect") as caught,
    ):
        add(store)
    assert "hunter2" not in str(caught.value) + store.describe()


def test_standalone_server_gets_the_fix():
    with (
        Mongodb(standalone=True) as server,
        contextlib.closing(App(server.url("jobs"))) as app,
        pytest.raises(ConfigurationError, match=r"standalone server.*--replSet.*rs\.initiate"),
    ):
        app.jobs.counts()


@on_mongodb
def test_script_makes_the_schema_that_migrate_false_asks_for(url, db):
    with contextlib.closing(open_store(url, migrate=False)) as store:
        with pytest.raises(SchemaError, match="tenure migrate"):
            add(store)
        assert db.list_collection_names() == []
        for line in store.migration_script().splitlines()[1:]:
            db.command(json.loads(line.removeprefix("db.runCommand(").removesuffix(");")))
        assert [add(store)] == ids(take(store))
        assert store.migrate() == []
    assert all(name.startswith("tenure_") for name in db.list_collection_names())


@on_mongodb
def test_interrupted_migration_is_finished_by_the_next(url, fail):
    with contextlib.closing(open_store(url)) as store:
        fail("update", 1, closeConnection=True)
        with pytest.raises(StoreError):
            store.migrate()
        assert store.migrate() == [1]
        assert [add(store)] == ids(take(store))


@on_mongodb
def test_schema_that_is_too_new_is_refused(store, db):
    db.tenure_migration.insert_one({"_id": 99, "oldest_code": 99})
    with pytest.raises(SchemaError, match="too new"):
        store.migrate()
