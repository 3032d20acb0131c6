"""Clean up after a test run that was killed, and so never reached its teardown.

A small process is told what to remove, through a pipe. When the pipe closes, it removes what is left.
"""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
import time


@functools.cache
def pipe():
    read, write = os.pipe()
    # The shell exits at once, so the reaper is not among the children that tests count and wait for.
    detach = ["sh", "-c", 'exec 3<&0; "$@" <&3 &', "sh", sys.executable, "-I", "-S", __file__]
    quiet = subprocess.DEVNULL
    subprocess.run(detach, stdin=read, stdout=quiet, stderr=quiet, start_new_session=True, check=True)
    os.close(read)
    return write


def watch(target, signal=0):
    """If this process dies, send `signal` to the process group `target`, or remove the folder `target`."""
    os.write(pipe(), json.dumps([target, signal]).encode() + b"\n")


def forget(target):
    watch(target, None)


def reap():
    left = {
        target: signal for target, signal in dict(map(json.loads, sys.stdin)).items() if signal is not None
    }
    for target, signal in left.items():
        if signal:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(target, signal)
    if left:
        time.sleep(2)  # a server writes to its folder as it exits
    for target, signal in left.items():
        if not signal:
            shutil.rmtree(target, ignore_errors=True)


if __name__ == "__main__":
    reap()
