"""mypy and pyright accept the documented calls, and reject wrong ones."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CALLS = Path(__file__).with_name("calls.py")
SOURCE = CALLS.parents[3] / "src"


def mypy(folder):
    settings = f"[mypy]\nstrict = true\nmypy_path = {SOURCE}\nfollow_imports = silent\n"
    (folder / "mypy.ini").write_text(settings)
    found = map(json.loads, check(folder, "mypy", "--output=json", "--cache-dir=/dev/null").splitlines())
    return {one["line"]: one["message"] for one in found if one["severity"] == "error"}


def pyright(folder):
    """basedpyright is pyright with its own Node.js. In this mode it applies only pyright's rules."""
    settings = {"typeCheckingMode": "standard", "extraPaths": [str(SOURCE)]}
    (folder / "pyrightconfig.json").write_text(json.dumps(settings))
    report = json.loads(check(folder, "basedpyright", "--outputjson", "--pythonpath", sys.executable))
    found = report["generalDiagnostics"]
    return {one["range"]["start"]["line"] + 1: one["message"] for one in found if one["severity"] == "error"}


def check(folder, *command):
    command = [sys.executable, "-m", *command, CALLS.name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_a_checker_rejects_the_wrong_lines_and_no_others(checker, tmp_path):
    shutil.copy(CALLS, tmp_path)
    errors = checker(tmp_path)
    surprises = [
        f"{number}: {line.strip()}: {errors.get(number, 'accepted')}"
        for number, line in enumerate(CALLS.read_text().splitlines(), 1)
        if (number in errors) != line.endswith("# wrong")
    ]
    assert not surprises, "\n".join(surprises)
