import pytest

from tenure import App, Worker


@pytest.fixture
def work(app):
    """`work()` runs the app's jobs in this process until nothing is due."""

    def work(of=app, **options):
        Worker(of, burst=True, poll_interval="10ms", **options).run()

    return work


@pytest.fixture
def echo(app):
    @app.task(name="echo")
    def echo(value=None):
        return value

    return echo


@pytest.fixture
def other_app(url):
    """`other_app(**options)` makes one more app on the same database."""
    apps = []
    yield lambda **options: apps.append(App(url, **options)) or apps[-1]
    for app in apps:
        app.close()
