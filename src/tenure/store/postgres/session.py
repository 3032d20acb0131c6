"""One connection, on which every wait has a time limit.

Requests go straight to libpq: that is quicker, and psycopg cannot give up on a server that has gone silent.
"""

import re
import time
import zlib
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import pq
from psycopg.errors import Diagnostic, error_from_result

from tenure.errors import ConfigurationError
from tenure.store.waits import Waits, blocking, ready

Values = Sequence[bytes | None]

_OLDEST_SERVER = 140000
_NOT_AS_PREPARED = (b"26000", b"42P05")
"""A prepared statement is missing or already there: some proxy resets or shares its sessions."""
_PARAMETER = re.compile(rb"\$(\d+)")
_CORRECTIONS = """
    select concat(
        case when current_setting('default_transaction_isolation') <> 'read committed'
             then 'set transaction isolation level read committed;' end,
        case when current_setting('synchronous_commit') = 'off' then 'set local synchronous_commit = on;' end,
        case when current_setting('client_min_messages') = 'error'
             then 'set local client_min_messages = warning;' end,
        case when current_setting('extra_float_digits')::int < 1 then 'set local extra_float_digits = 1;' end
    ), pg_backend_pid()
"""
"""What must precede each request, on a server or a role whose defaults would break a promise."""


class Session:
    """Its methods raise `psycopg.Error` or `OSError`."""

    def __init__(self, settings: dict[str, Any], timeout: float) -> None:
        self._connection = psycopg.connect(autocommit=True, **settings)
        self._pgconn = self._connection.pgconn
        self._timeout = timeout
        self._corrections = b""
        self._prepared: dict[bytes, bytes] = {}
        self._notices: list[str | None] = []
        notices = self._notices  # a handler that held `self` would keep the socket open until a collection

        def note(notice: Diagnostic) -> None:
            notices.append(notice.source_function)

        self._connection.add_notice_handler(note)
        self.close = self._connection.close
        try:
            _check(self._connection.info)
            found = self.script(_CORRECTIONS)
        except BaseException:
            self.close()
            raise
        self._corrections = found.get_value(0, 0) or b""
        self.pooled = int(found.get_value(0, 1) or 0) != self._pgconn.backend_pid
        """A pooler greets its clients with a process id of its own making."""
        self._prepares = not self.pooled

    def request(self, statement: bytes, values: Values, timeout: float) -> Waits[pq.abc.PGresult]:
        """Run one statement as its own transaction. A refusal is returned, not raised."""
        if self._corrections:
            # Behind a pooler only a transaction's own settings hold, and statements that share one
            # message take no parameters.
            quote = pq.Escaping(self._pgconn).escape_literal
            literals = [b"null" if value is None else quote(value) for value in values]
            filled = _PARAMETER.sub(lambda mark: literals[int(mark[1]) - 1], statement)
            self._pgconn.send_query(self._corrections + filled)
            return (yield from self._answer(timeout))
        if self._prepares:
            result = yield from self._as_prepared(statement, values, timeout)
            if result.error_field(pq.DiagnosticField.SQLSTATE) not in _NOT_AS_PREPARED:
                return result
            self._prepares = False  # nothing has run
        self._pgconn.send_query_params(statement, values)
        return (yield from self._answer(timeout))

    def _as_prepared(self, statement: bytes, values: Values, timeout: float) -> Waits[pq.abc.PGresult]:
        # A name stands for one text, so a proxy that mixes sessions up can never run the wrong statement.
        if not (name := self._prepared.get(statement)):
            name = b"tenure_%d" % zlib.crc32(statement)
            self._pgconn.send_prepare(name, statement)
            if (result := (yield from self._answer(timeout))).status != pq.ExecStatus.COMMAND_OK:
                return result
            self._prepared[statement] = name
        self._pgconn.send_query_prepared(name, values)
        return (yield from self._answer(timeout))

    def script(self, statements: str, timeout: float = 0) -> pq.abc.PGresult:
        """Run statements, and return the result of the last."""
        self._pgconn.send_query(statements.encode())
        result = blocking(self._answer(timeout or self._timeout))
        if result.status == pq.ExecStatus.FATAL_ERROR:
            raise error_from_result(result)
        return result

    def notified(self, timeout: float) -> bool:
        """Wait for notifications, and say whether any came."""
        if self.wait(timeout):
            self._pgconn.consume_input()
        return bool(list(iter(self._pgconn.notifies, None)))

    def wait(self, timeout: float) -> bool:
        return ready(self._pgconn.socket, timeout)

    def _answer(self, timeout: float) -> Waits[pq.abc.PGresult]:
        pgconn, deadline = self._pgconn, time.monotonic() + timeout

        def wait(*, to_write: bool = False) -> Waits[None]:
            if not (yield pgconn.socket, max(deadline - time.monotonic(), 0), to_write):
                raise TimeoutError(f"no answer in {timeout:g} s")
            pgconn.consume_input()

        self._notices.clear()
        while pgconn.flush():
            yield from wait(to_write=True)
        results: list[pq.abc.PGresult] = []
        while True:
            while pgconn.is_busy():
                yield from wait()
            if (result := pgconn.get_result()) is None:
                break
            results.append(result)
        # If that wait is cancelled, PostgreSQL reports a success that a failover may yet undo.
        if "SyncRepWaitForLSN" in self._notices:
            raise psycopg.OperationalError("the wait for a synchronous standby was cancelled")
        return results[-1]  # if the commit failed, its error follows the rows


def _check(server: psycopg.ConnectionInfo) -> None:
    if server.server_version < _OLDEST_SERVER:
        raise ConfigurationError("Tenure needs PostgreSQL 14 or later.")
    # An outcome with a character that the database lacks could never be written.
    if (encoding := server.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII", None):
        raise ConfigurationError(
            f"The database's encoding is {encoding}, which cannot hold all text. "
            "Give Tenure one that was made with: createdb --encoding UTF8 --template template0"
        )
