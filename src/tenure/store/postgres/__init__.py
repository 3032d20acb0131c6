"""The PostgreSQL backend, on psycopg 3."""

from tenure.store.postgres.store import PostgresStore

BACKEND = PostgresStore

__all__ = ["PostgresStore"]
