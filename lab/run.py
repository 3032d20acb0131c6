"""One run on one database: start the load, inject the faults, let everything end, and check."""

import contextlib
import math
import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lab import LEASE, checks, faults, record
from lab.cluster import Cluster
from lab.history import History
from lab.payments import open_payments
from tenure import App
from tenure.store import UNFINISHED, Query

_LONG_QUEUE = 12
_PATIENCE = 90
"""With no progress for this many seconds, the cluster counts as stuck."""


@dataclass
class Settings:
    jobs: int
    faults: int
    seconds: float
    """The jobs and faults are spread over this long. A busy machine takes longer."""
    seed: int = 0
    only: tuple[str, ...] = ()
    """The kinds of fault, if not all."""
    sabotage: str | None = None


@dataclass
class Report:
    backend: str
    seconds: float
    jobs: Counter
    faults: Counter
    seen: Counter
    """What the faults led to."""
    violations: dict[str, list[str]]


class Stuck(Exception):
    pass


def run(backend, server, settings, folder):
    """`server` may be crashed, and is left running. The record and the logs stay in `folder`."""
    started = time.monotonic()
    with server.database() as url, contextlib.closing(App(url)) as app:
        app.migrate()
        app.close()  # or SQLite would never recover from a crash, as one process would still have it open
        open_payments(url).create()
        with contextlib.ExitStack() as stack:
            recorder = stack.enter_context(contextlib.closing(record.Recorder(folder)))
            stack.enter_context(_watching_the_machine(recorder))
            cluster = Cluster(stack, server, url, recorder, settings)
            try:
                _torment(
                    cluster, faults.plan(settings.seed, backend, settings.faults, settings.only), settings
                )
                _settle(cluster, app, 3 * LEASE if settings.sabotage else _PATIENCE)
            except Stuck as stuck:
                recorder.note("stuck", str(stuck))
        history = History(record.read(recorder.path))
        found = checks.Checks(history)
        keys, payments = app.store.records("key"), open_payments(url).rows()
        found.run(_stored_jobs(app.store), keys, payments, folder.glob("*.log"))
    injected = Counter(fault.kind for fault in history.faults if fault.kind in faults.WEIGHTS)
    return Report(
        backend, time.monotonic() - started, found.jobs, injected, found.seen, dict(found.violations)
    )


def _stored_jobs(store):
    after = 0
    while page := store.find(Query(id_above=after), 5000, payload=True):
        yield from page
        after = page[-1].id


def _wait(cluster, what, done, progress=lambda: None, patience=_PATIENCE):
    last, since = None, time.monotonic()
    while not done():
        for node in cluster.nodes:
            node.revive()
        if (mark := progress()) != last:
            last, since = mark, time.monotonic()
        if time.monotonic() - since > patience:
            raise Stuck(f"Waited {patience:g} s for {what}, with no progress.")
        time.sleep(0.05)


def _torment(cluster, plan, settings):
    """Faults overlap, unless they have the same target. Each waits for its share of the time and the jobs."""
    recorder = cluster.recorder

    def wait(what, done):
        _wait(cluster, what, done, lambda: recorder.stored)

    def reach(share):
        due = started + share * settings.seconds
        wait("enqueues", lambda: time.monotonic() >= due and recorder.stored >= share * settings.jobs)

    def inject(fault, target):
        try:
            faults.inject(fault, target)
        finally:
            target.lock.release()

    wait("the first jobs", lambda: all(node.ready for node in cluster.nodes))
    started, injected = time.monotonic(), []
    with ThreadPoolExecutor(len(cluster.nodes) + 1) as pool:
        for number, fault in enumerate(plan, 1):
            reach(number / (len(plan) + 1))
            target = fault.target(cluster)
            _wait(cluster, f"a target for {fault.kind}", lambda it=target: _seize(it, cluster))
            injected.append(pool.submit(inject, fault, target))
        wait("the last fault", lambda: all(one.done() for one in injected))
    for one in injected:
        one.result()  # a fault that could not be injected must not be counted
    reach(1)


def _seize(target, cluster):
    if not target.lock.acquire(blocking=False):
        return False
    if target is cluster or target.ready:
        return True
    target.lock.release()
    return False


def _settle(cluster, app, patience):
    fewest = math.inf

    def progress():
        """A job that runs again and again changes the counts, and still gets nowhere."""
        nonlocal fewest
        time.sleep(0.1)
        fewest = min(fewest, sum(app.jobs.counts(state=UNFINISHED).values()))
        return fewest

    producers, cluster.producers = cluster.producers, []
    for producer in producers:
        producer.process.terminate()
    _wait(cluster, "the producers to end", lambda: all(p.process.poll() is not None for p in producers))
    app.schedules.pause("scheduled")
    _wait(cluster, "the last jobs", lambda: not fewest, progress, patience)


@contextlib.contextmanager
def _watching_the_machine(recorder):
    """A machine that stalls this thread, or has a long queue for each core, freezes the workers too."""
    stop = threading.Event()

    def watch():
        last, runnable = record.now(), 0.0
        while not stop.wait(0.1):
            runnable += (int(Path("/proc/loadavg").read_text().split()[3].split("/")[0]) - runnable) / 5
            if record.now() - last > LEASE / 4 or runnable > _LONG_QUEUE * os.cpu_count():
                recorder.note("starved", last)
            last = record.now()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
