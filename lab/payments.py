"""A table of the application's own, beside Tenure's, and transactions on it with each database's driver."""

import contextlib
import functools


class Sql:
    def __init__(self, connect, error):
        self.connect, self.error = connect, error

    @contextlib.contextmanager
    def transaction(self):
        with contextlib.closing(self.connect()) as connection:
            yield connection
            connection.commit()

    def create(self):
        with self.transaction() as connection:
            connection.execute("create table payments (job bigint, attempt integer)")

    def add(self, connection, job, attempt):
        connection.execute(f"insert into payments values ({job:d}, {attempt:d})")

    def rows(self):
        with self.transaction() as connection:
            return connection.execute("select job, attempt from payments").fetchall()


class Mongodb:
    def __init__(self, url):
        import pymongo

        self.connect = functools.partial(pymongo.MongoClient, url, serverSelectionTimeoutMS=5000)
        self.error = pymongo.errors.PyMongoError

    @functools.cached_property
    def client(self):
        return self.connect()

    @contextlib.contextmanager
    def transaction(self):
        with self.client.start_session() as session, session.start_transaction():
            yield session

    def create(self):
        with self.connect() as client:
            client.get_database().create_collection("payments")

    def add(self, session, job, attempt):
        self.client.get_database().payments.insert_one({"job": job, "attempt": attempt}, session=session)

    def rows(self):
        with self.connect() as client:
            return [(row["job"], row["attempt"]) for row in client.get_database().payments.find()]


def open_payments(url):
    if url.startswith("mongodb"):
        return Mongodb(url)
    if url.startswith("sqlite"):
        import sqlite3

        return Sql(functools.partial(sqlite3.connect, url.removeprefix("sqlite:///"), 20), sqlite3.Error)
    import psycopg

    return Sql(functools.partial(psycopg.connect, url), psycopg.Error)
