"""The app, for a process that has not set Django up: `--app tenure.contrib.django.setup:app`."""

import django
from django.apps import apps

from tenure.contrib.django import app

if not apps.ready:
    django.setup()

__all__ = ["app"]
