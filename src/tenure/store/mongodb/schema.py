"""Collections and indexes.

Every step can be repeated and the version is written last, so migrators need no lock: any number
may run at once or die half-way, and the one whose version goes in has applied it.
"""

import json
from typing import Any

from pymongo.database import Database

from tenure.store import migrations

Document = dict[str, Any]
Db = Database[Document]

JOBS = "tenure_job"
ENTRIES = "tenure_entry"
RECORDS = "tenure_record"
COUNTERS = "tenure_counter"
MIGRATIONS = "tenure_migration"

GONE = "Tenure's collections are gone from the database. Run: tenure migrate"
CLAIM_ORDER = {"priority": -1, "run_at": 1, "_id": 1}


def _index(name: str, key: Document, only: Document | None = None, **options: bool) -> Document:
    return {"name": name, "key": key, **({"partialFilterExpression": only} if only else {}), **options}


def _where_set(field: str, rest: Document, **options: bool) -> Document:
    return _index(field, {field: 1, **rest}, {field: {"$exists": True}}, **options)


def _upsert(collection: str, key: object, update: object) -> Document:
    return {"update": collection, "updates": [{"q": {"_id": key}, "u": update, "upsert": True}]}


def _applied(version: int, oldest_code: int) -> Document:
    fields = {"oldest_code": oldest_code, "applied_at": {"$ifNull": ["$applied_at", "$$NOW"]}}
    return _upsert(MIGRATIONS, version, [{"$set": fields}])


_STEPS: dict[int, list[Document]] = {
    1: [
        {
            "createIndexes": JOBS,
            "indexes": [
                _index("ready", {"state": 1, "lane": 1, **CLAIM_ORDER}, {"state": "queued"}),
                _index("timed", {"state": 1, "at": 1}),
                _index("state", {"state": 1, "_id": 1}),
                _where_set("open_key", {"_id": 1}),
                _where_set("open_unique_key", {}, unique=True),
                _where_set("line", CLAIM_ORDER),
                _where_set("parent", {"_id": 1}),
            ],
        },
        {"createIndexes": ENTRIES, "indexes": [_index("job", {"job": 1, "name": 1})]},
        {
            "createIndexes": RECORDS,
            "indexes": [_index("due", {"kind": 1, "due_at": 1}, {"due_at": {"$exists": True}})],
        },
        _upsert(COUNTERS, "job", {"$setOnInsert": {"last": 0}}),
        _applied(1, oldest_code=1),
    ]
}


def _commands(version: int) -> list[Document]:
    return [{**step, "writeConcern": {"w": "majority"}} for step in _STEPS[version]]


def migrate(db: Db, *, allowed: bool) -> list[int]:
    found = [(row["_id"], row["oldest_code"]) for row in db[MIGRATIONS].find()]
    applied = []
    for version in migrations.pending(found, allowed=allowed):
        replies = [db.command(command) for command in _commands(version)]
        if replies[-1].get("upserted"):
            applied.append(version)
    return applied


def script() -> str:
    commands = [command for version in migrations.pending([], allowed=True) for command in _commands(version)]
    lines = [f"db.runCommand({json.dumps(command)});\n" for command in commands]
    return "".join(["// Run this with mongosh, on the database that the URL names.\n", *lines])
