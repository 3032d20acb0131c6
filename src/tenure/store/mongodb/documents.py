"""Jobs, records and entries as documents, and a `Query` as a filter.

A field that is None is left out. A job's document has these fields besides its own:

- `lane`: its queue and task in one value, so that one index scan lists all that have queued jobs;
- `at`: when it finished or else when it expires, so that one index serves sweeps and retention;
- `open_key` and `open_unique_key`: its keys while it is unfinished, for partial indexes;
- `mark`: which batched write last touched it, as MongoDB only says how many a write matched.
"""

import re

from tenure.model.job import FINAL, Job, State
from tenure.store.mongodb.schema import Document
from tenure.store.protocol import MUTABLE, Entry, Query, Record

LIGHT = {"args": 0, "result": 0}
NOW = {"$divide": [{"$toDouble": "$$NOW"}, 1000]}
SEPARATOR = "\0"

_FIELDS = Job.__struct_fields__[1:]
_KNOWN = frozenset(_FIELDS)


def _changing(job: Job, fields: tuple[str, ...]) -> Document:
    document = {name: getattr(job, name) for name in fields}
    document["state"] = job.state.value
    if job.final:
        return document | {"at": job.finished_at, "open_key": None, "open_unique_key": None}
    return document | {"at": job.expires_at, "open_key": job.key, "open_unique_key": job.unique_key}


def _present(document: Document) -> Document:
    return {name: value for name, value in document.items() if value is not None}


def _update(fields: Document) -> Document:
    absent = {name: 1 for name, value in fields.items() if value is None}
    return {"$set": _present(fields), **({"$unset": absent} if absent else {})}


def from_job(job: Job) -> Document:
    return {"_id": job.id, "lane": job.queue + SEPARATOR + job.task, **_present(_changing(job, _FIELDS))}


def job_update(job: Job) -> Document:
    return _update(_changing(job, MUTABLE) | {"version": job.version + 1})


def to_job(document: Document) -> Job:
    # PyMongo gives a large integer as a subclass of int, which msgspec will not encode.
    job = Job(int(document["_id"]), **{name: value for name, value in document.items() if name in _KNOWN})
    job.state, job.parent = State(job.state), job.parent and int(job.parent)
    return job


def record_id(kind: str, name: str) -> str:
    return kind + SEPARATOR + name


def of_kind(kind: str) -> Document:
    return {"_id": {"$gte": record_id(kind, ""), "$lt": kind + "\1"}}


def record_update(record: Record, version: int) -> Document:
    fields = {"kind": record.kind, "name": record.name, "value": record.value, "due_at": record.due_at}
    return _update(fields | {"version": version})


def to_record(row: Document) -> Record:
    return Record(row["kind"], row["name"], row.get("value"), int(row["version"]), row.get("due_at"))


def entry_id(entry: Entry) -> str:
    return f"{entry.job}:{entry.name}"


def from_entry(entry: Entry) -> Document:
    return {"_id": entry_id(entry), "job": entry.job, "name": entry.name, "value": entry.value}


def where(query: Query) -> Document:
    unfinished = query.states is not None and not any(state in FINAL for state in query.states)
    indexed = "open_" if unfinished else ""
    conditions: list[Document] = [
        {field: {"$in": list(options)}}
        for field, options in (
            ("_id", query.ids),
            ("state", query.states),
            ("queue", query.queues),
            ("task", query.tasks),
            (f"{indexed}unique_key", query.unique_keys),
        )
        if options is not None
    ]
    conditions += [
        {field: {test: value}}
        for field, test, value in (
            ("reason", "$eq", query.reason),
            ("worker", "$eq", query.worker),
            ("parent", "$eq", query.parent),
            (f"{indexed}key", "$eq", query.key),
            ("created_at", "$lt", query.created_before),
            ("created_at", "$gt", query.created_after),
            ("run_at", "$lt", query.due_before),
            ("_id", "$lt", query.id_below),
            ("_id", "$gt", query.id_above),
        )
        if value is not None
    ]
    if query.queues is not None and query.states == [State.QUEUED]:  # which the index has as lanes
        lanes = [{"lane": {"$gte": queue + SEPARATOR, "$lt": queue + "\1"}} for queue in query.queues]
        conditions += [{"$or": lanes}] if lanes else []
    # Not a regular expression, whose length is limited.
    conditions += [
        {"$expr": {"$gte": [{"$indexOfBytes": [field, {"$literal": piece}]}, 0]}}
        for field, pieces in (("$tags", query.tags_contain), ("$args", query.args_contain))
        for piece in pieces
    ]
    return {"$and": conditions} if conditions else {}


def starting_with(prefix: str) -> Document:
    return {"$regex": "^" + re.escape(prefix)}
