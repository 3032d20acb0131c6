"""Install the development tools into `.venv`, then run every check and test. Arguments go to pytest."""

import os
import sys

from environment import install, run

# Tests often wait, so there is one more than the cores. Each has its own database servers.
PROCESSES = min((os.cpu_count() or 1) + 1, 4)
CHECKS = [
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["mypy"],
    ["lint-imports"],
    ["python", "-P", "tests/rig/browser.py"],  # here, so that installing Chromium is not on a test's clock
    ["pytest", f"--numprocesses={PROCESSES}", "--dist=worksteal", *sys.argv[1:]],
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
