"""The project beside this file, run by `manage.py` on Django 5.2 and, on Python 3.12, on Django 6."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from rig import binaries
from rig.process import Process

ROOT = Path(__file__).parents[3]


def django6_python():
    """An interpreter with the `django6` group of dependencies, made once per machine."""
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    pins = [
        pin for pin in (*groups["rig"], *groups["django6"]) if isinstance(pin, str) and "rattler" not in pin
    ]
    base = binaries.programs("python", "3.12") / "python"
    venv = binaries.cache_folder() / f"django6-{hashlib.sha256(str(pins).encode()).hexdigest()[:12]}"
    with (venv.parent / "django6.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (venv / "installed").exists():
            subprocess.run([base, "-m", "venv", "--clear", venv], check=True)
            subprocess.run([venv / "bin/python", "-m", "pip", "install", "--quiet", *pins], check=True)
            (venv / "installed").touch()
    return venv / "bin/python"


class Site:
    def __init__(self, python, folder, url, stack):
        self.python, self.folder, self._stack = python, folder, stack
        path = os.pathsep.join([str(ROOT / "src"), str(ROOT / "tests")])
        self.env = {**os.environ, "PYTHONPATH": path, "PYTHONUNBUFFERED": "1", "DATABASE_URL": url}
        self.started = 0

    def start(self, *arguments, **settings):
        """Start `manage.py` from another folder, with these settings changed."""
        self.started += 1
        command = [self.python, self.folder / "manage.py", *arguments]
        env = self.env | {"SETTINGS": json.dumps(settings)}
        log = self.folder / f"{self.started}.log"
        return self._stack.enter_context(Process(command, log, cwd=self.folder.parent, env=env))

    def manage(self, *arguments, status=0, **settings):
        process = self.start(*arguments, **settings)
        assert process.wait(100) == status, process.output
        return process.output


@pytest.fixture
def django():
    """The version of Django. A test may parametrize it."""
    return "5.2"


@pytest.fixture
def site(django, tmp_path, url, events):
    python = sys.executable if django == "5.2" else django6_python()
    shutil.copytree(Path(__file__).with_name("project"), tmp_path / "project")
    with contextlib.ExitStack() as stack:
        yield Site(python, tmp_path / "project", url, stack)
