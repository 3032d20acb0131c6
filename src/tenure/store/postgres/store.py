"""The `Store` protocol on PostgreSQL. The statements are the functions in the .sql files beside this one."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from threading import Event
from typing import Any, TypeVar

import msgspec

from tenure.errors import Conflict
from tenure.model.job import FINAL, Job, State
from tenure.store import migrations, sql
from tenure.store.postgres import horizon, inserts
from tenure.store.postgres.bookmark import Bookmark
from tenure.store.postgres.callers import Callers
from tenure.store.postgres.database import Database, script
from tenure.store.protocol import (
    Batch,
    Changes,
    Claim,
    Claimed,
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
from tenure.store.urls import redact
from tenure.store.waits import Waits

T = TypeVar("T")

_NOTIFY_GAP = 0.01
"""NOTIFY takes a database-wide lock at commit, so a process sends one at most this often.
Workers look again soon after each one, and so find what followed it."""

_INDEX_ORDER: dict[tuple[State, ...], str] = {
    (State.QUEUED,): "order by queue, task, -priority, run_at",
    (State.RUNNING,): "order by expires_at",
    **{(state,): "order by finished_at desc" for state in FINAL},
    **{(state,): "order by id" for state in (State.SCHEDULED, State.BLOCKED, State.WAITING)},
}

_CASTS: dict[type, str] = {int: "::bigint", float: "::float8"}

_json = msgspec.json.encode
_read_exchange = msgspec.json.Decoder(tuple[list[int], list[Claimed], list[str] | None]).decode


class PostgresStore:
    concurrent_writes = True
    appends_in_one_statement = True

    def __init__(self, url: str, *, migrate: bool = True, timeout: float = 60.0) -> None:
        self._db = Database(url, migrate=migrate, timeout=timeout)
        self._callers = Callers(self._db)
        self._timeout = timeout
        self._bookmark = Bookmark()
        self._notified_at = 0.0

    def describe(self) -> str:
        return redact(self._db.url)

    def migrate(self) -> list[int]:
        return self._db.migrate(allowed=True)

    def migration_script(self) -> str:
        return "\n".join(["begin;\n", *map(script, migrations.pending([], allowed=True)), "commit;\n"])

    def close(self) -> None:
        self._db.close()

    def now(self) -> float:
        return self.load((), ()).now

    def insert(self, batches: Sequence[Batch], connection: object = None) -> Inserted:
        if connection is not None:  # nobody knows when it will commit, so it always notifies
            return inserts.read(self._callers.call(connection, *inserts.call(batches), True))
        return inserts.read(self._db.value(*inserts.statement(batches, self._may_notify()), writes=True))

    def insert_without_blocking(self, batches: Sequence[Batch]) -> Waits[Inserted | None]:
        if not (session := self._db.spare()):
            return None
        statement, values = inserts.statement(batches, self._may_notify())
        return inserts.read((yield from self._db.request(session, statement, values, writes=True)))

    def exchange(self, done: Sequence[Done], claim: Claim | None) -> Exchanged:
        stale: list[int] = []
        if len({job.id for job in done}) < len(done):  # the statement takes one attempt of each job
            latest = {job.id: job for job in sorted(done, key=lambda job: job.token)}
            stale, done = [job.id for job in done if job is not latest[job.id]], list(latest.values())
        extras = [job for job in done if job.entry or not job.keep]
        values = [
            _array([job.id for job in done]),
            _array([job.token for job in done]),
            _array([job.result for job in done]),
            _json(extras) if extras else None,
        ]
        if claim:
            place = self._bookmark.place(claim)
            values += [
                claim.worker.encode(),
                _array(claim.tasks),
                None if claim.queues is None else _array(claim.queues),
                _json(claim.limit),
                _json(claim.lease),
                claim.after.encode(),
                _array(claim.skip_keys),
                place and _json(place),
            ]
        else:
            values += [None] * 8
        started = time.monotonic()
        refused, claimed, tasks = _read_exchange(self._call("exchange", *values, writes=True))
        if claim:
            self._bookmark.move(claim, claimed, tasks, time.monotonic() - started)
        return Exchanged(refused + stale, claimed)

    def renew(self, leases: Sequence[Lease], seconds: float) -> list[int]:
        ids, tokens = _array([job_id for job_id, _ in leases]), _array([token for _, token in leases])
        # On a silent connection, there must be time left to try another.
        timeout = min(self._timeout, max(seconds / 4, 1))
        return _read(self._call("renew", ids, tokens, _json(seconds), timeout=timeout), list[int])

    def append(self, entries: Sequence[tuple[int, Entry]], connection: object = None) -> list[bool]:
        return _read(self._write("append", _json(entries), connection is None, connection), list[bool])

    def load(self, jobs: Sequence[int], records: Sequence[RecordKey], *, payload: bool = False) -> Loaded:
        return _read(self._call("load", _array(jobs), _json(records), _json(payload)), Loaded)

    def find(
        self, query: Query, limit: int, *, newest_first: bool = False, payload: bool = False
    ) -> list[Job]:
        order = f"order by id {'desc' if newest_first else ''} limit {limit:d}"
        jobs, values = _union(query, ", ".join(sql.COLUMNS if payload else sql.LIGHT_COLUMNS), order)
        return self._rows(f"select * from {jobs} {order}", values, list[Job])

    def counts(self, query: Query, cap: int | None = None) -> list[Count]:
        limit = "" if cap is None else f"{_INDEX_ORDER.get((*(query.states or ()),), '')} limit {cap:d}"
        jobs, values = _union(query, "state, queue, task, run_at", limit)
        statement = f"""
            select state, queue, task, count(*) as jobs, min(run_at) as oldest
            from (select * from {jobs} limit {"all" if cap is None else cap}) capped group by 1, 2, 3
        """
        return self._rows(statement, values, list[Count], "query" if cap is None else "query_by_index")

    def lanes(self) -> list[tuple[str, str]]:
        return _read(self._call("lanes"), list[tuple[str, str]])

    def expiring(self, states: Sequence[State], within: float, limit: int) -> list[Job]:
        return _read(self._call("expiring", _array(states), _json(within), _json(limit)), list[Job])

    def waiters(self, lines: Mapping[str, int]) -> list[Job]:
        return _read(self._call("waiters", _json(lines)), list[Job])

    def oldest(self, keys: Mapping[str, int]) -> list[Job]:
        return _read(self._call("oldest", _json(keys)), list[Job])

    def records(self, kind: str, *, within: float | None = None, limit: int | None = None) -> list[Record]:
        rest = (
            "order by name"
            if within is None
            else "and due_at <= (select tenure.now() + ($1 -> 1)::float8) order by due_at"
        )
        statement = f"select * from tenure.record where kind = $1 ->> 0 {rest} limit {limit or 'all'}"
        return self._rows(statement, [kind, within], list[Record])

    def put_record(self, record: Record, connection: object = None) -> None:
        self._write("put_record", _json(record), record.due_at is not None, connection)

    def entries(self, jobs: Sequence[int], prefix: str = "") -> list[Entry]:
        return _read(self._call("entries", _array(jobs), prefix.encode()), list[Entry])

    def reserve_ids(self, count: int) -> list[int]:
        statement = "select json_agg(nextval('tenure.job_id')) from generate_series(1, $1::integer)"
        return _read(self._db.value(statement, [_json(count)]) or b"[]", list[int])

    def commit(self, changes: Changes) -> None:
        changes = msgspec.structs.replace(changes, wake=changes.wake and self._may_notify())
        if self._call("commit", _json(changes), writes=True) != b"true":
            raise Conflict("A job or record was changed by someone else.")

    def purge(self, state: State, age: float, limit: int) -> int:
        return int(self._call("purge", state.encode(), _json(age), _json(limit)))

    def warnings(self) -> list[str]:
        holders = self._rows(horizon.OLDEST, [], list[horizon.Holder], "query_by_index")
        return [holder.warning() for holder in holders]

    def listen(self, wake: Callable[[], None], stop: Event) -> None:
        self._db.listen(wake, stop)

    def _may_notify(self) -> bool:
        now = time.monotonic()
        if now - self._notified_at < _NOTIFY_GAP:
            return False
        self._notified_at = now
        return True

    def _call(self, function: str, *values: bytes | None, writes: bool = False, timeout: float = 0) -> bytes:
        return (
            self._db.value(_statement(function, len(values)), values, writes=writes, timeout=timeout) or b"[]"
        )

    def _write(self, function: str, data: bytes, flag: bool, connection: object) -> bytes | str:
        """Call one of the functions that a caller's own connection can carry. All take JSON and a flag."""
        if connection is None:
            return self._call(function, data, _json(flag), writes=True)
        return self._callers.call(connection, function, data, flag)

    def _rows(self, statement: str, values: Sequence[object], kind: type[T], via: str = "query") -> T:
        rows = f"select json_agg(found) from ({statement}) found"
        return _read(self._call(via, rows.encode(), _json(values)), kind)


@cache
def _statement(function: str, parameters: int) -> str:
    return f"select tenure.{function}({', '.join(f'${number + 1}' for number in range(parameters))})"


def _read(data: bytes | str, kind: type[T]) -> T:
    return msgspec.json.decode(data, type=kind)


def _array(values: Sequence[Any]) -> bytes:
    """An array literal. It is JSON in braces, so long as no text holds a control character."""
    return b"{%b}" % _json(values)[1:-1]


def _union(query: Query, columns: str, rest: str) -> tuple[str, list[object]]:
    selects: list[str] = []
    values: list[object] = []
    for part in sql.by_state(query):
        condition, values = sql.where(
            part, _parameter, "strpos"
        )  # only the state differs, and it is written out
        selects += [f"(select {columns} from {table} where {condition} {rest})" for table in _tables(part)]
    return f"({' union all '.join(selects)}) parts", values


def _parameter(number: int, value: object) -> str:
    return f"($1 ->> {number - 1}){_CASTS.get(type(value), '')}"


def _tables(query: Query) -> list[str]:
    if not query.states:
        return ["tenure.job", "tenure.history"]
    return sorted({"tenure.history" if state in FINAL else "tenure.job" for state in query.states})
