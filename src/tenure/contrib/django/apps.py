"""What happens when Django starts, and when it migrates."""

import importlib
from importlib.util import find_spec
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate
from django.utils.module_loading import module_has_submodule

from tenure.contrib.django import app, stale
from tenure.contrib.django.borrowed import threads


class TenureConfig(AppConfig):  # type: ignore[misc]
    name = "tenure.contrib.django"
    label = "tenure"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        given = getattr(settings, "TENURE", {})
        app.configure(given)
        connection_created.connect(stale.note_connection)
        connection_created.connect(threads.note_connection)
        post_migrate.connect(_migrate, sender=self)
        more = given.get("INCLUDE", ())
        names = [
            f"{one.name}.tasks" for one in apps.get_app_configs() if module_has_submodule(one.module, "tasks")
        ]
        modules = [
            importlib.import_module(name) for name in (*names, *([more] if isinstance(more, str) else more))
        ]
        app.include(*modules)
        if hasattr(settings, "TASKS") and find_spec("django.tasks"):
            from tenure.contrib.django.backend import adopt

            adopt(modules)


def _migrate(using: str, **details: Any) -> None:
    database = app.database
    if (
        database is None
        or using != database.alias
        or database.connection.vendor not in ("sqlite", "postgresql")
    ):
        return
    if database.is_for_tests:
        app.migrate()
        if "plan" not in details:  # a TransactionTestCase has flushed Django's own tables
            database.empty()
    elif "plan" in details and not database.in_memory:
        app.migrate()
