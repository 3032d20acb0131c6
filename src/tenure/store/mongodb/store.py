"""The `Store` protocol on a MongoDB replica set."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Event
from typing import TypeVar

from pymongo import UpdateMany, UpdateOne
from pymongo.client_session import ClientSession
from pymongo.read_concern import ReadConcern

from tenure.errors import StoreError
from tenure.model.job import FINAL, Job, State
from tenure.store.mongodb import clock, documents, enqueue, exchange, heads, schema, writes
from tenure.store.mongodb.callers import Callers
from tenure.store.mongodb.contention import Contention
from tenure.store.mongodb.documents import LIGHT, NOW
from tenure.store.mongodb.schema import CLAIM_ORDER, ENTRIES, JOBS, MIGRATIONS, RECORDS, Db, Document
from tenure.store.mongodb.server import Server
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
from tenure.store.urls import redact

T = TypeVar("T")

_WHOLE_ANSWER = 100_000
"""A batch size that saves the second round trip, which a cursor makes after 101 documents."""
_MOST_UNIONS = 200
_EVENTS_IN_A_ROW = 200
_READY: list[Document] = [
    {"$match": {"$or": [{"operationType": "insert"}, {"updateDescription.updatedFields.state": "queued"}]}},
    {"$project": {"_id": 1}},
]


class MongoStore:
    concurrent_writes = True

    def __init__(self, url: str, *, migrate: bool = True, timeout: float = 60.0) -> None:
        self._server = Server(url, migrate=migrate, timeout=timeout)
        self._run = self._server.run
        self._contention = Contention(timeout)
        self._callers = Callers(self._server)
        self._exchanges: dict[int, exchange.Exchange] = {}

    def describe(self) -> str:
        return redact(self._server.url)

    def migrate(self) -> list[int]:
        return self._server.migrate(allowed=True)

    def migration_script(self) -> str:
        return schema.script()

    def close(self) -> None:
        self._server.close()

    def now(self) -> float:
        return self._run(clock.now)

    def insert(self, batches: Sequence[Batch], connection: object = None) -> Inserted:
        session = None if connection is None else self._callers.join(connection)
        jobs = self._run(lambda db: enqueue.prepare(db, batches))
        if session:
            return enqueue.insert_within(session, self._server, self._contention, jobs)
        return self._run(lambda db: enqueue.insert(db, self._contention, jobs), writes=True)

    def exchange(self, done: Sequence[Done], claim: Claim | None) -> Exchanged:
        own = self._exchanges.setdefault(os.getpid(), exchange.Exchange(self._contention))
        return self._run(lambda db: own.run(db, done, claim), writes=True)

    def renew(self, leases: Sequence[Lease], seconds: float) -> list[int]:
        until = {"$add": [NOW, seconds]}
        update = [{"$set": {"expires_at": until, "at": until, "version": {"$add": ["$version", 1]}}}]
        renewals = [UpdateMany(match, update, hint="_id_") for match in exchange.by_token(leases)]

        def write(db: Db) -> list[int]:
            matched = db[JOBS].bulk_write(renewals, ordered=False).matched_count
            held = set(leases) if matched == len(leases) else exchange.holding(db, leases)
            return [lease[0] for lease in leases if lease in held]

        def within(share: float) -> list[int]:
            timeout = min(self._server.timeout, max(seconds * share, 1))
            return self._run(lambda db: self._contention.repeatable(db, lambda: write(db), timeout))

        try:
            return within(1 / 10) if leases else []
        except StoreError:  # if the connections were silent, they have now been replaced
            return within(1)

    def append(self, entries: Sequence[tuple[int, Entry]], connection: object = None) -> list[bool]:
        if not entries:
            return []
        if connection is not None:
            return writes.append_within(self._callers.join(connection), self._server, entries)
        return self._transact(lambda db, session: writes.append(db, session, entries))

    def load(self, jobs: Sequence[int], records: Sequence[RecordKey], *, payload: bool = False) -> Loaded:
        pipeline: list[Document] = [{"$match": {"_id": {"$in": list(jobs)}}}]
        if not payload:
            pipeline.append({"$project": LIGHT})
        if keys := [documents.record_id(*key) for key in records]:
            pipeline.append(_union(RECORDS, [{"$match": {"_id": {"$in": keys}}}]))
        pipeline.append(_union(MIGRATIONS, clock.PIPELINE))
        rows = self._aggregate(pipeline)
        return Loaded(
            clock.time_in(rows),
            [documents.to_job(row) for row in rows if "lane" in row],
            [documents.to_record(row) for row in rows if "kind" in row],
        )

    def find(
        self, query: Query, limit: int, *, newest_first: bool = False, payload: bool = False
    ) -> list[Job]:
        order = {"_id": -1 if newest_first else 1}
        return self._first([(documents.where(query), limit)], order, payload=payload)

    def counts(self, query: Query, cap: int | None = None) -> list[Count]:
        group = {"_id": {"state": "$state", "queue": "$queue", "task": "$task"}, "jobs": {"$sum": 1}}
        rows = self._aggregate(
            [
                {"$match": documents.where(query)},
                *([] if cap is None else [{"$limit": cap}]),
                {"$group": group | {"oldest": {"$min": "$run_at"}}},
            ]
        )
        return [
            Count(
                State(row["_id"]["state"]),
                row["_id"]["queue"],
                row["_id"]["task"],
                row["jobs"],
                row["oldest"],
            )
            for row in rows
        ]

    def lanes(self) -> list[tuple[str, str]]:
        rows = self._run(lambda db: db[JOBS].aggregate(heads.LANES, hint="ready").to_list())
        return [row["_id"].partition(documents.SEPARATOR)[::2] for row in rows]

    def expiring(self, states: Sequence[State], within: float, limit: int) -> list[Job]:
        due = {"$lte": self.now() + within}
        matches = [({"state": state, "at": due}, limit) for state in states if state not in FINAL]
        return self._first(matches, {"at": 1})

    def waiters(self, lines: Mapping[str, int]) -> list[Job]:
        return self._first([({"line": line}, most) for line, most in lines.items()], CLAIM_ORDER)

    def oldest(self, keys: Mapping[str, int]) -> list[Job]:
        # Asked for in the order of ids alone, the planner may walk the index of ids instead.
        return self._first(
            [({"open_key": key}, most) for key, most in keys.items()], {"open_key": 1, "_id": 1}
        )

    def records(self, kind: str, *, within: float | None = None, limit: int | None = None) -> list[Record]:
        match, order = documents.of_kind(kind), "_id"
        if within is not None:
            match, order = {"kind": kind, "due_at": {"$lte": self.now() + within}}, "due_at"
        rows = self._run(lambda db: db[RECORDS].find(match).sort(order).limit(limit or 0).to_list())
        return [documents.to_record(row) for row in rows[:limit]]

    def put_record(self, record: Record, connection: object = None) -> None:
        match = {"_id": documents.record_id(record.kind, record.name)}
        write = [UpdateOne(match, documents.record_update(record, record.version), upsert=True)]
        if connection is None:
            self._transact(lambda db, session: db[RECORDS].bulk_write(write, session=session))
        else:
            self._callers.join(connection).write(RECORDS, write)

    def entries(self, jobs: Sequence[int], prefix: str = "") -> list[Entry]:
        match = {"job": {"$in": list(jobs)}, "name": documents.starting_with(prefix)}
        rows = self._run(lambda db: db[ENTRIES].find(match, batch_size=_WHOLE_ANSWER).to_list())
        return [Entry(int(row["job"]), row["name"], row["value"]) for row in rows]

    def reserve_ids(self, count: int) -> list[int]:
        return list(self._run(lambda db: enqueue.reserve(db, count))[0])

    def commit(self, changes: Changes) -> None:
        self._run(lambda db: writes.commit(db, self._contention, changes), writes=True)

    def purge(self, state: State, age: float, limit: int) -> int:
        match = {"state": state, "at": {"$lt": self.now() - age}}

        def delete(db: Db, session: ClientSession) -> int:
            found = db[JOBS].find(match, {"_id": 1}, limit=limit, hint="timed", session=session)
            if ids := [job["_id"] for job in found]:
                db[JOBS].delete_many({"_id": {"$in": ids}}, session=session)
                db[ENTRIES].delete_many({"job": {"$in": ids}}, session=session)
            return len(ids)

        return self._transact(delete) if state in FINAL and limit > 0 else 0

    def warnings(self) -> list[str]:
        return []  # MongoDB ends old transactions itself

    def listen(self, wake: Callable[[], None], stop: Event) -> None:
        def watch(db: Db) -> None:
            jobs = db.get_collection(JOBS, read_concern=ReadConcern("majority"))
            with jobs.watch(_READY, max_await_time_ms=400, batch_size=_EVENTS_IN_A_ROW) as stream:
                wake()
                events = 0
                while events < _EVENTS_IN_A_ROW and stream.alive and not stop.is_set():
                    if stream.try_next():
                        events += 1
                        wake()

        # A new stream starts at the present, and so skips the rest of a large enqueue.
        while not stop.is_set():
            self._run(watch)
            stop.wait(0.01)

    def _transact(self, work: Callable[[Db, ClientSession], T]) -> T:
        return self._run(lambda db: self._contention.persistent(db, lambda session: work(db, session)))

    def _aggregate(self, pipeline: list[Document]) -> list[Document]:
        return self._run(lambda db: db[JOBS].aggregate(pipeline, batchSize=_WHOLE_ANSWER).to_list())

    def _first(
        self, matches: Iterable[tuple[Document, int]], order: Document, *, payload: bool = False
    ) -> list[Job]:
        """For each filter, that many jobs. Many filters share a round trip."""
        fields: list[Document] = [] if payload else [{"$project": LIGHT}]
        parts: list[list[Document]] = [
            [{"$match": match}, {"$sort": order}, {"$limit": most}, *fields]
            for match, most in matches
            if most > 0
        ]
        jobs: list[Job] = []
        for start in range(0, len(parts), _MOST_UNIONS):
            first, *rest = parts[start : start + _MOST_UNIONS]
            jobs += map(documents.to_job, self._aggregate([*first, *(_union(JOBS, part) for part in rest)]))
        return jobs


def _union(collection: str, pipeline: list[Document]) -> Document:
    return {"$unionWith": {"coll": collection, "pipeline": pipeline}}
