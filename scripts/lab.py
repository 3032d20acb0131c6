"""Install Tenure into `.venv`, then run the fault lab. `--help` lists the options."""

import sys

from environment import install, run

install("rig")
sys.exit(run("python", "-m", "lab", *sys.argv[1:]))
