import json
import os
from urllib.parse import urlsplit

import django

changes = json.loads(os.environ["SETTINGS"])
url = urlsplit(os.environ["DATABASE_URL"])
database = {"ENGINE": "django.db.backends.sqlite3", "NAME": url.path[1:]}
if url.scheme == "postgresql":
    database |= {"ENGINE": "django.db.backends.postgresql", "HOST": url.hostname, "PORT": url.port}
    database |= {"USER": url.username, "PASSWORD": url.password}
    database["OPTIONS"] = {"application_name": "shop site", "assume_role": url.username}

DATABASES = {"default": database | {"CONN_MAX_AGE": changes.get("CONN_MAX_AGE", 0), "ATOMIC_REQUESTS": True}}
INSTALLED_APPS = [
    *(f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")),
    "tenure.contrib.django",
    "shop",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
SECRET_KEY = "for tests"
ROOT_URLCONF = "shop.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
if django.VERSION >= (6,):
    INSTALLED_APPS.append("letters")
    TASKS = {
        "default": {"BACKEND": "tenure.contrib.django.backend.TenureBackend", "QUEUES": ["default", "post"]},
        "at_once": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"},
    }
globals().update(changes)
