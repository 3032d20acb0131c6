"""The hot path, with no transaction: read the heads of the queues, then compare-and-set them in one write.

That write also records the successes. If it matches as many jobs as it names, nothing is read back.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from bson import ObjectId
from pymongo import DeleteMany, ReplaceOne, UpdateMany

from tenure.store.mongodb import documents
from tenure.store.mongodb.clock import Clock, now, running_from
from tenure.store.mongodb.contention import Contention
from tenure.store.mongodb.heads import Rivalry, read_heads
from tenure.store.mongodb.schema import ENTRIES, JOBS, Db, Document
from tenure.store.protocol import Claim, Claimed, Done, Exchanged, Lease

_ROUNDS = 3
_ENDED = {"token": 1, "expires_at": 1, "open_key": 1, "open_unique_key": 1}


def by_token(leases: Collection[Lease]) -> list[Document]:
    """Filters that match the jobs which still have these tokens."""
    groups = defaultdict(list)
    for job_id, token in leases:
        groups[token].append(job_id)
    return [{"_id": {"$in": ids}, "token": token} for token, ids in groups.items()]


def holding(
    db: Db, leases: Collection[Lease], also: Document | None = None, session: Any = None
) -> set[Lease]:
    """Those of the leases that stand."""
    match = {"_id": {"$in": [job_id for job_id, _ in leases]}, **(also or {})}
    found = db[JOBS].find(match, {"token": 1}, hint="_id_", session=session, batch_size=len(leases) + 1)
    return {(job["_id"], job.get("token", 0)) for job in found} & set(leases)


class Exchange:
    """One for each process."""

    def __init__(self, contention: Contention) -> None:
        self._contention = contention
        self._rivalry = Rivalry()
        self._choosing = threading.Lock()
        self._chosen: set[int] = set()
        """Jobs that other threads are about to claim. Without this, they would all go for the same ones."""

    def run(self, db: Db, done: Sequence[Done], claim: Claim | None) -> Exchanged:
        pending = _prepare(db, self._contention, done)
        recorded: set[int] = set()
        claimed: list[Claimed] = []
        rounds, enough_at = 0, time.monotonic() + (claim.lease / 10 if claim else 0)
        while True:
            heads: list[Document] = []
            if claim and claim.limit > 0:
                with self._choosing:
                    room = claim.limit - len(claimed)
                    heads, clock = read_heads(db, claim, room, list(self._chosen), self._rivalry.place())
                    self._chosen.update(head["_id"] for head in heads)
            elif pending:
                clock = running_from(now(db))
            if not heads and not pending:
                break
            try:
                ended, won = self._write(db, clock, pending, heads, claim)
            finally:
                self._chosen.difference_update([head["_id"] for head in heads])
            if len(won) < len(heads):
                self._rivalry.lost()
            recorded |= ended
            claimed += won
            pending, rounds = [], rounds + 1
            # An empty claim means an empty queue to a worker, so losing every race is no reason to stop.
            # But nobody renews the leases that are already won until this returns.
            if len(won) == len(heads) or (claimed and (rounds >= _ROUNDS or time.monotonic() > enough_at)):
                break
        if gone := [job.id for job in done if not job.keep and job.id in recorded]:
            self._contention.repeatable(db, lambda: db[ENTRIES].delete_many({"job": {"$in": gone}}))
        return Exchanged([job.id for job in done if job.id not in recorded], claimed)

    def _write(
        self, db: Db, clock: Clock, done: Sequence[Done], heads: list[Document], claim: Claim | None
    ) -> tuple[set[int], list[Claimed]]:
        mark, at = ObjectId(), 0.0

        def write() -> int:
            nonlocal at
            at = clock()
            operations = [*(_claims(heads, claim, at, mark) if claim else ()), *_successes(done, at, mark)]
            result = db[JOBS].bulk_write(operations, ordered=False)
            return result.matched_count + result.deleted_count

        if self._contention.repeatable(db, write) == len(done) + len(heads):
            return {job.id for job in done}, [_claimed(head, at) for head in heads]
        ids = [*(job.id for job in done), *(head["_id"] for head in heads)]
        rows = db[JOBS].find({"_id": {"$in": ids}}, {"mark": 1, "token": 1}, batch_size=len(ids) + 1)
        found = {row["_id"]: row for row in rows}
        mine = {job_id: row.get("token") for job_id, row in found.items() if row.get("mark") == mark}
        ended = {job.id for job in done if (mine.get(job.id, 0) is None if job.keep else job.id not in found)}
        return ended, [_claimed(head, at) for head in heads if mine.get(head["_id"]) == head["version"] + 1]


def _prepare(db: Db, contention: Contention, done: Sequence[Done]) -> Sequence[Done]:
    """Check the successes that involve more than their job's document, and write their entries.

    An entry goes first, so that whoever sees the success sees the entry too.
    """
    special = [job for job in done if job.entry or not job.keep]
    if not special:
        return done
    held = holding(db, [(job.id, job.token) for job in special], {"plain": True})
    done = [job for job in done if (job.id, job.token) in held or (job.keep and not job.entry)]
    if entries := [documents.from_entry(job.entry) for job in done if job.entry and job.keep]:
        writes = [ReplaceOne({"_id": entry["_id"]}, entry, upsert=True) for entry in entries]
        contention.repeatable(db, lambda: db[ENTRIES].bulk_write(writes))
    return done


def _claims(heads: list[Document], claim: Claim, at: float, mark: ObjectId) -> list[Any]:
    groups = defaultdict(list)
    for head in heads:
        groups[head["version"], head["gated"], head["attempt"]].append(head["_id"])
    until = at + claim.lease
    lease = {"worker": claim.worker, "expires_at": until, "at": until, "mark": mark}
    writes = []
    for (version, gated, attempt), ids in groups.items():
        start = (
            {"state": "blocked"} if gated else {"state": "running", "started_at": at, "attempt": attempt + 1}
        )
        fields = {**lease, **start, "token": version + 1, "version": version + 1}
        writes.append(UpdateMany({"_id": {"$in": ids}, "version": version}, {"$set": fields}, hint="_id_"))
    return writes


def _successes(done: Sequence[Done], at: float, mark: ObjectId) -> list[Any]:
    groups = defaultdict(list)
    for job in done:
        groups[job.token, job.keep, job.result if job.keep else None].append(job.id)
    ending = {"state": "succeeded", "reason": "completed", "finished_at": at, "at": at, "mark": mark}
    writes: list[Any] = []
    for (token, keep, result), ids in groups.items():
        fence = {"_id": {"$in": ids}, "token": token, "plain": True}
        update = {"$set": ending | {"result": result}, "$unset": _ENDED, "$inc": {"version": 1}}
        writes.append(UpdateMany(fence, update, hint="_id_") if keep else DeleteMany(fence, hint="_id_"))
    return writes


def _claimed(job: Document, at: float) -> Claimed:
    queue, _, task = job["lane"].partition(documents.SEPARATOR)
    return Claimed(
        int(job["_id"]),
        job["version"] + 1,
        job["attempt"] + (not job["gated"]),
        queue,
        task,
        job["priority"],
        job["run_at"],
        at,
        job["plain"],
        job["gated"],
        job["spec_json"],
        job["status_json"],
        job["args"],
    )
