"""The statements that change an SQLite store. Each function runs inside a write transaction."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from sqlite3 import Cursor

import msgspec

from tenure.errors import Conflict
from tenure.store import sql, turns
from tenure.store.protocol import (
    MUTABLE,
    PAUSE,
    Batch,
    Changes,
    Claim,
    Claimed,
    Done,
    Entry,
    Inserted,
    Lease,
    Record,
)

IN_LIST = "in (select value from json_each(?))"
_READY = "from tenure_job indexed by tenure_job_ready where state = 'queued'"
_LAST_ID = "max((select highest from tenure_used_id), coalesce((select max(id) from tenure_job), 0))"
_INSERT = f"""
    insert into tenure_job (id, state, run_at, expires_at, created_at, queue, task, priority,
                            plain, gated, key, unique_key, tags, spec_json, args)
    values ({_LAST_ID} + 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""
_SUCCEED = """
    update tenure_job
    set state = 'succeeded', reason = 'completed', result = ?, finished_at = ?,
        token = null, expires_at = null, version = version + 1
    where id = ? and token = ? and plain
"""
_CLAIM = """
    update tenure_job
    set state = iif(gated, 'blocked', 'running'), attempt = attempt + (not gated),
        started_at = iif(gated, started_at, :now), expires_at = :now + :lease,
        worker = :worker, token = version + 1, version = version + 1
    where id in (select value from json_each(:ids))
    returning id, token, attempt, queue, task, priority, run_at, :now, plain, gated,
              spec_json, status_json, args
"""
_UPDATE = f"""
    update tenure_job set {", ".join(f"{column} = ?" for column in MUTABLE)}, version = version + 1
    where id = ? and version = ?
"""
_INSERT_WHOLE = (
    f"insert into tenure_job ({', '.join(sql.COLUMNS)}) values ({', '.join('?' * len(sql.COLUMNS))})"
)
_PUT_ENTRY = "insert or replace into tenure_entry (job, name, value) values (?, ?, ?)"
_ADD_ENTRY = "insert into tenure_entry (job, name, value) values (?, ?, ?)"
_APPEND = """
    insert into tenure_entry (job, name, value) select id, ?, ? from tenure_job where id = ? and token = ?
    on conflict do update set value = value where value = excluded.value
"""
_RECORD = "into tenure_record (kind, name, value, version, due_at) values (?, ?, ?, ?, ?)"

_mutable = attrgetter(*MUTABLE, "id", "version")
_row = msgspec.structs.astuple


def listed(values: Sequence[object]) -> str:
    return msgspec.json.encode(values).decode()


def insert(db: Cursor, now: float, batches: Sequence[Batch]) -> Inserted:
    inserted = Inserted([])
    for batch in batches:
        t = batch.template
        if t.unique_key is not None:
            twin = "select id from tenure_job where unique_key = ? and finished_at is null"
            if found := db.execute(twin, (t.unique_key,)).fetchall():
                inserted.existing.append(len(inserted.ids))
                inserted.ids.append(found[0][0])
                continue
        state, run_at, expires_at = t.timing(now)
        shared = (str(state), run_at, expires_at, now, t.queue, t.task, t.priority, +t.plain, +t.gated)
        shared += (t.key, t.unique_key, t.tags, t.spec_json)  # type: ignore[assignment]
        for args in batch.args:
            inserted.ids.append(db.execute(_INSERT, (*shared, args)).lastrowid or 0)
    return inserted


def reserve_ids(db: Cursor, count: int) -> list[int]:
    ((last,),) = db.execute(f"update tenure_used_id set highest = {_LAST_ID} + ? returning highest", (count,))
    return list(range(last - count + 1, last + 1))


def succeed(db: Cursor, now: float, done: Sequence[Done]) -> list[int]:
    refused = []
    for job in done:
        if not db.execute(_SUCCEED, (job.result, now, job.id, job.token)).rowcount:
            refused.append(job.id)
        elif not job.keep:
            delete(db, [job.id])
        elif job.entry:
            db.execute(_PUT_ENTRY, _row(job.entry))
    return refused


def steps_down(db: Cursor) -> tuple[Callable[[str], str | None], Callable[[str, str], str | None]]:
    """The next queue, and the next task of a queue, that has a queued job."""

    def first(column: str, condition: str, *values: str) -> str | None:
        rows = db.execute(f"select {column} {_READY} and {condition} order by 1 limit 1", values).fetchall()
        return rows[0][0] if rows else None

    return partial(first, "queue", "queue > ?"), partial(first, "task", "queue = ? and task > ?")


def lanes(db: Cursor, claim: Claim) -> Iterator[tuple[str, list[str]]]:
    paused = [name for (name,) in db.execute("select name from tenure_record where kind = ?", (PAUSE,))]
    return turns.lanes(claim, paused, *steps_down(db))


def take(db: Cursor, now: float, claim: Claim) -> list[Claimed]:
    heads = f"""
        select -priority, run_at, id {_READY} and queue = ? and task = ?
            and (key is null or key not {IN_LIST})
        order by priority desc, run_at, id limit ? offset ?
    """
    ids: list[int] = []
    skipped = listed(claim.skip_keys)

    def lane(queue: str, task: str, share: int, room: int) -> Iterator[tuple[int, float, int]]:
        """A task is read for a little more than its share, and further only if all of that is taken."""
        first = db.execute(heads, (queue, task, skipped, share, 0)).fetchall()
        yield from first
        if len(first) == share < room:
            yield from db.execute(heads, (queue, task, skipped, room - share, share)).fetchall()

    for queue, tasks in lanes(db, claim):
        room = claim.limit - len(ids)
        ready = [lane(queue, task, room // len(tasks) + 2, room) for task in tasks]
        ids += [row[2] for row in islice(heapq.merge(*ready), room)]
        if len(ids) == claim.limit:
            break
    if not ids:
        return []
    values = {"now": now, "lease": claim.lease, "worker": claim.worker, "ids": listed(ids)}
    rows = {row[0]: row for row in db.execute(_CLAIM, values)}
    return msgspec.convert([rows[job_id] for job_id in ids], list[Claimed], strict=False)


def renew(db: Cursor, until: float, leases: Sequence[Lease]) -> list[int]:
    statement = "update tenure_job set expires_at = ?, version = version + 1 where id = ? and token = ?"
    return [job_id for job_id, token in leases if db.execute(statement, (until, job_id, token)).rowcount]


def append(db: Cursor, token: int, entry: Entry) -> bool:
    """One statement, so it needs no transaction around it."""
    return db.execute(_APPEND, (entry.name, entry.value, entry.job, token)).rowcount == 1


def put_record(db: Cursor, record: Record) -> None:
    db.execute(f"insert or replace {_RECORD}", _row(record))


def commit(db: Cursor, changes: Changes) -> None:
    def expect(count: int) -> None:
        if count != 1:
            raise Conflict("A job or record was changed by someone else.")

    for record in changes.records:
        key = (record.kind, record.name)
        found = db.execute("delete from tenure_record where kind = ? and name = ? returning version", key)
        expect(found.fetchall() == ([(record.version,)] if record.version else []))
        if record.value is not None:
            db.execute(f"insert {_RECORD}", (*key, record.value, changes.stamp, record.due_at))
    for job in changes.deleted_jobs:
        expect(
            db.execute("delete from tenure_job where id = ? and version = ?", (job.id, job.version)).rowcount
        )
    # Jobs that end go first, as they may free a unique key that another takes.
    for job in sorted(changes.jobs, key=lambda job: not job.final):
        expect(db.execute(_UPDATE, _mutable(job)).rowcount)
    db.executemany(_INSERT_WHOLE, map(_row, changes.new_jobs))
    db.executemany(_ADD_ENTRY, map(_row, changes.new_entries))
    for entry in changes.entries:
        if entry.value is None:
            db.execute("delete from tenure_entry where job = ? and name = ?", (entry.job, entry.name))
        else:
            db.execute(_PUT_ENTRY, _row(entry))
    if changes.deleted_jobs:
        delete(db, [job.id for job in changes.deleted_jobs])


def delete(db: Cursor, ids: Sequence[int]) -> int:
    db.execute(f"delete from tenure_entry where job {IN_LIST}", (listed(ids),))
    return db.execute(f"delete from tenure_job where id {IN_LIST}", (listed(ids),)).rowcount
