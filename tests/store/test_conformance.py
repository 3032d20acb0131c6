import contextlib
import functools
import sqlite3

import psycopg
import pymongo
import pytest

from tenure.store.conformance import ConnectionConformance, StoreConformance


@contextlib.contextmanager
def transaction(backend, url):
    if backend == "sqlite":
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection, connection:
            yield connection
    elif backend == "postgres":
        with psycopg.connect(url) as connection:
            yield connection
    else:
        with (
            pymongo.MongoClient(url) as client,
            client.start_session() as session,
            session.start_transaction(),
        ):
            yield session


class TestStore(StoreConformance):
    pass


class TestConnections(ConnectionConformance):
    @pytest.fixture
    def begin(self, backend, url):
        return functools.partial(transaction, backend, url)
