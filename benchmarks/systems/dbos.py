"""DBOS, with workflows called directly from 8 threads. Given URL WORKFLOWS STEPS, it prints the seconds.

It has one instance for a process, so each run gets its own. SQLite is in WAL mode, at synchronous=FULL.
"""

import contextlib
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS


@DBOS.step()
def echo(i: int) -> int:
    return i


@DBOS.workflow()
def steps(count: int) -> None:
    for i in range(count):
        echo(i)


def seconds(url, workflows, count):
    if url.startswith("sqlite"):
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("pragma journal_mode = wal")
    DBOS(config={"name": "benchmark", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    try:
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(steps, [1] * 8))  # connecting is not part of the rate
            start = time.monotonic()
            list(threads.map(steps, [count] * workflows))
            return time.monotonic() - start
    finally:
        DBOS.destroy()


if __name__ == "__main__":
    print(seconds(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
