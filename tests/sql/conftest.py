import contextlib
import sqlite3

import psycopg
import pytest


@pytest.fixture
def connect(backend, url):
    """`connect()` opens a connection of the caller's own, with the driver's defaults."""
    with contextlib.ExitStack() as stack:

        def connect(*, autocommit=False):
            if backend == "sqlite":
                level = None if autocommit else ""
                connection = sqlite3.connect(url.removeprefix("sqlite:///"), 30, isolation_level=level)
            else:
                connection = psycopg.connect(url, autocommit=autocommit)
            stack.callback(connection.close)
            return connection

        yield connect


@pytest.fixture
def table(backend):
    """The full name of one of Tenure's tables."""
    return ("tenure_{}" if backend == "sqlite" else "tenure.{}").format


@pytest.fixture
def echo(app):
    return app.task(lambda value=None: value, name="echo")
