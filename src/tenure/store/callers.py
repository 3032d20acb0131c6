"""What `connection=` may be, and how to reach the connection within it.

No library is imported here: a caller who holds one of its objects has imported it already.
"""

import sqlite3
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tenure.errors import ConfigurationError
from tenure.store.awaiting import awaited, is_django, is_instance

T = TypeVar("T")

_ASYNC_ALCHEMY = "sqlalchemy.ext.asyncio"


def is_alchemy(connection: object) -> bool:
    return is_instance(connection, "sqlalchemy.engine", "Connection")


def within(given: Any, database: str, work: Callable[[Any], T]) -> T:
    """Call `work` with a driver's connection, Django's, or a blocking one of SQLAlchemy's.

    `database` is the kind that the app is on, as both Django and SQLAlchemy name it.
    """
    if is_instance(given, _ASYNC_ALCHEMY, "async_scoped_session"):
        # Its scope is the caller's task, so that is where to ask for the session.
        return cast("T", awaited(lambda: given().run_sync(within, database, work)))
    if is_instance(given, _ASYNC_ALCHEMY, "AsyncSession", "AsyncConnection"):
        return cast("T", awaited(lambda: given.run_sync(within, database, work)))
    if is_instance(given, "sqlalchemy.orm", "Session", "scoped_session"):
        try:
            given = given.connection()
        except sys.modules["sqlalchemy.exc"].UnboundExecutionError:
            raise ConfigurationError(
                "connection= is a session with no engine of its own. Pass the connection that it has to "
                "the app's database, as in session.connection(bind_arguments={'mapper': Order})."
            ) from None
    kind = given.dialect.name if is_alchemy(given) else given.vendor if is_django(given) else database
    if kind != database:
        raise ConfigurationError(f"connection= is to a {kind} database, and this app is on {database}.")
    return work(given)


def with_sqlite(given: object, work: Callable[[sqlite3.Connection], T]) -> T:
    """Call `work` with the `sqlite3` connection, on a thread that may use it."""

    def on_its_thread(connection: Any) -> Any:
        return connection._execute(work, connection._conn)  # aiosqlite has no public way to run a function

    def reach(connection: Any) -> T:
        if is_alchemy(connection):
            # SQLAlchemy commits only a transaction that it knows to have begun.
            connection.exec_driver_sql("select 1").close()
            pooled = connection.connection
            if is_instance(pooled.driver_connection, "aiosqlite", "Connection"):
                return cast("T", pooled.dbapi_connection.run_async(on_its_thread))
            connection = pooled.driver_connection
        elif is_django(connection):
            connection.validate_no_broken_transaction()
            with connection.cursor(), connection.wrap_database_errors:
                return work(connection.connection)
        if is_instance(connection, "aiosqlite", "Connection"):
            return cast("T", awaited(lambda: on_its_thread(connection)))
        if not isinstance(connection, sqlite3.Connection):
            raise refusal(given, "sqlite3, aiosqlite")
        return work(connection)

    return within(given, "sqlite", reach)


def refusal(given: object, drivers: str) -> ConfigurationError:
    kind = type(given)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")
    source = any(word in kind.__name__.lower() for word in ("engine", "pool", "sessionmaker"))
    return ConfigurationError(
        f"connection= must be a connection or session of {drivers}, SQLAlchemy or Django for this app, "
        f"not {name}." + " That has no transaction: pass the connection that you took from it." * source
    )
