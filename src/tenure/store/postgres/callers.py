"""Running one statement in a transaction that belongs to the caller."""

import sys
from functools import partial
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from tenure.errors import ConfigurationError
from tenure.store import callers
from tenure.store.awaiting import awaited, is_django, is_instance
from tenure.store.postgres.database import Database
from tenure.store.urls import redact

_IDENTITY = "md5(current_database() || extract(epoch from pg_postmaster_start_time()))"
"""Tells databases apart, whatever address or pooler leads to them, and needs no privilege."""
_NO_SUCH_SCHEMA = "3F000"


class Callers:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._identity = ""

    def call(self, connection: object, function: str, data: bytes, flag: bool) -> str:
        """Call one of Tenure's functions. The driver's own errors pass through, as the caller expects."""
        identity = self._identity or self._identify()
        while True:
            # Bytes pass unchanged through any client encoding.
            statement = (
                f"select tenure.{function}(convert_from(cast(%s as bytea), 'UTF8')::jsonb, {flag}) "
                f"where {_IDENTITY} = '{identity}'"
            )
            try:
                rows = callers.within(connection, "postgresql", partial(_rows, statement, data))
            except Exception as error:
                if _sqlstate(error) == _NO_SUCH_SCHEMA:
                    raise self._elsewhere() from error
                raise
            if rows:
                value: str = rows[0][0]
                return value
            tried, identity = identity, self._identify()  # a restart or a failover changes it
            if identity == tried:
                raise self._elsewhere()

    def _identify(self) -> str:
        self._identity = (self._db.value(f"select {_IDENTITY}") or b"").decode()
        return self._identity

    def _elsewhere(self) -> ConfigurationError:
        return ConfigurationError(
            f"connection= is to another database than {redact(self._db.url)}, so no worker would see this."
        )


def _rows(statement: str, data: bytes, connection: Any) -> Any:
    if isinstance(connection, psycopg.Connection):
        with psycopg.Cursor(connection, row_factory=tuple_row) as cursor:
            return cursor.execute(statement.encode(), [data], prepare=False).fetchall()
    if isinstance(connection, psycopg.AsyncConnection):
        return awaited(lambda: _rows_async(statement, data, connection))
    if is_instance(connection, "asyncpg", "Connection"):
        return awaited(lambda: connection.fetch(statement.replace("%s", "$1"), data))
    if callers.is_alchemy(connection):
        text = sys.modules["sqlalchemy"].text(statement.replace("%s", ":data"))
        return connection.execute(text, {"data": data}).all()
    if is_django(connection):
        opened = connection.cursor()
    elif is_instance(connection, "psycopg2.extensions", "connection"):
        opened = connection.cursor(cursor_factory=sys.modules["psycopg2.extensions"].cursor)
    else:
        raise callers.refusal(connection, "psycopg, psycopg2, asyncpg")
    with opened as plain:
        plain.execute(statement, [data])
        return plain.fetchall()


async def _rows_async(statement: str, data: bytes, connection: psycopg.AsyncConnection[Any]) -> Any:
    async with psycopg.AsyncCursor(connection, row_factory=tuple_row) as cursor:
        await cursor.execute(statement.encode(), [data], prepare=False)
        return await cursor.fetchall()


def _sqlstate(error: Exception) -> object:
    """SQLAlchemy and Django wrap the driver's error, and psycopg2 has its own name for the code."""
    codes = (getattr(e, name, None) for e in (error, error.__cause__) for name in ("sqlstate", "pgcode"))
    return next(filter(None, codes), None)
