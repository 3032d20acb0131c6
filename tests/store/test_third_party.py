"""`App(store=...)`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tenure import App, ConfigurationError, Worker
from tenure.store import Store
from tenure.store.sqlite import SqliteStore

METHODS = [name for name in vars(Store) if not name.startswith("_")]


class Foreign:
    """A store that has the protocol and nothing else."""

    concurrent_writes = False

    def __init__(self, folder, without=None):
        inner = SqliteStore(f"sqlite:///{folder / 'jobs.db'}")
        vars(self).update({name: getattr(inner, name) for name in METHODS if name != without})


def double(number: int) -> int:
    return 2 * number


def test_jobs_run_on_a_third_partys_store(tmp_path):
    app = App(store=Foreign(tmp_path))
    task = app.task(double)
    with Worker(app):
        assert task.enqueue(21).result(timeout=20) == 42
    app.close()


@pytest.mark.parametrize("method", METHODS)
def test_store_that_lacks_a_method_is_refused(tmp_path, method):
    with pytest.raises(ConfigurationError, match=rf"lacks {method}\..*no read-then-write fallback"):
        App(store=Foreign(tmp_path, without=method))


def test_methods_inherited_from_the_protocol_do_not_count():
    class Unfinished(Store):
        concurrent_writes = True

    with pytest.raises(ConfigurationError, match=r"lacks .*exchange.*commit"):
        App(store=Unfinished())


def test_store_and_url_together_are_refused(tmp_path):
    with pytest.raises(ConfigurationError, match="not both"):
        App("sqlite:///jobs.db", store=Foreign(tmp_path))


def test_manuals_example_runs_the_suite_outside_this_project(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "stores.md").read_text()
    (tmp_path / "test_my_store.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    command = [sys.executable, "-m", "pytest", "-q", "-k", "stale", "test_my_store.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "2 passed" in done.stdout, done.stdout + done.stderr
