"""Django keeps permissions by model, so the dashboard's need one. It has no table and no rows."""

from typing import Any

from django.db import models


class _NoRows(models.Manager):  # type: ignore[misc]
    def get_queryset(self) -> Any:
        return super().get_queryset().none()  # `dumpdata` reads every model


class Job(models.Model):  # type: ignore[misc]
    objects = _NoRows()

    class Meta:
        managed = False
        base_manager_name = "objects"
        default_permissions = ("view", "change")
