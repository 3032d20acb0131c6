import contextlib
import sqlite3
from functools import partial

import pytest

from tenure import Worker
from tenure.model.attempt import Ending, Verdict
from tenure.rules import attempts, expiry, gates
from tenure.rules.backlog import Backlog, due_records, expiring_jobs
from tenure.rules.transact import transact
from tenure.store.protocol import Claim


class Hand:
    """A worker's moves, made one at a time on the real store, so that a test chooses their order."""

    def __init__(self, app):
        self.app, self.store, self.leases, self.claimed = app, app.store, {}, 0

    def claim(self, limit=100, tasks=None, lease=60):
        claim = Claim("hand", tasks or list(self.app.tasks), None, limit, lease)
        leases = {job.id: (job.id, job.token) for job in self.store.exchange([], claim).claimed}
        self.leases |= leases
        self.claimed += len(leases)
        return list(leases.values())

    def admit(self, leases, lease=60):
        decided = transact(self.store, partial(gates.admit, leases=leases, seconds=lease))
        return [job.id for _, job in decided if job and job.state == "running"]

    def start(self, lease=60, **claim):
        """Start all that may start, and return their ids."""
        started = []
        while leases := self.claim(**claim):
            started += self.admit(leases, lease)
        return started

    def end(self, job, verdict=Verdict.SUCCEEDED, **fields):
        ending = Ending(*self.leases[getattr(job, "id", job)], verdict, **fields)
        return transact(self.store, partial(attempts.settle, endings=[ending], max_recoveries=3))[0][1]

    def upkeep(self):
        Backlog(self.store, expiring_jobs(self.store, expiry.TIMED), expiry.advance).clear()
        return Backlog(self.store, due_records(self.store, gates.RATE), gates.reopen_rates).clear()


@pytest.fixture
def hand(app):
    return Hand(app)


@pytest.fixture
def declare(app):
    """`declare(**options)` gives a new task of two arguments."""

    def declare(**options):
        def work(key: str = "k", n: int = 0) -> int:
            return n

        return app.task(name=f"task{len(app.tasks)}", **options)(work)

    return declare


@pytest.fixture
def worker(app):
    return partial(Worker, app, poll_interval=0.05)


@pytest.fixture
def transaction(app, backend, url):
    """`with transaction() as connection` commits at its end, or rolls back if the block raises."""
    app.jobs.counts()

    @contextlib.contextmanager
    def transaction():
        if backend == "sqlite":
            path = url.removeprefix("sqlite:///")
            with contextlib.closing(sqlite3.connect(path, timeout=20)) as connection, connection:
                connection.execute("begin immediate")
                yield connection
        elif backend == "postgres":
            import psycopg

            with psycopg.connect(url) as connection:
                yield connection
        else:
            import pymongo

            with pymongo.MongoClient(url) as client, client.start_session() as s, s.start_transaction():
                yield s

    return transaction
