"""Running one statement in a transaction that belongs to the caller."""

from typing import Any

import psycopg
from psycopg.rows import tuple_row

from tenure.errors import ConfigurationError
from tenure.store.awaiting import awaited


def call(connection: object, function: str, data: str, flag: bool) -> str:
    """Call one of Tenure's functions. The driver's own errors pass through, as the caller expects them."""
    statement = f"select tenure.{function}(%s::text::jsonb, {flag})".encode()
    if isinstance(connection, psycopg.AsyncConnection):
        return awaited(lambda: _call_async(connection, statement, data))
    if not isinstance(connection, psycopg.Connection):
        raise ConfigurationError(
            f"connection= must be a psycopg connection for this app, not a {type(connection).__name__}."
        )
    with psycopg.Cursor(connection, row_factory=tuple_row) as cursor:
        value: str = cursor.execute(statement, [data], prepare=False).fetchall()[0][0]
    return value


async def _call_async(connection: psycopg.AsyncConnection[Any], statement: bytes, data: str) -> str:
    async with psycopg.AsyncCursor(connection, row_factory=tuple_row) as cursor:
        await cursor.execute(statement, [data], prepare=False)
        value: str = (await cursor.fetchall())[0][0]
    return value
