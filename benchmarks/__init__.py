"""Tenure beside its peers, on the same machine and in the same run.

The rules: every worker is a real subprocess, with one handler process. Every commit is durable. Tenure
keeps history, leases and fencing. "In flight" counts every claimed job. The handler takes one integer and
only counts its calls. The two sides of a row take turns, and the figure is the median of the runs.

`rows` says what is compared and against which target, `measures` how, and `systems` drives each queue.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))  # for `rig`, which has the servers
