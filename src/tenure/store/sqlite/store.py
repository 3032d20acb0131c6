"""The `Store` protocol on an SQLite file in WAL mode."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from sqlite3 import Cursor
from threading import Event
from typing import Any

from tenure.model.job import FINAL, Job, State
from tenure.store import migrations, sql, turns
from tenure.store.protocol import (
    Batch,
    Changes,
    Claim,
    Count,
    Done,
    Entry,
    Exchanged,
    Inserted,
    Lease,
    Loaded,
    Query,
    Record,
    RecordKey,
)
from tenure.store.sqlite import writes
from tenure.store.sqlite.database import Database, path_of, script, snapshot, transaction
from tenure.store.sqlite.watch import watch
from tenure.store.sqlite.writes import IN_LIST, listed

_LARGE_LOG = 1_000_000_000
_WHOLE, _LIGHT = ", ".join(sql.COLUMNS), ", ".join(sql.LIGHT_COLUMNS)
_STATES = {state.value: state for state in State}
_STATE_INDEXES = {State.QUEUED: "ready", State.RUNNING: "expiry", State.SUCCEEDED: "final"}
_RECORDS = "select kind, name, value, version, due_at from tenure_record where kind = ?"

_shown_ids: dict[Path, int] = {}
"""For each file, the highest id that this process has made in a transaction of the caller's."""


class SqliteStore:
    """All processes that share an SQLite file are on one host, so the host's clock is the database's."""

    concurrent_writes = False
    appends_in_one_statement = True

    def __init__(self, url: str, *, migrate: bool = True, timeout: float = 60.0) -> None:
        self._db = Database(path_of(url), migrate=migrate, timeout=timeout)

    def describe(self) -> str:
        return f"sqlite:///{self._db.path}"

    def migrate(self) -> list[int]:
        return self._db.migrate(allowed=True)

    def migration_script(self) -> str:
        return "\n".join(map(script, migrations.pending([], allowed=True)))

    def close(self) -> None:
        self._db.close()

    def now(self) -> float:
        return time.time()

    def insert(self, batches: Sequence[Batch], connection: object = None) -> Inserted:
        def write(db: Cursor) -> Inserted:
            # A rollback would free ids that the caller has seen.
            if shown := _shown_ids.get(self._db.path):
                db.execute("update tenure_used_id set highest = ?1 where highest < ?1", (shown,))
            inserted = writes.insert(db, self.now(), batches)
            if connection is not None:
                _shown_ids[self._db.path] = max([shown or 0, *inserted.ids])
            return inserted

        alone = len(batches) == 1 == len(batches[0].args) and not batches[0].template.unique_key
        if alone and connection is None and self._db.path not in _shown_ids:
            return self._db.write_at_once(lambda db: writes.insert(db, self.now(), batches))
        return self._db.write(write, connection)

    def exchange(self, done: Sequence[Done], claim: Claim | None) -> Exchanged:
        def write(db: Cursor) -> Exchanged:
            now = self.now()
            return Exchanged(writes.succeed(db, now, done), writes.take(db, now, claim) if claim else [])

        def look_first(db: Cursor) -> Exchanged:
            # An idle worker must not take the write lock.
            busy = done or (claim and any(writes.lanes(db, claim)))
            return transaction(db, write) if busy else Exchanged([], [])

        return self._db.read(look_first)

    def renew(self, leases: Sequence[Lease], seconds: float) -> list[int]:
        return self._db.write(lambda db: writes.renew(db, self.now() + seconds, leases))

    def append(self, entries: Sequence[tuple[int, Entry]], connection: object = None) -> list[bool]:
        def write(db: Cursor) -> list[bool]:
            return [writes.append(db, *pair) for pair in entries]

        alone = len(entries) == 1 and connection is None
        return self._db.write_at_once(write) if alone else self._db.write(write, connection)

    def load(self, jobs: Sequence[int], records: Sequence[RecordKey], *, payload: bool = False) -> Loaded:
        def read(db: Cursor) -> Loaded:
            found = [Record(*row) for key in records for row in db.execute(f"{_RECORDS} and name = ?", key)]
            rows = _jobs(db, f"where id {IN_LIST}", [[listed(jobs)]], payload=payload) if jobs else []
            return Loaded(self.now(), rows, found)

        return self._db.read(read)

    def find(
        self, query: Query, limit: int, *, newest_first: bool = False, payload: bool = False
    ) -> list[Job]:
        order = f"order by id {'desc' if newest_first else ''} limit {limit:d}"

        def read(db: Cursor) -> list[Job]:
            parts = [_where(part, by_index=_is_few(db, part)) for part in sql.by_state(query)]
            jobs = {
                job.id: job
                for rest, values in parts
                for job in _jobs(db, f"{rest} {order}", [values], payload=payload)
            }
            return [jobs[job_id] for job_id in sorted(jobs, reverse=newest_first)[:limit]]

        return self._db.read(lambda db: snapshot(db, read))

    def counts(self, query: Query, cap: int | None = None) -> list[Count]:
        rest, values = _where(query, by_index=True)
        jobs = f"select state, queue, task, run_at from tenure_job {rest} limit {-1 if cap is None else cap}"
        statement = f"select state, queue, task, count(*), min(run_at) from ({jobs}) group by 1, 2, 3"
        return [Count(_STATES[state], *row) for state, *row in self._rows(statement, values)]

    def lanes(self) -> list[tuple[str, str]]:
        return self._db.read(lambda db: list(turns.all_lanes(*writes.steps_down(db))))

    def expiring(self, states: Sequence[State], within: float, limit: int) -> list[Job]:
        rest = "where state = ? and expires_at <= ? order by expires_at limit ?"
        until = self.now() + within
        return self._db.read(lambda db: _jobs(db, rest, [(state, until, limit) for state in states]))

    def waiters(self, lines: Mapping[str, int]) -> list[Job]:
        rest = "where line = ? order by priority desc, run_at, id limit ?"
        return self._db.read(lambda db: _jobs(db, rest, lines.items()))

    def oldest(self, keys: Mapping[str, int]) -> list[Job]:
        rest = "where key = ? and finished_at is null order by id limit ?"
        return self._db.read(lambda db: _jobs(db, rest, keys.items()))

    def records(self, kind: str, *, within: float | None = None, limit: int | None = None) -> list[Record]:
        most = -1 if limit is None else limit
        if within is None:
            rows = self._rows(f"{_RECORDS} order by name limit ?", (kind, most))
        else:
            due = f"{_RECORDS} and due_at <= ? order by due_at limit ?"
            rows = self._rows(due, (kind, self.now() + within, most))
        return [Record(*row) for row in rows]

    def put_record(self, record: Record, connection: object = None) -> None:
        self._db.write(lambda db: writes.put_record(db, record), connection)

    def entries(self, jobs: Sequence[int], prefix: str = "") -> list[Entry]:
        statement = f"select job, name, value from tenure_entry where job {IN_LIST} and name between ? and ?"
        return [Entry(*row) for row in self._rows(statement, (listed(jobs), prefix, prefix + "\U0010ffff"))]

    def reserve_ids(self, count: int) -> list[int]:
        return self._db.write(lambda db: writes.reserve_ids(db, count))

    def commit(self, changes: Changes) -> None:
        self._db.write(lambda db: writes.commit(db, changes))

    def purge(self, state: State, age: float, limit: int) -> int:
        statement = "select id from tenure_job where state = ? and finished_at < ? limit ?"
        values = (state, self.now() - age, limit)
        if not self._rows(statement, values):
            return 0
        return self._db.write(lambda db: writes.delete(db, [row[0] for row in db.execute(statement, values)]))

    def warnings(self) -> list[str]:
        log = self._db.log
        try:
            size = log.stat().st_size
        except OSError:
            return []
        if size < _LARGE_LOG:
            return []
        return [
            f"{log} has grown to {size / 1e6:,.0f} MB. It cannot shrink while an old transaction is open."
        ]

    def listen(self, wake: Callable[[], None], stop: Event) -> None:
        watch(self._db.log, wake, stop)

    def _rows(self, statement: str, values: Sequence[object]) -> list[Any]:
        return self._db.read(lambda db: db.execute(statement, values).fetchall())


def _where(query: Query, *, by_index: bool) -> tuple[str, list[object]]:
    """SQLite keeps no statistics unless it is told to, so this says which index fits a state."""
    condition, values = sql.where(query, lambda number, _: f"?{number}", "instr")
    states = list(query.states or ())
    if sql.is_narrow(query) or len(states) != 1:
        unfinished = states and not any(state in FINAL for state in states)
        return (
            f"where {condition}{' and finished_at is null' if unfinished else ''}",
            values,
        )  # for keys' indexes
    if not by_index:
        return f"not indexed where {condition}", values
    final = " and finished_at is not null" if states[0] is State.SUCCEEDED else ""
    return f"indexed by tenure_job_{_STATE_INDEXES.get(states[0], 'state')} where {condition}{final}", values


def _is_few(db: Cursor, query: Query) -> bool:
    """Some states' indexes are not in the order of ids. If there are many to sort, a scan is quicker."""
    if sql.is_narrow(query) or not query.states or query.states[0] not in _STATE_INDEXES:
        return True
    rest, _ = _where(Query(states=query.states), by_index=True)
    return not db.execute(f"select 1 from tenure_job {rest} limit 1 offset 5000").fetchall()


def _jobs(db: Cursor, rest: str, each: Iterable[Sequence[object]], *, payload: bool = False) -> list[Job]:
    """Run one select for each set of values."""
    statement = f"select {_WHOLE if payload else _LIGHT} from tenure_job {rest}"
    jobs = [Job(*row) for values in each for row in db.execute(statement, values)]
    for job in jobs:
        job.state, job.plain, job.gated = _STATES[job.state], bool(job.plain), bool(job.gated)
    return jobs
