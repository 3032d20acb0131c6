"""Run real workers under faults on throwaway databases, and check every promise."""

import argparse
import math
import os
import platform
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from lab import faults, patches
from lab.run import Settings, run
from rig.servers import SERVERS

SHARES = {"sqlite": 4, "postgres": 5, "mongodb": 1}
"""Of the jobs, roughly by speed. Faults and time are shared equally."""
SIZES = {"short": (6_000, 30, 24), "medium": (100_000, 120, 120), "long": (1_000_000, 510, 450)}
_SHOWN = 5


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def options():
    parser = argparse.ArgumentParser("scripts/lab.py", description=__doc__)
    add = parser.add_argument
    add("size", nargs="?", default="short", type=str.lower, choices=SIZES, help="default: short")
    add("--backend", action="append", type=str.lower, choices=SHARES, help="only its share of the run")
    add("--seed", type=int, default=0, help="chooses the load and the faults, but not their timing")
    add("--jobs", type=positive, help="at least this many, over the three backends")
    add("--faults", type=positive, help="this many, over the three backends")
    add("--seconds", type=positive, help="spread them over this long")
    add("--only", action="append", choices=faults.WEIGHTS, default=[], help="only this kind of fault")
    add("--sabotage", choices=patches.SABOTAGE, help="take this safeguard out, to see the lab fail")
    add("--keep", action="store_true", help="keep the record and logs, even with no violation")
    if sys.platform != "linux" or not shutil.which("prlimit"):
        parser.error("the lab needs Linux, with prlimit from the util-linux package")
    return parser.parse_args()


def summary(reports):
    def row(name, some):
        jobs, injected = (sum(getattr(one, part).total() for one in some) for part in ("jobs", "faults"))
        broken = sum(len(messages) for one in some for messages in one.violations.values())
        return f"| {name} | {jobs:,} | {injected:,} | {sum(one.seconds for one in some):.0f} | {broken:,} |"

    def total(part):
        counts = sum((getattr(report, part) for report in reports), Counter())
        return ", ".join(f"{count:,} {name}" for name, count in counts.most_common()) or "none"

    yield from ["| Database | Jobs | Faults | Seconds | Violations |", "|---|---|---|---|---|"]
    yield from (row(report.backend, [report]) for report in reports)
    yield from [row("All", reports), "", f"- Jobs: {total('jobs')}.", f"- Faults: {total('faults')}."]
    yield f"- Along the way: {total('seen')}."
    yield f"- Machine: {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}."
    for report in reports:
        for promise, messages in report.violations.items():
            yield f"\nVIOLATED on {report.backend}, {len(messages):,} times: {promise}"
            yield from (f"  {message}" for message in messages[:_SHOWN])


def main():
    given = options()
    sizes = zip((given.jobs, given.faults, given.seconds), SIZES[given.size], strict=True)
    jobs, count, seconds = (chosen or usual for chosen, usual in sizes)
    folder, reports = Path(tempfile.mkdtemp(prefix="tenure-lab-")), []
    for backend in dict.fromkeys(given.backend or SHARES):
        settings = Settings(
            jobs=math.ceil(jobs * SHARES[backend] / sum(SHARES.values())),
            faults=math.ceil(count / len(SHARES)),
            seconds=seconds / len(SHARES),
            seed=given.seed,
            only=tuple(given.only),
            sabotage=given.sabotage,
        )
        (folder / backend).mkdir()
        print(f"{settings.jobs:,} jobs and {settings.faults} faults, in {folder / backend}", file=sys.stderr)
        with SERVERS[backend]() as server:
            reports.append(run(backend, server, settings, folder / backend))
    print("\n".join(summary(reports)))
    violated = any(report.violations for report in reports)
    if violated or given.keep:
        print(f"\nThe record and the logs are in {folder}.")
    else:
        shutil.rmtree(folder)
    return int(violated)


if __name__ == "__main__":
    sys.exit(main())
