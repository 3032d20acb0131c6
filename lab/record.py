"""The record: what every process did, kept outside the store, as one JSON line an event.

Processes write to one named pipe, and the lab appends that to a file. So all events have one order, an
event outlives a writer that is killed, and a process whose disk is "full" can still report.
"""

import fcntl
import functools
import os
import threading
import time

import msgspec

VARIABLE = "TENURE_LAB_RECORD"
_END = b"\n"


def now():
    return time.clock_gettime(time.CLOCK_REALTIME)  # `time.time` is wrong on purpose in some processes


def write(pipe, kind, *fields):
    os.write(pipe, msgspec.json.encode((kind, now(), *fields)) + b"\n")  # atomic up to 4,096 bytes


@functools.cache
def _pipe():
    return os.open(os.environ[VARIABLE], os.O_WRONLY)


def note(kind, *fields):
    """Record an event from a worker or a producer."""
    write(_pipe(), kind, *fields)


def read(path):
    with path.open("rb") as file:
        yield from map(msgspec.json.decode, file)


class Recorder:
    """The lab's end. It also keeps the little that the lab steers by."""

    def __init__(self, folder):
        self.path, self.pipe_path = folder / "record.jsonl", folder / "record.pipe"
        self.stored = 0
        """How many jobs were acknowledged as new."""
        self.ready = set()
        """The engines and producers that have got to work."""
        os.mkfifo(self.pipe_path)
        self._pipe = os.open(self.pipe_path, os.O_RDWR)
        fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def note(self, kind, *fields):
        write(self._pipe, kind, *fields)

    def _copy(self):
        with self.pipe_path.open("rb") as lines, self.path.open("ab") as file:
            for line in iter(lines.readline, _END):
                file.write(line)
                if line.startswith(b'["stored"'):
                    self.stored += sum(msgspec.json.decode(line)[-1])
                elif line.startswith(b'["ready"'):
                    self.ready.add(msgspec.json.decode(line)[-1])

    def close(self):
        os.write(self._pipe, _END)
        self._thread.join()
        os.close(self._pipe)
        self.pipe_path.unlink()
