"""Choosing the jobs that a claim will try for."""

import heapq
import math
import random
import time
from bisect import bisect_right
from collections import defaultdict
from itertools import islice

from tenure.store import turns
from tenure.store.mongodb import clock, documents
from tenure.store.mongodb.schema import CLAIM_ORDER, JOBS, MIGRATIONS, RECORDS, Db, Document
from tenure.store.protocol import PAUSE, Claim

LANES: list[Document] = [
    {"$match": {"state": "queued"}},
    {"$sort": {"state": 1, "lane": 1}},
    {"$group": {"_id": "$lane"}},
]
_SURVEY: list[Document] = [
    *LANES,
    {"$unionWith": {"coll": RECORDS, "pipeline": [{"$match": documents.of_kind(PAUSE)}]}},
    {"$unionWith": {"coll": MIGRATIONS, "pipeline": clock.PIPELINE}},
]
"""Each lane that has queued jobs, for one index step each; then the pauses; then the time."""
_FIELDS = (
    "version",
    "attempt",
    "lane",
    "priority",
    "run_at",
    "plain",
    "gated",
    "spec_json",
    "status_json",
    "args",
)
_MOST_LANES = 100
"""In one query. Above 200, MongoDB sorts all of their jobs and no longer merges their index ranges."""
_WIDEST_SPREAD = 16
_HALF_LIFE = 0.5


class Rivalry:
    """MongoDB cannot skip what another worker is about to claim, so all would read the same jobs.

    A worker that loses races goes for a random one of the first few batches, and one that stops
    losing soon returns to the front.
    """

    def __init__(self) -> None:
        self._spread = 1.0
        self._lost_at = 0.0

    def _now(self) -> float:
        return max(1.0, self._spread * math.pow(0.5, (time.monotonic() - self._lost_at) / _HALF_LIFE))

    def lost(self) -> None:
        self._spread, self._lost_at = min(2 * self._now(), _WIDEST_SPREAD), time.monotonic()

    def place(self) -> int:
        return random.randrange(round(self._now()))


def read_heads(
    db: Db, claim: Claim, room: int, taken: list[int], place: int
) -> tuple[list[Document], clock.Clock]:
    """At most `room` jobs that are not `taken`. In a long queue, they come after `place` such batches."""
    rows = db[JOBS].aggregate(_SURVEY, hint="ready", batchSize=100_000).to_list()
    now = clock.running_from(clock.time_in(rows))
    paused = {row["name"] for row in rows[:-1] if "name" in row}
    tasks = defaultdict(list)
    for lane in sorted(row["_id"] for row in rows[:-1] if "name" not in row):
        queue, _, task = lane.partition(documents.SEPARATOR)
        tasks[queue].append(task)
    queues = sorted(tasks)
    match: Document = {"state": "queued"}
    if taken:
        match["_id"] = {"$nin": taken}
    if claim.skip_keys:
        match["key"] = {"$nin": list(claim.skip_keys)}
    heads: list[Document] = []
    for queue, known in turns.lanes(
        claim, paused, lambda after: _next(queues, after), lambda queue, after: _next(tasks[queue], after)
    ):
        lanes, left = [queue + documents.SEPARATOR + task for task in known], room - len(heads)
        further = _read(db, match, lanes, place * left, left) if place else []
        heads += further if len(further) == left else _read(db, match, lanes, 0, left)
        if len(heads) == room:
            break
    return heads, now


def _read(db: Db, match: Document, lanes: list[str], skip: int, limit: int) -> list[Document]:
    parts = [
        db[JOBS]
        .find(
            match | {"lane": {"$in": lanes[start : start + _MOST_LANES]}}, _FIELDS, skip, limit, hint="ready"
        )
        .sort(CLAIM_ORDER)
        .batch_size(limit + 1)
        .to_list()
        for start in range(0, len(lanes), _MOST_LANES)
    ]
    return list(
        islice(heapq.merge(*parts, key=lambda job: (-job["priority"], job["run_at"], job["_id"])), limit)
    )


def _next(names: list[str], after: str) -> str | None:
    place = bisect_right(names, after)
    return names[place] if place < len(names) else None
