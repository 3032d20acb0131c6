import contextlib

import pymongo
import pytest

from tenure.store.urls import open_store


@pytest.fixture
def store(url):
    with contextlib.closing(open_store(url)) as store:
        store.migrate()
        yield store


@pytest.fixture
def db(url):
    """The test's database, through a client of the application's own."""
    with pymongo.MongoClient(url) as client:
        yield client.get_default_database()


@pytest.fixture
def fail(db):
    """`fail(command, times, **how)` makes the server fail the next such commands."""

    def arm(command, times, **how):
        mode = {"times": times}
        db.client.admin.command(
            "configureFailPoint", "failCommand", mode=mode, data={"failCommands": [command], **how}
        )

    yield arm
    db.client.admin.command("configureFailPoint", "failCommand", mode="off")
