"""Commits and entries: the writes that span documents."""

from collections.abc import Sequence
from typing import Any

from pymongo import DeleteMany, DeleteOne, InsertOne, ReplaceOne, UpdateMany, UpdateOne
from pymongo.client_session import ClientSession

from tenure.model.job import Job
from tenure.store.mongodb import documents
from tenure.store.mongodb.callers import Session
from tenure.store.mongodb.contention import Contention, changed
from tenure.store.mongodb.exchange import by_token, holding
from tenure.store.mongodb.schema import ENTRIES, JOBS, RECORDS, Db, Document
from tenure.store.mongodb.server import Server
from tenure.store.protocol import Changes, Entry, Lease, Record

Fenced = Sequence[tuple[int, Entry]]


def commit(db: Db, contention: Contention, changes: Changes) -> None:
    jobs, records = changes.jobs, changes.records
    others = changes.new_jobs or changes.deleted_jobs or changes.entries or changes.new_entries
    if not others and len(jobs) == 1 and not records:
        contention.single(db, JOBS, _as_read(jobs[0]), documents.job_update(jobs[0]))
    elif (
        not others and not jobs and len(records) == 1 and records[0].version and records[0].value is not None
    ):
        # Not a new record: an insert that meets an open transaction waits for it, whatever its time limit.
        update = documents.record_update(records[0], changes.stamp)
        contention.single(db, RECORDS, _as_read(records[0]), update)
    else:
        plan = [(RECORDS, _records(changes)), (JOBS, _jobs(changes)), (ENTRIES, _entries(changes))]

        def write(session: ClientSession) -> None:
            for collection, operations in plan:
                if operations:
                    result = db[collection].bulk_write(operations, session=session)
                    hit = result.matched_count + result.deleted_count
                    hit += result.inserted_count + result.upserted_count
                    if collection != ENTRIES and hit != len(operations):
                        raise changed()

        contention.transaction(db, write)


def _as_read(item: Job | Record) -> Document:
    key = item.id if isinstance(item, Job) else documents.record_id(item.kind, item.name)
    return {"_id": key, "version": item.version}


def _records(changes: Changes) -> list[Any]:
    updates, deletes = [], []
    for record in changes.records:
        match = _as_read(record)
        # A record that must stay absent is made and deleted again, as only a write can conflict.
        if record.value is not None or not record.version:
            update = documents.record_update(record, changes.stamp)
            updates.append(UpdateOne(match, update, upsert=not record.version))
        if record.value is None:
            deletes.append(DeleteOne(match | {"version": record.version or changes.stamp}))
    return [*updates, *deletes]


def _jobs(changes: Changes) -> list[Any]:
    # Jobs that give up a unique key go before those that may take it.
    jobs = sorted(changes.jobs, key=lambda job: not job.final and job.unique_key is not None)
    return [
        *(DeleteOne(_as_read(job)) for job in changes.deleted_jobs),
        *(UpdateOne(_as_read(job), documents.job_update(job)) for job in jobs),
        *(InsertOne(documents.from_job(job)) for job in changes.new_jobs),
    ]


def _entries(changes: Changes) -> list[Any]:
    writes: list[Any] = [InsertOne(documents.from_entry(entry)) for entry in changes.new_entries]
    kept = [documents.from_entry(entry) for entry in changes.entries if entry.value is not None]
    writes += [ReplaceOne({"_id": entry["_id"]}, entry, upsert=True) for entry in kept]
    if dropped := [documents.entry_id(entry) for entry in changes.entries if entry.value is None]:
        writes.append(DeleteMany({"_id": {"$in": dropped}}))
    if changes.deleted_jobs:
        writes.append(DeleteMany({"job": {"$in": [job.id for job in changes.deleted_jobs]}}))
    return writes


def append(db: Db, own: ClientSession, entries: Fenced) -> list[bool]:
    """Each job is written to, so that a commit which takes its token away conflicts with this."""
    held = _leases(entries)
    touches = [UpdateMany(match, {"$inc": {"touched": 1}}, hint="_id_") for match in by_token(held)]
    if db[JOBS].bulk_write(touches, session=own).matched_count != len(held):
        held = holding(db, held, session=own)
    return _add(Session(own, db.name), entries, held, {})


def append_within(session: Session, server: Server, entries: Fenced) -> list[bool]:
    """The caller's snapshot may be old, so the tokens and what exists are read outside it."""

    def look(db: Db) -> tuple[dict[str, str], set[Lease]]:
        found = db[ENTRIES].find({"_id": {"$in": [documents.entry_id(entry) for _, entry in entries]}})
        return {row["_id"]: row["value"] for row in found}, holding(db, _leases(entries))

    values, held = server.run(look)
    return _add(session, entries, held, values)


def _leases(entries: Fenced) -> set[Lease]:
    return {(entry.job, token) for token, entry in entries}


def _add(session: Session, entries: Fenced, held: set[Lease], values: dict[str, str]) -> list[bool]:
    new: dict[str, Document] = {}
    for token, entry in entries:
        if (entry.job, token) in held and documents.entry_id(entry) not in values:
            new.setdefault(documents.entry_id(entry), documents.from_entry(entry))
    rows = list(new.values())
    writes = [UpdateOne({"_id": key}, {"$setOnInsert": row}, upsert=True) for key, row in new.items()]
    if writes and session.write(ENTRIES, writes).upserted_count != len(new):
        rows = session.find(ENTRIES, {"_id": {"$in": list(new)}}, {"value": 1})
    values = values | {row["_id"]: row["value"] for row in rows}
    return [
        (entry.job, token) in held and values[documents.entry_id(entry)] == entry.value
        for token, entry in entries
    ]
