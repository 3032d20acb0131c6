import contextlib

import pytest

from tenure import App, Permanent, current
from tenure.model.schedule import Schedule
from tenure.rules import schedules
from tenure.rules.transact import transact


@pytest.fixture
def slot_of(app):
    """A task that returns its run's slot, or fails for good if it is told to."""

    @app.task(name="slot_of")
    def slot_of(fail: bool = False) -> float:
        if fail:
            raise Permanent("told to")
        return current().scheduled_for.timestamp()

    return slot_of


@pytest.fixture
def rewind(app):
    """`rewind(name, seconds)` stages an outage: nothing has fired the schedule for that long.

    The slots of an interval move back with it. Returns the time that the outage began.
    """

    def rewind(name, seconds):
        def rule(tx):
            schedule = tx.value((schedules.SCHEDULE, name), Schedule)
            cursor = schedules.cursor_of(tx, name, schedule)
            cursor.last = cursor.anchor = round(tx.now - seconds, 3)
            schedules.save(tx, name, schedule, cursor)
            return cursor.last

        return transact(app.store, rule)

    return rewind


@pytest.fixture
def fire(app, rewind):
    """`fire(name)` makes one slot of an hourly interval due, and ticks."""

    def fire(name, **options):
        rewind(name, 3601)
        return app.tick(**options)

    return fire


@pytest.fixture
def history(app):
    """`history(name)` is the outcomes of a schedule's runs, oldest first."""
    return lambda name: [run.outcome for run in app.schedules.get(name).runs[::-1]]


@pytest.fixture
def other_app(url):
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(App(url)))
