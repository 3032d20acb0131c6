import threading
from collections.abc import Sequence

from psycopg import pq

from tenure.contrib.django import databases
from tenure.errors import StoreError
from tenure.store.postgres.callers import Callers
from tenure.store.postgres.database import Database
from tenure.store.postgres.store import PostgresStore


class _Borrowing(Database):
    """It keeps no idle connection, because the runner could not copy or drop the database past one."""

    def __init__(self, django: databases.Database) -> None:
        super().__init__(django.url(), migrate=True, timeout=60)
        self._django = django
        self._turn = threading.Lock()

    def value(
        self, statement: str, values: Sequence[bytes | None] = (), *, writes: bool = False, timeout: float = 0
    ) -> bytes | None:
        if not self._django.in_test_case:
            try:
                return super().value(statement, values, writes=writes, timeout=timeout)
            finally:
                self.close()
        self.ready()
        connection = self._django.connection.connection
        with self._turn, connection.transaction():
            result: pq.abc.PGresult = connection.pgconn.exec_params(statement.encode(), values)
            if result.status != pq.ExecStatus.TUPLES_OK:
                raise StoreError(f"PostgreSQL refused a request: {result.get_error_message()}")
            return result.get_value(0, 0)

    def migrate(self, *, allowed: bool) -> list[int]:
        try:
            return super().migrate(allowed=allowed)
        finally:
            self.close()


class PostgresTestStore(PostgresStore):
    def __init__(self, django: databases.Database) -> None:
        super().__init__(django.url())
        self._db = _Borrowing(django)
        self._callers = Callers(self._db)
