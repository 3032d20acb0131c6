"""The project's one app, which follows Django's settings and joins its transactions."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import DEFAULT_DB_ALIAS
from django.utils.module_loading import import_string

from tenure.api.app import App
from tenure.api.handle import JobHandle
from tenure.api.schedules import Schedules
from tenure.api.task import Call
from tenure.contrib.django import databases, stale
from tenure.contrib.django.borrowed import threads
from tenure.errors import ConfigurationError
from tenure.model.text import refuse_unknown
from tenure.store import urls
from tenure.store.protocol import Store

R = TypeVar("R")

SETTINGS = ("DATABASE", "URL", "INCLUDE", "MIGRATE", "RETENTION", "LIFESPAN")


class DjangoApp(App):
    location = "tenure.contrib.django.setup:app"

    def __init__(self) -> None:
        super().__init__(connection=self._transaction)
        self.schedules = _Schedules(self)
        self.database: databases.Database | None = None
        """None if the jobs are kept at a URL of their own."""
        self._followed: object = None
        self.middleware(stale.around_attempt)
        self.middleware(threads.around_attempt)
        self.around_thread = stale.on_own_thread

    def configure(self, given: object) -> None:
        """Apply the TENURE setting."""
        if not isinstance(given, Mapping):
            raise ConfigurationError("The TENURE setting must be a dict, as in {'DATABASE': 'default'}.")
        refuse_unknown(given, SETTINGS, "TENURE setting")
        if given.get("URL") and given.get("DATABASE"):
            raise ConfigurationError("Give the TENURE setting a DATABASE or a URL, not both.")
        lifespan = given.get("LIFESPAN")
        checked = App(
            given.get("URL"),
            migrate=given.get("MIGRATE", True),
            retention=given.get("RETENTION"),
            lifespan=import_string(lifespan) if isinstance(lifespan, str) else lifespan,
        )
        self._url, self._migrate = checked._url, checked._migrate
        self.retention, self.lifespan = checked.retention, checked.lifespan
        self.database = None if self._url else databases.Database(given.get("DATABASE") or DEFAULT_DB_ALIAS)

    @property
    def store(self) -> Store:
        database = self.database
        if database is None or self._given_store:
            return super().store
        # The test runner points DATABASES at the test database after the app has been set up.
        if self._store is None or self._followed != database.name:
            with self._opening:
                self.close()
                self._store, self._followed = database.open(migrate=self._migrate), database.name
        return self._store

    def open_store(self, timeout: float = 60.0) -> Store:
        if self._given_store or self._url:
            return super().open_store(timeout)
        if self.database is None:
            raise ConfigurationError(
                "This app is not set up. Add 'tenure.contrib.django' to INSTALLED_APPS, and use "
                f"`manage.py tenure ...` or `--app {self.location}`."
            )
        self.database.require_shared()
        return urls.open_store(self.database.url(), migrate=self._migrate, timeout=timeout)

    async def aenqueue_many(
        self, calls: Iterable[Call[R]], *, connection: object = None
    ) -> list[JobHandle[R]]:
        calls = list(calls)
        if connection is None and not any(_names_a_connection(call) for call in calls):
            return await sync_to_async(self.enqueue_many)(calls)  # on the thread that may be in atomic()
        return await super().aenqueue_many(calls, connection=connection)

    def ambient_connection(self) -> object:
        if self.database and not self._given_store:
            self.database.require_permission()
        return super().ambient_connection()

    def _transaction(self) -> object:
        return self.database.transaction() if self.database else None


class _Schedules(Schedules):
    async def aput(self, name: str, call: Call[Any], *, connection: object = None, **options: Any) -> None:
        if connection is None and not _names_a_connection(call):
            await sync_to_async(self.put)(name, call, **options)
        else:
            await super().aput(name, call, connection=connection, **options)


def _names_a_connection(call: object) -> bool:
    return isinstance(call, Call) and call.task.options.connection is not None


app = DjangoApp()
