"""The SQLite backend, on the standard library."""

from tenure.store.sqlite.store import SqliteStore

BACKEND = SqliteStore

__all__ = ["SqliteStore"]
