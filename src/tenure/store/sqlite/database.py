"""Connections, transactions and migrations of one SQLite file."""

import os
import random
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from tenure.errors import CommitInDoubt, ConfigurationError, Conflict, Locked, StoreError
from tenure.model.text import one_line, shown
from tenure.store import callers, migrations
from tenure.store.pool import Pool

A = TypeVar("A")
T = TypeVar("T")
Work = Callable[[sqlite3.Cursor], T]

_FOLDER = Path(__file__).parent
_OLDEST_SQLITE = (3, 35)
_AFTER_THE_WRITE = {f"SQLITE_IOERR_{step}" for step in ("FSYNC", "DIR_FSYNC", "SHMSIZE", "SHMMAP")}
"""These leave the whole transaction in the log, where a recovery would find it."""


def path_of(url: str) -> Path:
    """As in SQLAlchemy: three slashes before a relative path, and four before an absolute one."""
    rest = url.partition("://")[2].partition("?")[0]
    name = unquote(rest.removeprefix("/"), errors="surrogateescape")
    if "uri=true" in url.lower():
        name = name.removeprefix("file:")
    if not name or ":memory:" in name or "mode=memory" in url:
        raise ConfigurationError(
            "Jobs in an in-memory SQLite database would be lost, and no worker process could see them. "
            "Name a file, as in 'sqlite:///jobs.db'."
        )
    try:
        return Path(name).expanduser().resolve()
    except (ValueError, RuntimeError, OSError) as error:
        raise ConfigurationError(f"The SQLite file cannot be {shown(name)}: {one_line(error)}") from None


class Database:
    def __init__(self, path: Path, *, migrate: bool, timeout: float) -> None:
        self.path = path
        self.log = Path(f"{path}-wal")
        self._may_migrate = migrate
        self._timeout = timeout
        self._checked = False
        # A connection that is open at a fork corrupts the file's locks in the child, even if it is not used.
        self._pool = Pool(self._connect, timeout, fork_wait=2.0)
        self.close = self._pool.close

    def read(self, work: Work[T]) -> T:
        if not self._checked:
            self.migrate(allowed=self._may_migrate)
        return self._run(work)

    def write(self, work: Work[T], connection: object = None) -> T:
        """Run `work` in a transaction of its own, or as part of the one on the caller's `connection`."""
        if connection is not None:
            return callers.with_sqlite(connection, lambda own: self._join(work, own))
        return self.read(lambda db: transaction(db, work))

    def write_at_once(self, work: Work[T]) -> T:
        """For work of one statement, which SQLite commits before Python runs again."""
        return self.read(lambda db: _committing(work, db))

    def migrate(self, *, allowed: bool) -> list[int]:
        applied = []
        if self._run(lambda db: _pending(db, allowed=allowed)):
            applied = self._run(lambda db: transaction(db, _migrate))
        self._checked = True
        return applied

    def _connect(self) -> sqlite3.Connection:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise ConfigurationError(f"Tenure needs SQLite 3.35 or later, not {sqlite3.sqlite_version}.")
        if not self.path.parent.is_dir():
            raise StoreError(f"Cannot open {self.path}: the folder {self.path.parent} does not exist.")
        connection = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript(
                "pragma journal_mode = wal; pragma synchronous = full; pragma journal_size_limit = 16777216"
            )
        except BaseException:
            connection.close()
            raise
        return connection

    def _run(self, work: Work[T]) -> T:
        # SQLite's own busy handler sleeps up to 100 ms at a time, so a heartbeat would lose the lock
        # to busier writers again and again. Short, random waits give everyone the same chance.
        started = time.monotonic()
        while True:
            try:
                connection = self._pool.take()
                try:
                    return work(connection.cursor())
                finally:
                    self._pool.give(connection)
            except sqlite3.IntegrityError as error:
                raise Conflict(str(error)) from None
            except sqlite3.Error as error:
                waited = time.monotonic() - started
                if not getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
                    raise StoreError(f"SQLite could not use {self.path}: {error}.") from None
                if waited > self._timeout:
                    raise Locked(
                        f"Another connection has held the write lock of {self.path} for {waited:.0f} s. "
                        "If that is your own open transaction, pass it as `connection=`."
                    ) from None
                time.sleep(random.uniform(0, 0.001 if waited < 1 else 0.02))

    def _require_same_file(self, file: str) -> None:
        if not file or Path(file).resolve() != self.path:
            raise ConfigurationError(
                f"connection= is to {file or 'an in-memory database'}, not to {self.path}."
            )

    def _join(self, work: Work[T], connection: sqlite3.Connection) -> T:
        db = connection.cursor()
        db.row_factory = None
        self._require_same_file(os.fsdecode(db.execute("pragma database_list").fetchall()[0][2]))
        if not connection.in_transaction:
            if not self._checked:
                self.migrate(allowed=self._may_migrate)
            if connection.isolation_level is None or getattr(connection, "autocommit", None) is True:
                return transaction(db, work)
            db.execute("begin immediate")  # as sqlite3 would do before the caller's own first write

        def joined(db: sqlite3.Cursor) -> T:
            _lock(db)
            # The caller may hold the write lock, so a first use migrates within their transaction.
            if not self._checked and _pending(db, allowed=self._may_migrate):
                _migrate(db)
            return work(db)

        return transaction(db, joined)


def snapshot(db: sqlite3.Cursor, work: Work[T]) -> T:
    """Several reads of one moment."""
    return transaction(db, work, "begin")


def transaction(db: sqlite3.Cursor, work: Work[T], begin: str = "begin immediate") -> T:
    if db.connection.in_transaction:
        return _savepoint(db, work)
    try:
        db.execute(begin)
        result = work(db)
        _committing(db.execute, "commit")
    finally:
        if db.connection.in_transaction:
            db.execute("rollback")
    return result


def _committing(write: Callable[[A], T], argument: A) -> T:
    try:
        return write(argument)
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorname", "") not in _AFTER_THE_WRITE:
            raise
        raise CommitInDoubt(
            f"SQLite could not finish a commit: {error}. The write may or may not have been committed."
        ) from None


def _savepoint(db: sqlite3.Cursor, work: Work[T]) -> T:
    db.execute("savepoint tenure")
    try:
        return work(db)
    except BaseException:
        if db.connection.in_transaction:
            db.execute("rollback to tenure")
        raise
    finally:
        if db.connection.in_transaction:
            db.execute("release tenure")


def _lock(db: sqlite3.Cursor) -> None:
    """Write before reading. SQLite waits for the write lock only in a transaction that has not read yet."""
    try:
        db.execute("delete from tenure_migration where 0")
    except sqlite3.OperationalError as error:
        if "no such table" not in str(error):
            raise


def script(version: int) -> str:
    return migrations.sql(_FOLDER, version)


def _pending(db: sqlite3.Cursor, *, allowed: bool) -> list[int]:
    exists = db.execute("select 1 from sqlite_master where name = 'tenure_migration'").fetchall()
    applied = db.execute("select version, oldest_code from tenure_migration").fetchall() if exists else []
    return migrations.pending(applied, allowed=allowed)


def _migrate(db: sqlite3.Cursor) -> list[int]:
    versions = _pending(db, allowed=True)
    for version in versions:
        # `executescript` would commit first, and so let go of the lock.
        for statement in script(version).split(";\n"):
            db.execute(statement)
    return versions
