"""Install the development tools into `.venv`, then run every check and test. Arguments go to pytest."""

import sys

from environment import install, run

CHECKS = [
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["mypy"],
    ["lint-imports"],
    ["python", "-P", "tests/rig/browser.py"],  # here, so that installing Chromium is not on a test's clock
    # Each pytest process has its own database servers, so more than a few only cost memory.
    ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal", *sys.argv[1:]],
]

install("dev")
failed = []
for check in CHECKS:
    print(f"\n$ {' '.join(check)}", flush=True)
    if run(*check):
        failed.append(" ".join(check))
if failed:
    sys.exit(f"\nFailed: {'; '.join(failed)}")
print("\nAll checks passed.")
