"""Make the checkout's `.venv` and install Tenure into it, using only the standard library."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip could refuse an old Python
    sys.exit(f"Tenure needs Python 3.11 or later, and this is {sys.version.split()[0]}. Use a newer one.")

import tomllib

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / "python"


def requirements(groups, name):
    """Expand a dependency group here, because the pip that comes with Python may be too old for `--group`."""
    for entry in groups[name]:
        if isinstance(entry, str):
            yield entry
        else:
            yield from requirements(groups, entry["include-group"])


def install(group=None):
    """Install Tenure, editable, with a dependency group. Does nothing until pyproject.toml changes."""
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    digest = hashlib.sha256(f"{ROOT}{project}".encode()).hexdigest()
    stamp = VENV / f"installed-{group or 'core'}"
    if not shutil.which("python", path=BIN) or not shutil.which("pip", path=BIN):
        if subprocess.call([sys.executable, "-m", "venv", "--clear", VENV]):
            sys.exit(f"Could not make {VENV}. On Debian and Ubuntu, install the python3-venv package.")
    elif stamp.exists() and stamp.read_text() == digest:
        return
    extra = requirements(tomllib.loads(project)["dependency-groups"], group) if group else ()
    print(f"Installing into {VENV} ...", file=sys.stderr, flush=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--editable", f"{ROOT}[web]", *extra], stdout=sys.stderr):
        sys.exit("The install failed: see pip's message above.")
    stamp.write_text(digest)


def run(program, *arguments, **variables):
    """Run one of the environment's programs at the root of the checkout, and return its exit status."""
    env = {**os.environ, "PATH": os.pathsep.join([str(BIN), *os.get_exec_path()]), **variables}
    with subprocess.Popen([BIN / program, *arguments], cwd=ROOT, env=env) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:  # the program got the same Ctrl-C, and needs time to clean up
            process.wait()
            sys.exit(130)
