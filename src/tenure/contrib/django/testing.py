"""Running jobs in Django's tests."""

from tenure.contrib.django import app
from tenure.errors import ConfigurationError
from tenure.testing import Harness


def harness() -> Harness:
    """`enqueued` and `drain` for the jobs in the test database, also within a TestCase's transaction."""
    if app.database is None or not app.database.is_for_tests:
        raise ConfigurationError(
            "The app is not on a test database. Use a TestCase that may query the app's database, or else "
            "`with tenure.testing.isolated(app) as jobs`."
        )
    return Harness(app)
