"""Install Tenure into `.venv` and run `tenure demo`."""

import sys

from environment import install, run

install()
sys.exit(run("tenure", "demo", *sys.argv[1:]))
