"""Install Tenure and its peers into `.venv`, then run the benchmarks. `--help` lists the options."""

import sys

from environment import install, run

install("bench")
sys.exit(run("python", "-m", "benchmarks", *sys.argv[1:]))
