"""Install Tenure into `.venv`, then run producers and 8 workers for ten minutes. `--help` has options."""

import sys

from environment import install, run

install("bench")
sys.exit(run("python", "-m", "benchmarks.soak", *sys.argv[1:]))
