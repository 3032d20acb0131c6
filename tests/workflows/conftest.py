import pytest

from tenure import Worker


@pytest.fixture
def work(app):
    """`work()` runs the app's jobs in this process until nothing is due."""
    return lambda **options: Worker(app, burst=True, poll_interval="10ms", **options).run()


@pytest.fixture
def running(app):
    """`with running():` keeps an embedded worker going. Declare the tasks first."""
    return lambda **options: Worker(app, **{"poll_interval": "10ms", "drain_timeout": 1} | options)


@pytest.fixture
def reaches(wait_until):
    """`reaches(job, state)` waits for that, and returns the job's snapshot."""

    def reaches(job, state):
        wait_until(lambda: job.get().state == state)
        return job.get()

    return reaches


@pytest.fixture
def sweep_until(app, wait_until):
    def sweep_until(condition):
        def swept():
            app.sweep()
            return condition()

        wait_until(swept)

    return sweep_until
