"""Tenure in a Django project. Add "tenure.contrib.django" to INSTALLED_APPS, and declare tasks on `app`."""

from tenure.contrib.django.project import app

__all__ = ["app"]
