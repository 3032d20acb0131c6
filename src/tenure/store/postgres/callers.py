"""Running one statement in a transaction that belongs to the caller."""

import psycopg
from psycopg.rows import tuple_row

from tenure.errors import ConfigurationError


def call(connection: object, function: str, data: str, flag: bool) -> str:
    """Call one of Tenure's functions. The driver's own errors pass through, as the caller expects them."""
    if not isinstance(connection, psycopg.Connection):
        raise ConfigurationError(
            f"connection= must be a psycopg.Connection for this app, not a {type(connection).__name__}."
        )
    statement = f"select tenure.{function}(%s::text::jsonb, {flag})".encode()
    with psycopg.Cursor(connection, row_factory=tuple_row) as cursor:
        value: str = cursor.execute(statement, [data], prepare=False).fetchall()[0][0]
    return value
