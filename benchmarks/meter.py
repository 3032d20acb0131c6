"""The handlers' side of a measurement: count calls, and report a few of them through a pipe.

The measuring process sleeps on that pipe, so it takes no CPU from the work that it times.
"""

import itertools
import os
import struct
import time

REPORT = struct.Struct("dq")  # the time, on a clock that all processes share, and the process id
EVERY = int(os.environ.get("BENCH_EVERY", "1"))
calls = itertools.count(1)


def hit():
    """Count a call. The first is reported, and then each that is a multiple of `EVERY`."""
    call = next(calls)
    if call == 1 or not call % EVERY:
        report = REPORT.pack(time.monotonic(), os.getpid())
        pipe = os.open(os.environ["BENCH_PIPE"], os.O_WRONLY)
        os.write(pipe, report)
        os.close(pipe)
