"""Short ways to put a store into a given state."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import Any, TypeVar

from msgspec.structs import replace

from tenure.errors import Conflict
from tenure.model.job import Job, State, Template
from tenure.store.protocol import Batch, Changes, Claim, Claimed, Query, Record, Store

T = TypeVar("T")

AWKWARD = "$x.y '\"\\ %_*[a]({b}), é\U0001f600"
"""Text that means something in a query language."""


def batch(count: int = 1, args: str = "{}", **fields: Any) -> Batch:
    return Batch(Template(**{"queue": "q", "task": "t", **fields}), [args] * count)


def add(store: Store, args: str = "{}", **fields: Any) -> int:
    return store.insert([batch(1, args, **fields)]).ids[0]


def add_many(store: Store, count: int, **fields: Any) -> list[int]:
    return store.insert([batch(count, **fields)]).ids


def claim(limit: int = 100, **fields: Any) -> Claim:
    return Claim(**{"worker": "w", "tasks": ["t"], "queues": None, "limit": limit, "lease": 60.0, **fields})


def take(store: Store, limit: int = 100, **fields: Any) -> list[Claimed]:
    return store.exchange([], claim(limit, **fields)).claimed


def running(store: Store, **fields: Any) -> Claimed:
    add(store, **fields)
    (job,) = take(store)
    return job


def get(store: Store, job_id: int) -> Job:
    (job,) = store.load([job_id], [], payload=True).jobs
    return job


def every_job(store: Store) -> list[Job]:
    return store.find(Query(), 100_000, payload=True)


def ids(jobs: Iterable[Job | Claimed]) -> list[int]:
    return [job.id for job in jobs]


def change(store: Store, job_id: int, **fields: Any) -> Job:
    store.commit(Changes(1, [replace(get(store, job_id), **fields)]))
    return get(store, job_id)


def ended(job: Job, at: float, state: State = State.FAILED) -> Job:
    return replace(job, state=state, finished_at=at, token=None, expires_at=None)


def end(store: Store, job_id: int, state: State = State.FAILED, ago: float = 0.0) -> Job:
    store.commit(Changes(1, [ended(get(store, job_id), store.now() - ago, state)]))
    return get(store, job_id)


def requeue(store: Store, job_id: int) -> Job:
    return change(store, job_id, state=State.QUEUED, token=None, expires_at=None, finished_at=None)


def record(store: Store, kind: str, name: str) -> Record | None:
    return next(iter(store.load([], [(kind, name)]).records), None)


def commits(store: Store, changes: Changes) -> bool:
    try:
        store.commit(changes)
    except Conflict:
        return False
    return True


def at_once(count: int, work: Callable[[int], T]) -> list[T]:
    """Call `work` with each number below `count`, on threads that start together."""
    barrier = Barrier(count)

    def run(number: int) -> T:
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


def eventually(condition: Callable[[], object], timeout: float = 20.0) -> bool:
    give_up_at = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > give_up_at:
            return False
        time.sleep(0.02)
    return True
