"""Connections to one PostgreSQL database, and its migrations."""

import os
import uuid
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from tenure.errors import CommitInDoubt, ConfigurationError, Conflict, SchemaError, StoreError
from tenure.store import migrations
from tenure.store.pool import Pool
from tenure.store.postgres.session import Session, Values
from tenure.store.urls import redact, scrub
from tenure.store.waits import Waits, blocking

_FOLDER = Path(__file__).parent
_MIGRATION_LOCK = int.from_bytes(b"tenure")
_BEGIN_MIGRATION = f"""
    begin isolation level read committed;
    set local statement_timeout = 0; set local lock_timeout = 0;
    set local idle_in_transaction_session_timeout = '10s';
    select pg_advisory_xact_lock({_MIGRATION_LOCK})
"""
"""A role's limits must not fail those who wait for the lock, and a migrator that freezes must not keep it."""
_CONNECT_TIMEOUT = 5.0
_ECHO_TIMEOUT = 2.0
_DEFAULTS = {
    "fallback_application_name": "tenure",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
_FOREIGN_OPTIONS = {
    "prepared_statement_cache_size", "statement_cache_size", "async_fallback", "prepare_threshold",
    "schema", "pgbouncer", "connection_limit", "pool_timeout", "pool", "conn_max_age",
}  # fmt: skip
"""Other clients' settings in a shared URL. None changes where or how securely to connect."""
_CONFLICTS = {"23505", "40001", "40P01", "55P03"}
"""A duplicate key, a serialization failure, a deadlock, and a lock timeout."""
_CONNECTION_LOST = ("08", "57P")
_READ_ONLY = "25006"


class Database:
    def __init__(self, url: str, *, migrate: bool, timeout: float) -> None:
        self.url = "postgresql://" + url.partition("://")[2]
        self._may_migrate = migrate
        self._timeout = timeout
        self._checked = False
        self._settings = self._read_url()
        self._pool = Pool(self._connect, timeout)
        self.close = self._pool.close

    def _read_url(self) -> dict[str, Any]:
        address, _, options = self.url.partition("?")
        ours = [
            _for_libpq(o) for o in options.split("&") if o and o.partition("=")[0] not in _FOREIGN_OPTIONS
        ]
        ambiguous = ConfigurationError(
            f"{redact(self.url)} is ambiguous. In a password, write '@' as %40 and '/' as %2F."
        )
        # A '/' ends the host, so the rest of such a password would be quoted as a database or an option.
        stray_at = "@" in self.url and "@" not in self.url.split("/")[2]
        try:
            given = conninfo_to_dict(f"{address}?{'&'.join(ours)}" if ours else address)
        except UnicodeError:
            raise ConfigurationError(
                f"{redact(self.url)} is not a valid PostgreSQL URL. In a password, write '%' as %25."
            ) from None
        except psycopg.Error as error:
            if stray_at:
                raise ambiguous from None
            raise ConfigurationError(
                f"{redact(self.url)} is not a valid PostgreSQL URL: {scrub(str(error), self.url)}"
            ) from None
        odd_port = stray_at and str(given.get("port", "")).strip("0123456789,")
        if odd_port or "@" in str(given.get("host", "")).lstrip("@") + str(given.get("dbname", "")):
            raise ambiguous
        settings = _DEFAULTS | given | {"client_encoding": "utf8"}
        if "," in str(given.get("host")):
            settings.setdefault("target_session_attrs", "read-write")
        return settings

    def ready(self) -> None:
        if not self._checked:
            self.migrate(allowed=self._may_migrate)

    def value(
        self, statement: str, values: Values = (), *, writes: bool = False, timeout: float = 0
    ) -> bytes | None:
        """Run one statement that gives one value, as its own transaction.

        One with a `timeout` of its own is urgent: that also bounds connecting, and it waits for no other.
        """
        self.ready()
        return blocking(self.request(self._take(timeout), statement, values, writes=writes, timeout=timeout))

    def spare(self) -> Session | None:
        """A connection for a `request`, if one can be had with no wait at all."""
        connection = self._pool.take_spare() if self._checked else None
        return connection if connection and self._is_sound(connection) else None

    def request(
        self, connection: Session, statement: str, values: Values, *, writes: bool, timeout: float = 0
    ) -> Waits[bytes | None]:
        """Gives the connection back."""
        kept, process = None, os.getpid()
        try:
            result = yield from connection.request(statement.encode(), values, timeout or self._timeout)
            if result.status == pq.ExecStatus.TUPLES_OK:
                kept = connection
                return result.get_value(0, 0)
            state = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"08").decode()
            message = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.error_message
            problem = message.decode(errors="replace")
            if state.startswith(_CONNECTION_LOST):
                raise psycopg.OperationalError(problem)
            if state != _READ_ONLY:  # after a failover, a new connection finds the new primary
                kept = connection
            raise (Conflict if state in _CONFLICTS else StoreError)(
                f"PostgreSQL refused a request: {problem}"
            )
        except (psycopg.Error, OSError) as error:
            self._pool.close()  # the idle ones are most likely broken too
            problem = f"Lost the connection to {redact(self.url)}: {scrub(str(error), self.url)}"
            if writes:
                raise CommitInDoubt(f"{problem}. The write may or may not have been committed.") from None
            raise StoreError(problem) from None
        finally:
            if os.getpid() == process:  # a forked child discards this request, which is still its parent's
                if kept is None:
                    connection.close()
                self._pool.give(kept)

    def _take(self, timeout: float = 0) -> Session:
        while True:
            connection = self._pool.take(partial(self._connect, timeout) if timeout else None)
            if self._is_sound(connection):
                return connection

    def _is_sound(self, connection: Session) -> bool:
        """An idle connection has something to read only if the server has ended it. It is then let go."""
        if ended := connection.wait(0):
            connection.close()
            self._pool.give(None)
        return not ended

    def _connect(self, timeout: float = 0) -> Session:
        timeout, settings = timeout or self._timeout, self._settings
        if "PGCONNECT_TIMEOUT" not in os.environ:
            settings = {"connect_timeout": max(int(min(timeout, _CONNECT_TIMEOUT)), 2)} | settings
        try:
            return Session(settings, timeout)
        except (psycopg.Error, OSError) as error:
            raise StoreError(f"Cannot connect to {redact(self.url)}: {scrub(str(error), self.url)}") from None

    def migrate(self, *, allowed: bool) -> list[int]:
        connection = self._take()
        run = partial(connection.script, timeout=self._timeout)
        kept = None
        try:
            versions = _pending(run, allowed=allowed)
            if versions:
                run(_BEGIN_MIGRATION)
                versions = _pending(run, allowed=True)
                for version in versions:
                    run(script(version))
                run("commit")
            kept = connection
        except psycopg.errors.InsufficientPrivilege as error:
            raise SchemaError(
                f"This role may not set up or use Tenure's schema: {error.diag.message_primary}. "
                "An administrator can apply the output of `tenure migrate --sql`, and grant access to it."
            ) from None
        except (psycopg.Error, OSError) as error:
            raise StoreError(f"Cannot set up {redact(self.url)}: {scrub(str(error), self.url)}") from None
        finally:
            if kept is None:
                connection.close()
            self._pool.give(kept)
        self._checked = True
        return versions

    def listen(self, wake: Callable[[], None], stop: Event) -> None:
        try:
            with closing(self._connect()) as connection:
                if not connection.pooled or self._hears(connection):
                    connection.script("listen tenure")
                    wake()
                    while not stop.is_set():
                        if connection.notified(0.5):
                            wake()
        except (psycopg.Error, OSError) as error:
            raise StoreError(f"Stopped listening for new jobs: {scrub(str(error), self.url)}") from None
        stop.wait()

    def _hears(self, connection: Session) -> bool:
        """Whether a pooler passes notifications on. This tries a channel that is never used again.

        In transaction mode LISTEN stays on a shared connection, whose other users would get every one.
        """
        channel = f"tenure_{uuid.uuid4().hex}"
        connection.script(f"listen {channel}")
        with closing(self._connect()) as other:
            other.script(f"notify {channel}")
        return connection.notified(_ECHO_TIMEOUT)


def _for_libpq(option: str) -> str:
    """asyncpg's URLs say "ssl" where libpq says "sslmode"."""
    name, _, value = option.partition("=")
    if name not in ("ssl", "sslmode"):
        return option
    return "sslmode=" + {"true": "require", "false": "disable"}.get(value.lower(), value)


def script(version: int) -> str:
    return migrations.sql(_FOLDER, version)


def _pending(run: Callable[[str], pq.abc.PGresult], *, allowed: bool) -> list[int]:
    applied = []
    # Not to_regclass(), whose cache would miss a table that was made while this waited for the lock.
    if run("select from pg_tables where schemaname = 'tenure' and tablename = 'migration'").ntuples:
        rows = run("select version, oldest_code from tenure.migration")
        applied = [
            (int(rows.get_value(row, 0) or 0), int(rows.get_value(row, 1) or 0))
            for row in range(rows.ntuples)
        ]
    return migrations.pending(applied, allowed=allowed)
