"""Fixtures for tests on real databases and real processes.

A test that uses `backend`, directly or through `url`, `app` or `project`, runs once per backend. Two marks
change that:

    @pytest.mark.backends("postgres")   # only on those named
    @pytest.mark.private_server         # `server` is this test's own, to stop(), crash() and start()

Tests that use `proxy` or a private server leave out SQLite, which has no server.
"""

import contextlib
import functools
import os

import pytest
from hypothesis import settings

import rig.events
import rig.waiting
from rig.project import Project
from rig.proxy import Proxy
from rig.servers import SERVERS

BACKENDS = ["sqlite", "postgres", "mongodb"]

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.addinivalue_line("markers", "backends(*names): run only on these backends")
    config.addinivalue_line("markers", "private_server: give the test a database server of its own")
    for name in ("TENURE_DATABASE_URL", "TENURE_APP"):  # a developer's own database must stay out of reach
        os.environ.pop(name, None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each worker would compile all that it imports


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("backends")
        names = only.args if only else BACKENDS
        if "proxy" in metafunc.fixturenames or metafunc.definition.get_closest_marker("private_server"):
            names = [name for name in names if name != "sqlite"]
        metafunc.parametrize("backend", names, indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show a failed test's events, and the output of its processes."""
    report = yield
    if report.failed and report.when == "call":
        fixtures = getattr(item, "funcargs", {})
        if "events" in fixtures:
            report.sections.append(("last events", "\n".join(map(str, rig.events.read()[-30:]))))
        for process in fixtures["project"].processes if "project" in fixtures else ():
            title = f"process {process.pid}, exit status {process.poll()}"
            report.sections.append((title, f"$ {' '.join(process.args)}\n{process.output[-8000:]}"))
    return report


@pytest.fixture(scope="session")
def shared_server():
    """`shared_server(backend)` starts a server on first use, and keeps it for the run.

    Each xdist process has its own, so a test's old snapshot or fail point cannot reach a test beside it.
    """
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda backend: stack.enter_context(SERVERS[backend]()))


@pytest.fixture
def backend(request):
    """The name of the backend under test."""
    return request.param


@pytest.fixture
def server(request, backend, shared_server):
    """The server that holds `url`: see `rig.servers`. Only a private one may be stopped."""
    if request.node.get_closest_marker("private_server"):
        with SERVERS[backend]() as private:
            yield private
    else:
        yield shared_server(backend)


@pytest.fixture
def url(server):
    """The URL of a new, empty database."""
    with server.database() as url:
        yield url


@pytest.fixture
def app(url):
    """An app with no tasks, on `url`."""
    from tenure import App

    with contextlib.closing(App(url)) as app:
        yield app


@pytest.fixture
def wait_until():
    """`wait_until(condition, timeout=20)` returns the condition's first true value, or fails the test."""
    return rig.waiting.wait_until


@pytest.fixture
def events(tmp_path, monkeypatch):
    """`rig.events`, on an empty file: `emit`, `read` and `wait`."""
    (tmp_path / "events.jsonl").touch()
    monkeypatch.setenv(rig.events.VARIABLE, str(tmp_path / "events.jsonl"))
    return rig.events


@pytest.fixture
def project(tmp_path, url, events, monkeypatch):
    """A `rig.project.Project` in `tmp_path`, on `url`. Its processes are killed when the test ends."""
    monkeypatch.setenv("TENURE_DATABASE_URL", url)
    monkeypatch.syspath_prepend(tmp_path)
    with contextlib.closing(Project(tmp_path, url)) as project:
        yield project


@pytest.fixture
def proxy(url):
    """A `rig.proxy.Proxy` in front of `url`: start a worker with `project.worker(url=proxy.url)`."""
    with contextlib.closing(Proxy(url)) as proxy:
        yield proxy
