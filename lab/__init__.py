"""The fault lab: real workers under a mixed load and a seeded plan of faults, then a check of every promise.

`run.py` is the place to start reading. docs/guarantees.md says what is checked.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))  # for `rig`

LEASE = 2.0
SLOT = 0.2
"""The interval of the lab's schedule."""
DELAY = 0.5
"""How long a delayed job waits."""
FLAKY_RETRIES = 2
CHILDREN = 3
