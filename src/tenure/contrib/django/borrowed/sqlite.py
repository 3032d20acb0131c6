import threading
from pathlib import Path
from typing import TypeVar

from tenure.contrib.django import databases
from tenure.store.sqlite import SqliteStore
from tenure.store.sqlite.database import Database, Work, path_of

T = TypeVar("T")


class _Borrowing(Database):
    def __init__(self, django: databases.Database) -> None:
        path = Path(":memory:") if django.in_memory else path_of(django.url())
        super().__init__(path, migrate=True, timeout=60)
        self._django = django
        self._turn = threading.RLock()

    def _run(self, work: Work[T]) -> T:
        if not (self._django.in_memory or self._django.in_test_case):
            try:
                return super()._run(work)
            finally:
                self.close()  # the runner copies and deletes the file without notice
        with self._turn:
            if self._django.connection.connection is None:
                self._django.connection.ensure_connection()
            return work(self._django.connection.connection.cursor())

    def _require_same_file(self, file: str) -> None:
        if file or not self._django.in_memory:
            super()._require_same_file(file)


class SqliteTestStore(SqliteStore):
    def __init__(self, django: databases.Database) -> None:
        self._db = _Borrowing(django)
