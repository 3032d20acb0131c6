"""Find Chromium, and install Debian's package if it is missing and this user may.

This uses only the standard library, so that `scripts/check.py` can run it before the tests start.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VARIABLE = "TENURE_TEST_CHROMIUM"
NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
"""Flags that keep it off the network."""


def find():
    return next(
        filter(None, map(shutil.which, [os.environ[VARIABLE]] if VARIABLE in os.environ else NAMES)), None
    )


def chromium():
    """Return its path, or raise an error that says how to get it."""
    if not find() and VARIABLE not in os.environ and shutil.which("apt-get"):
        with (Path(tempfile.gettempdir()) / f"tenure-chromium-{os.geteuid()}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not find():
                _install()
    if path := find():
        return path
    raise RuntimeError(
        "The dashboard's tests need Chromium. Install it, as with `sudo apt-get install chromium`, "
        f"or set {VARIABLE} to its path."
    )


def _install():
    if os.geteuid() and not shutil.which("sudo"):
        return
    apt = ["sudo", "--non-interactive"] * bool(os.geteuid()) + ["apt-get", "--quiet=2"]
    print("Installing Chromium with apt-get ...", file=sys.stderr, flush=True)
    for arguments in ["update"], ["install", "--yes", "--no-install-recommends", "chromium"]:
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.call(apt + arguments, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    try:
        print(chromium())
    except RuntimeError as error:
        sys.exit(str(error))
