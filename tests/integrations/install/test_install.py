"""Tenure installs outside its checkout, and runs the README's example there.

Two corners of the matrix run by default, and between them have each source, choice of extras and Python.
TENURE_TEST_INSTALLS=all runs all eight.
"""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rig.binaries import programs
from rig.pages import ROOT, follow, run

UV = [sys.executable, "-m", "uv", "--quiet"]
MATRIX = list(itertools.product(["wheel", "git"], ["core", "all"], ["3.11", "3.13"]))
CASES = MATRIX if os.environ.get("TENURE_TEST_INSTALLS") == "all" else [MATRIX[0], MATRIX[-1]]
EXTRAS = ["tenure.store.postgres", "tenure.store.mongodb", "tenure.web", "tenure.contrib.otel"]


def files(package):
    found = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


def interpreter(version):
    if sys.version.startswith(f"{version}."):
        return sys.executable
    return programs("python", version) / "python"


def wheel(clone):
    subprocess.run([*UV, "build", "--python", sys.executable], cwd=clone, check=True)  # by way of the sdist
    return next(clone.glob("dist/*.whl")).as_uri()


def git(clone):
    author = ["-c", "user.name=Tenure", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in ["init", "--quiet"], ["add", "."], [*author, "commit", "--quiet", "--message", "Tenure"]:
        subprocess.run(["git", *command], cwd=clone, check=True)
    return f"git+{clone.as_uri()}"


@pytest.mark.timeout(600)  # the first run downloads a Python
@pytest.mark.parametrize(("source", "extras", "version"), CASES)
def test_an_install_is_whole_and_runs_the_readmes_example(source, extras, version, tmp_path):
    clone, venv, folder = tmp_path / "clone", tmp_path / "venv", tmp_path / "project"
    shutil.copytree(ROOT / "src", clone / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, clone)
    expected, python = files(clone / "src/tenure"), venv / "bin/python"
    requirement = f"tenure{'[all]' if extras == 'all' else ''} @ {(git if source == 'git' else wheel)(clone)}"
    subprocess.run([*UV, "venv", "--python", interpreter(version), venv], check=True)
    subprocess.run([*UV, "pip", "install", "--python", python, requirement], cwd=tmp_path, check=True)
    shutil.rmtree(clone)
    folder.mkdir()
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    follow(ROOT / "README.md", folder, env, python, [venv / "bin/tenure"])

    package = Path(run([python, "-c", "import tenure; print(*tenure.__path__)"], folder, env).strip())
    assert package == venv / f"lib/python{version}/site-packages/tenure"
    assert files(package) == expected
    if extras == "all":
        run([python, "-c", f"import {', '.join(EXTRAS)}"], folder, env)
    else:
        for module, extra in ("tenure.web", "web"), ("tenure.contrib.otel", "otel"):
            tried = subprocess.run(
                [python, "-c", f"import {module}"], env=env, capture_output=True, text=True
            )
            assert f'pip install ".[{extra}]"' in tried.stderr.splitlines()[-1]
