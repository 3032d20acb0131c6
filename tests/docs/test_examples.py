"""Every page's examples run, in an empty folder.

- A `python` block that starts with `# name.py` is saved as that file, and must import.
- The page's other `python` blocks are one script, in order.
- In a `console` block, each `$ tenure ...` or `$ python name.py` must succeed and print the lines under it.

TENURE_DATABASE_URL names a new database: PostgreSQL or MongoDB if the page imports its driver, else SQLite.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rig.process import Process

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
DRIVERS = {"psycopg": "postgres", "pymongo": "mongodb"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def run(command, folder, env):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with Process(command, os.devnull, cwd=folder, env=env, text=True, **streams) as process:
        output = process.communicate(timeout=100)[0]
    assert process.returncode == 0, f"{command} failed:\n{output}"
    return output


def steady(text):
    """Without what differs from run to run: ages, and the column widths that follow from them."""
    return " ".join(re.sub(r"just now|\d+s ago", "AGE", text).split())


def follow(page, folder, env, python, tenure):
    script, files = [], []
    for block in blocks(page, "python"):
        if named := re.match(r"# (\w+\.py)\n", block):
            (folder / named[1]).write_text(block)
            files.append(named[1])
        else:
            script.append(block)
    imports = "".join(f"import {name.removesuffix('.py')}\n" for name in files)
    (folder / "example.py").write_text("\n".join(script))
    for arguments in (["-c", imports], ["example.py"]):
        run([python, *arguments], folder, env)
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        line, _, expected = step.partition("\n")
        program, *arguments = shlex.split(line, comments=True)
        if program == "tenure" or (program == "python" and arguments[0] in files):
            command = tenure if program == "tenure" else [python]
            assert steady(expected) in steady(run([*command, *arguments], folder, env))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:python|console)")], ids=lambda page: page.name
)
def test_a_pages_examples_run_as_written(page, tmp_path, shared_server):
    code = "".join(blocks(page, "python"))
    backend = next(
        (name for driver, name in DRIVERS.items() if re.search(f"(import|from) {driver}", code)), None
    )
    with shared_server(backend or "sqlite").database() as url:
        env = {**os.environ, "TENURE_DATABASE_URL": url}
        follow(page, tmp_path, env, sys.executable, [sys.executable, "-m", "tenure"])


@pytest.mark.timeout(300)
def test_the_readmes_first_example_runs_when_installed_outside_the_checkout(tmp_path):
    clone, venv, folder = tmp_path / "clone", tmp_path / "venv", tmp_path / "project"
    shutil.copytree(ROOT / "src", clone / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    python = venv / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", clone]
    subprocess.run(install, env=env, check=True)
    shutil.rmtree(clone)
    folder.mkdir()

    follow(ROOT / "README.md", folder, env, python, [venv / "bin/tenure"])

    assert str(venv) in run([python, "-c", "import tenure; print(tenure.__file__)"], folder, env)
    assert list(venv.glob("lib/*/site-packages/tenure/py.typed"))
    assert "Welcome, world!" in run([venv / "bin/tenure", "jobs", "show", "1", "-A", "tasks"], folder, env)


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if target.is_file() else []
            anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
