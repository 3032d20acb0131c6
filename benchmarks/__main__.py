"""Run Tenure and its peers side by side. The exit status is 1 if a row fails or misses "must reach"."""

import argparse
import contextlib
import inspect
import itertools
import json
import math
import os
import platform
import sys
import traceback
from importlib.metadata import version
from pathlib import Path

from benchmarks import chart, report
from benchmarks.rows import ROWS
from benchmarks.trial import Trial
from rig.servers import SERVERS


def parse():
    parser = argparse.ArgumentParser(prog="python scripts/bench.py", description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        help="rows, parts of their names (sqlite, drain) or groups (peers, costs, ...)",
    )
    add("--runs", type=int, default=3, help="runs of each side; quote no figure from fewer than 3 (default)")
    add("--only", choices=["tenure", "other"], type=str.lower, help="run one side, for tuning")
    add("--scale", type=float, default=1.0, help="multiply every number of jobs and samples")
    add("--json", action="store_true", help="print one JSON document, with the figure of every run")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios as an SVG file")
    add("--verbose", "-v", action="store_true", help="print each run's figure as it comes")
    add("--list", action="store_true", help="print the rows and their targets, and run nothing")
    options = parser.parse_intermixed_args()
    if options.runs < 1 or not 0 < options.scale < math.inf:
        parser.error("--runs and --scale must be greater than 0")
    chosen = set()
    for name in options.names:
        found = matching(name.strip().lower())
        if not found:
            parser.error(f"no row matches {name!r}; --list shows them all")
        chosen.update(found)
    options.rows = [row for row in ROWS if row.name in chosen or not chosen]
    return options


def matching(name):
    exact = [row.name for row in ROWS if name in (row.name, row.group)]
    return exact or [row.name for row in ROWS if name in row.name]


def figures(measure, trial):
    if inspect.isgeneratorfunction(measure):
        yield from measure(trial)
    else:
        while True:
            yield measure(trial)


def run(row, trial, options):
    """The figures of each side. They take turns, and turns to go first, so that drift falls on both."""
    sides = [side for side in ("tenure", "other") if getattr(row, side) and options.only in (None, side)]
    runs = {side: [] for side in sides}
    with contextlib.ExitStack() as stack:
        source = {s: stack.enter_context(contextlib.closing(figures(getattr(row, s), trial))) for s in sides}
        for _ in range(options.runs):
            for side in sides:
                runs[side].append(next(source[side]))
                if options.verbose:
                    print(f"  {row.name}, {side}: {report.figure(runs[side][-1], row.unit)}", file=sys.stderr)
            sides.reverse()
    return runs


def results(options):
    # Only one server is up at a time, because even an idle one takes some CPU.
    for backend, rows in itertools.groupby(options.rows, lambda row: row.backend):
        with SERVERS[backend](durable=True) if backend in SERVERS else contextlib.nullcontext() as server:
            for row in rows:
                try:
                    yield row, report.judge(row, run(row, Trial(server, options.scale), options))
                except Exception as error:
                    traceback.print_exc()
                    yield row, {"row": row.name, "error": repr(error), "must_met": False}


def main():
    options = parse()
    if options.list:
        print(report.HEADER, *(report.line(row, report.judge(row, {})) for row in options.rows), sep="\n")
        return 0
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    setting = {
        "machine": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        **{package: version(package) for package in ("tenure", "pgqueuer", "procrastinate", "huey", "dbos")},
        "runs": options.runs,
        "scale": options.scale,
    }
    table = sys.stderr if options.json else sys.stdout
    print(", ".join(f"{key} {value}" for key, value in setting.items()), file=table)
    print(report.HEADER, file=table, flush=True)
    done = []
    with contextlib.closing(results(options)) as measured:
        for row, result in measured:
            done.append(result)
            line = f"{row.name:<27}FAILED" if "error" in result else report.line(row, result)
            print(line, file=table, flush=True)
    if options.chart:
        options.chart.write_text(chart.draw(done), encoding="utf-8")
    if options.json:
        print(json.dumps({**setting, "rows": done}, indent=2))
    return int(any(result["must_met"] is False for result in done))


try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit(130)
