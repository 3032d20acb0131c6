"""The faults, and the seeded plan of them."""

import contextlib
import random
import signal
import sqlite3
import subprocess
import time
from dataclasses import dataclass

import psutil

from lab import LEASE

EVERYONE = 0
"""In the record, the process id of a fault of the database or the machine."""

WEIGHTS = {
    "kill-engine": 5,
    "kill-runner": 6,
    "kill-producer": 3,
    "freeze": 3,
    "freeze-engine": 2,
    "drain": 4,
    "drop": 6,
    "stall": 3,
    "crash": 1,
    "full-disk": 1,
    "lock": 1,
}
FREEZES = {"freeze", "freeze-engine"}
OF_THE_DATABASE = {"crash", "full-disk", "lock"}


@dataclass
class Fault:
    kind: str
    seconds: float
    dice: int
    """Chooses its victim, and its variant."""

    def target(self, cluster):
        if self.kind in OF_THE_DATABASE:
            return cluster
        groups = {"kill-producer": cluster.producers, "drop": cluster.nodes, "stall": cluster.nodes}
        nodes = groups.get(self.kind, cluster.workers)
        return nodes[self.dice % len(nodes)]

    @property
    def variant(self):
        return self.dice >> 16 & 1


def kinds_for(backend):
    absent = {"drop", "stall"} if backend == "sqlite" else {"lock"}
    return [kind for kind in WEIGHTS if kind not in absent]


def plan(seed, backend, count, only=()):
    """Each kind once, in a random order, and then by weight."""
    dice = random.Random(f"{seed} {backend}")
    kinds = [kind for kind in kinds_for(backend) if not only or kind in only]
    if not kinds:
        return []
    chosen = dice.sample(kinds, len(kinds)) + dice.choices(kinds, [WEIGHTS[kind] for kind in kinds], k=count)
    return [Fault(kind, LEASE * dice.uniform(1.6, 2.1), dice.getrandbits(32)) for kind in chosen[:count]]


@contextlib.contextmanager
def window(recorder, kind, pid):
    recorder.note("fault", kind, pid)
    try:
        yield
    finally:
        recorder.note("over", kind, pid)


def inject(fault, target):
    """Return when the fault is over. The caller holds the target's lock."""
    if fault.kind in OF_THE_DATABASE:
        pid = EVERYONE
    elif fault.kind == "kill-runner":
        pid = _a_runner(target, fault).pid
    else:
        pid = target.process.pid
    with window(target.recorder, fault.kind, pid):
        _INJECT[fault.kind](fault, target, pid)


def _a_runner(node, fault):
    while not (runners := node.process.children()) and node.ready:
        time.sleep(0.02)  # the last one has yet to be replaced
    return runners[fault.variant % len(runners)]


def _kill(fault, node, pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(pid).kill()
    if pid == node.process.pid:
        node.process.wait()
        time.sleep(0.2)  # runners must die by themselves, before the lab clears up the group


def _freeze(fault, node, pid):
    send = node.process.signal_all if fault.kind == "freeze" else node.process.send_signal
    send(signal.SIGSTOP)
    time.sleep(fault.seconds)
    send(signal.SIGCONT)


def _drain(fault, node, pid):
    node.process.stop(timeout=60)


def _drop(fault, node, pid):
    node.proxy.drop()


def _stall(fault, node, pid):
    """What was held back then arrives late, or never."""
    node.proxy.stall()
    time.sleep(fault.seconds)
    if fault.variant:
        node.proxy.drop()
    node.proxy.restore()


def _crash(fault, cluster, pid):
    if cluster.url.startswith("sqlite"):  # its only server is the processes that have the file open
        with contextlib.ExitStack() as held:  # or the first would be back before the last had gone
            for node in cluster.nodes:
                held.enter_context(node.lock)
            for node in cluster.nodes:
                cluster.recorder.note("doomed", node.process.pid)
                node.process.signal_all(signal.SIGKILL)
            for node in cluster.nodes:
                node.process.wait()
    else:
        cluster.server.crash()
        cluster.server.start()
        cluster.tune()


def _lock(fault, cluster, pid):
    path = cluster.url.removeprefix("sqlite:///")
    with contextlib.closing(sqlite3.connect(path, 60, isolation_level=None)) as connection:
        connection.execute("begin immediate")
        time.sleep(fault.seconds)


def _fill_disk(fault, cluster, pid):
    """The kernel refuses the database's writes to files. A server then stops, and is restarted."""
    if cluster.url.startswith("sqlite"):
        writers = [node.process for node in cluster.nodes]
        _limit_files(writers, 1 << 20 if fault.variant else 0)  # 1 MiB cuts the log in the midst of a commit
        time.sleep(fault.seconds)
        _limit_files(writers, "unlimited")
    else:
        _limit_files([cluster.server.process], 0)
        with contextlib.suppress(subprocess.TimeoutExpired):
            cluster.server.process.wait(fault.seconds / 2)
        _crash(fault, cluster, pid)


def _limit_files(parents, size):
    def limit(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            user, group = process.uids().real, process.gids().real  # under root, PostgreSQL has its own
            command = ["prlimit", f"--pid={process.pid}", f"--fsize={size}:"]
            done = subprocess.run(command, user=user, group=group, capture_output=True, text=True)
            if done.returncode and process.status() != psutil.STATUS_ZOMBIE:
                raise RuntimeError(f"prlimit failed: {done.stderr.strip()}")

    for parent in parents:
        with contextlib.suppress(psutil.NoSuchProcess):
            if parent.poll() is None:
                limit(psutil.Process(parent.pid))  # first, so that a child made meanwhile inherits it
        for child in parent.children():
            limit(child)


_INJECT = {
    "kill-engine": _kill,
    "kill-runner": _kill,
    "kill-producer": _kill,
    "freeze": _freeze,
    "freeze-engine": _freeze,
    "drain": _drain,
    "drop": _drop,
    "stall": _stall,
    "crash": _crash,
    "full-disk": _fill_disk,
    "lock": _lock,
}
