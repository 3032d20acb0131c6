"""Tenure in a Django project. Given a URL and a number of jobs, it prints how many it enqueued a second."""

import sys
import time
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.db import transaction


def noop(i: int) -> None:
    """No worker runs it."""


def main(url, jobs):
    if url.scheme == "sqlite":
        database = {"ENGINE": "django.db.backends.sqlite3", "OPTIONS": {"transaction_mode": "IMMEDIATE"}}
    else:
        database = {"ENGINE": "django.db.backends.postgresql", "USER": url.username, "PASSWORD": url.password}
        database |= {"HOST": url.hostname, "PORT": url.port}
    databases = {"default": database | {"NAME": url.path[1:]}}
    settings.configure(INSTALLED_APPS=["tenure.contrib.django"], DATABASES=databases)
    django.setup()
    from tenure.contrib.django import app

    enqueue = transaction.atomic(app.task(noop).enqueue)
    app.jobs.counts()  # the first use makes the schema
    start = time.monotonic()
    for i in range(jobs):
        enqueue(i)
    print(jobs / (time.monotonic() - start))


if __name__ == "__main__":
    main(urlsplit(sys.argv[1]), int(sys.argv[2]))
