"""The record, read in one pass and indexed by job, batch and effect."""

import math
from collections import defaultdict

from msgspec import Struct

from lab import LEASE
from lab.faults import EVERYONE

AFTERMATH = 2 * LEASE
"""After a fault, a worker may need this long to reconnect, stop what it has lost, and replace a runner."""


class Attempt(Struct, gc=False):
    number: int
    engine: int
    runner: int
    start: float
    end: float | None = None
    """None if its process died first."""
    how: str | None = None


class Batch(Struct):
    sent: float
    task: str
    count: int
    key: str | None
    limit: int
    answered: float | None = None
    """None if the enqueue is in doubt."""
    ids: list[int] = []
    created: list[int] = []


class Window(Struct):
    kind: str
    pid: int
    begin: float
    end: float = math.inf


class History:
    def __init__(self, events):
        self.attempts = defaultdict(list)
        self.batches = {}
        self.faults = []
        self.steps = defaultdict(list)
        """By job and step, the attempts that ran it."""
        self.values = defaultdict(list)
        """By job and step, the value that each replay got."""
        self.signals = defaultdict(dict)
        """By job and value, whether it was taken. None is in doubt."""
        self.effects, self.receipts = defaultdict(list), defaultdict(list)
        self.exits, self.doomed, self.stuck = [], set(), []
        self._by_pid = defaultdict(list)
        for kind, *fields in events:
            getattr(self, f"_{kind}")(*fields)

    def faults_on(self, attempt, until):
        """The faults that could have touched an attempt, from its start until then."""
        windows = (one for pid in (attempt.engine, attempt.runner, EVERYONE) for one in self._by_pid[pid])
        return [one for one in windows if one.begin <= until and attempt.start <= one.end + AFTERMATH]

    def _start(self, at, job, *fields):
        self.attempts[job].append(Attempt(*fields, at))

    def _end(self, at, job, number, how):
        attempt = next(one for one in self.attempts[job] if one.number == number and one.end is None)
        attempt.end, attempt.how = at, how

    def _send(self, at, batch, *fields):
        self.batches[batch] = Batch(at, *fields)

    def _stored(self, at, name, ids, created):
        batch = self.batches[name]
        batch.answered, batch.ids, batch.created = at, ids, created

    def _refused(self, at, name):
        self.batches[name].answered = at

    def _fault(self, at, kind, pid):
        self.faults.append(Window(kind, pid, at))
        self._by_pid[pid].append(self.faults[-1])
        if kind in ("kill-engine", "kill-producer", "drain"):
            self.doomed.add(pid)

    def _over(self, at, kind, pid):
        next(one for one in reversed(self._by_pid[pid]) if one.kind == kind).end = at

    def _starved(self, at, since):
        if not self.faults or self.faults[-1].kind != "starved" or since - self.faults[-1].end > 0.05:
            self._fault(since, "starved", EVERYONE)
        self._over(at, "starved", EVERYONE)

    def _step(self, at, job, name, attempt):
        self.steps[job, name].append(attempt)

    def _saw(self, at, job, name, value):
        self.values[job, name].append(value)

    def _signal(self, at, job, value, taken):
        self.signals[job][value] = taken

    def _effect(self, at, key, receipt):
        self.effects[key].append(receipt)

    def _receipt(self, at, key, receipt):
        self.receipts[key].append(receipt)

    def _exit(self, at, name, pid, status):
        self.exits.append((name, pid, status))

    def _doomed(self, at, pid):
        self.doomed.add(pid)

    def _stuck(self, at, message):
        self.stuck.append(message)

    def _ready(self, at, pid):
        """Only the lab's steering needs it."""
