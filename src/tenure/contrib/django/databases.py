"""From an entry of DATABASES to a store, in production and under Django's test runner."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from django.db import connections
from django.utils.asyncio import async_unsafe

from tenure.errors import ConfigurationError
from tenure.store import urls
from tenure.store.protocol import Store

_TABLES = ("job", "entry", "record")


def under_test() -> bool:
    """Between Django's `setup_test_environment` and its teardown."""
    return hasattr(getattr(sys.modules.get("django.test.utils"), "_TestState", None), "saved_data")


def in_test_case(connection: Any) -> bool:
    return any(block._from_testcase for block in connection.atomic_blocks[:1])


class Database:
    def __init__(self, alias: str) -> None:
        if alias not in connections:
            raise ConfigurationError(
                f"TENURE['DATABASE'] is {alias!r}, and DATABASES has only {', '.join(connections)}."
            )
        self.alias = alias
        self.connection = connections[alias]
        """That of the thread that set Django up, which is also the one that runs tests."""
        self._real_name = self.name

    @property
    def name(self) -> Any:
        return self.connection.settings_dict["NAME"]

    @property
    def is_for_tests(self) -> bool:
        return under_test() and (self.name != self._real_name or self.in_memory)

    @property
    def in_memory(self) -> bool:
        return bool(self.connection.vendor == "sqlite" and self.connection.is_in_memory_db())

    @property
    def in_test_case(self) -> bool:
        return in_test_case(self.connection)

    @async_unsafe(  # type: ignore[untyped-decorator]
        "Django's transaction cannot be seen from an event loop. Use `await task.aenqueue()`, or make this "
        "call in a function under sync_to_async."
    )
    def transaction(self) -> object:
        """This thread's connection, if it is in a transaction."""
        connection = connections[self.alias]
        is_open = connection.connection is not None
        autocommit = connection.autocommit if is_open else connection.settings_dict["AUTOCOMMIT"]
        return connection if connection.in_atomic_block or not autocommit else None

    def require_permission(self) -> None:
        """A test that may not query must not enqueue, as the database may well be the real one."""
        if under_test() and not asyncio._get_running_loop():
            connection = connections[self.alias]
            if connection is self.connection or not self.is_for_tests:
                connection.cursor().close()

    def url(self) -> str:
        vendor = self.connection.vendor
        if vendor == "sqlite":
            name = os.fspath(self.name)
            if name.startswith("file:"):
                return f"sqlite:///{name.removeprefix('file:').removeprefix('//')}"
            return f"sqlite:///{quote(os.fsencode(name))}"
        if vendor == "postgresql":
            return _postgres_url(self.connection.settings_dict)
        raise ConfigurationError(
            f"Tenure cannot keep jobs in DATABASES[{self.alias!r}], which is {vendor}. Name an SQLite or "
            "PostgreSQL one with TENURE = {'DATABASE': ...}, or a separate one with TENURE = {'URL': ...}."
        )

    def open(self, *, migrate: bool) -> Store:
        if not self.is_for_tests:
            return urls.open_store(self.url(), migrate=migrate)
        if self.connection.vendor == "sqlite":
            from tenure.contrib.django.borrowed.sqlite import SqliteTestStore

            return SqliteTestStore(self)
        from tenure.contrib.django.borrowed.postgres import PostgresTestStore

        return PostgresTestStore(self)

    def require_shared(self) -> None:
        if self.is_for_tests and (self.in_memory or self.in_test_case):
            raise ConfigurationError(
                "A worker or a tick cannot see into a TestCase's transaction or an in-memory database. Run "
                "jobs with tenure.contrib.django.testing.harness().drain(), or use a TransactionTestCase "
                "and, on SQLite, name a file in the database's TEST setting."
            )

    def empty(self) -> None:
        sqlite = self.connection.vendor == "sqlite"
        tables = (
            [f"tenure_{t}" for t in _TABLES] if sqlite else [f"tenure.{t}" for t in (*_TABLES, "history")]
        )
        with connections[self.alias].cursor() as cursor:
            for table in tables:
                cursor.execute(f"delete from {table}")


def _postgres_url(settings: dict[str, Any]) -> str:
    ours = ("assume_role", "isolation_level", "pool", "server_side_binding", "prepare_threshold")
    options = {
        k: v for k, v in settings["OPTIONS"].items() if k not in ours and isinstance(v, str | int | Path)
    }
    if role := settings["OPTIONS"].get("assume_role"):
        options["options"] = f"{options.get('options', '')} -c role=" + role.replace(" ", r"\ ")
    # As parameters, these need no rules for sockets, IPv6 or lists of hosts.
    options |= {key.lower(): settings[key] for key in ("HOST", "PORT", "USER", "PASSWORD") if settings[key]}
    return f"postgresql:///{quote(settings['NAME'] or '', safe='')}?{urlencode(options, quote_via=quote)}"
