"""Making jobs, in a transaction of Tenure's or of the caller's."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from pymongo import InsertOne, ReturnDocument, UpdateMany
from pymongo.client_session import ClientSession

from tenure.errors import StoreError
from tenure.store.mongodb import documents
from tenure.store.mongodb.callers import Session
from tenure.store.mongodb.contention import Contention
from tenure.store.mongodb.schema import COUNTERS, GONE, JOBS, Db, Document
from tenure.store.mongodb.server import Server
from tenure.store.protocol import Batch, Inserted

_PART = 1000
"""Jobs or keys in one command. A long pause to encode more would look like a frozen transaction."""
_KEY = "open_unique_key"
_WAIT_FOR_RIVAL = 5.0


def reserve(db: Db, count: int) -> tuple[range, float]:
    """New ids, and the time. This is never part of a transaction, in which all enqueues would conflict."""
    update = [{"$set": {"last": {"$add": ["$last", count]}, "now": documents.NOW}}]
    counter = db[COUNTERS].find_one_and_update({"_id": "job"}, update, return_document=ReturnDocument.AFTER)
    if counter is None:
        raise StoreError(GONE)
    return range(counter["last"] - count + 1, counter["last"] + 1), counter["now"]


def prepare(db: Db, batches: Sequence[Batch]) -> list[Document]:
    ids, now = reserve(db, sum(len(batch.args) for batch in batches))
    unused, jobs = iter(ids), []
    for batch in batches:
        shared = documents.from_job(batch.template.job(0, "", now))
        jobs += [shared | {"_id": next(unused), "args": args} for args in batch.args]
    return jobs


def insert(db: Db, contention: Contention, jobs: list[Document]) -> Inserted:
    keys = _keys(jobs)
    if len(jobs) == 1 and not keys:
        db[JOBS].insert_one(jobs[0])
        return Inserted([jobs[0]["_id"]])

    def write(own: ClientSession) -> Inserted:
        session = Session(own, db.name)
        return _write(session, jobs, _twins(partial(session.find, JOBS), keys))

    return contention.persistent(db, write)


def insert_within(session: Session, server: Server, contention: Contention, jobs: list[Document]) -> Inserted:
    """A duplicate key would abort the caller's transaction, so the twins are found beforehand."""
    keys = _keys(jobs)
    if not keys:
        return _write(session, jobs, {})
    seen = _twins(partial(session.find, JOBS), keys)

    def look(db: Db) -> dict[str, int]:
        _await_rivals(db, contention, [job for job in jobs if _KEY in job and job[_KEY] not in seen])
        return _twins(lambda *query: db[JOBS].find(*query).to_list(), keys)

    twins = server.run(look)
    # A twin that only the caller sees is their own, or has ended since their snapshot. In that case
    # it must not stand in for the new job, and writing to it makes MongoDB ask for a retry.
    if unsure := [job_id for key, job_id in seen.items() if key not in twins]:
        session.write(JOBS, [UpdateMany({"_id": {"$in": unsure}}, {"$inc": {"touched": 1}})])
    return _write(session, jobs, seen | twins)


def _await_rivals(db: Db, contention: Contention, jobs: list[Document]) -> None:
    """Wait for open transactions that hold these keys. Only a write can see them, so this rehearses one."""

    def rehearse(own: ClientSession) -> None:
        session = Session(own, db.name)
        _write(session, stubs, _twins(partial(session.find, JOBS), _keys(stubs)))
        own.abort_transaction()

    if stubs := [{"_id": -job["_id"], _KEY: job[_KEY]} for job in jobs]:
        with contextlib.suppress(StoreError):  # two that wait for each other: MongoDB then aborts one
            contention.persistent(db, rehearse, _WAIT_FOR_RIVAL)


def _keys(jobs: list[Document]) -> set[str]:
    return {job[_KEY] for job in jobs if _KEY in job}


def _twins(find: Callable[[Document, Document], list[Document]], keys: Collection[str]) -> dict[str, int]:
    listed = list(keys)
    return {
        twin[_KEY]: int(twin["_id"])
        for start in range(0, len(listed), _PART)
        for twin in find({_KEY: {"$in": listed[start : start + _PART]}}, {_KEY: 1})
    }


def _write(session: Session, jobs: list[Document], twins: Mapping[str, int]) -> Inserted:
    holders, inserted, new = dict(twins), Inserted([]), []
    for position, job in enumerate(jobs):
        holder = holders.setdefault(job[_KEY], job["_id"]) if _KEY in job else job["_id"]
        inserted.ids.append(holder)
        if holder == job["_id"]:
            new.append(job)
        else:
            inserted.existing.append(position)
        if len(new) == _PART or (new and position == len(jobs) - 1):
            session.write(JOBS, [InsertOne(one) for one in new])
            new = []
    return inserted
