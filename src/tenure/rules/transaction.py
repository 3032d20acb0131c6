"""What one run of a rule has read, and what it wants to write."""

import random
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from tenure.model.job import Job, State, Template, to_json
from tenure.store.protocol import Changes, Entry, Query, Record, RecordKey, Store

if TYPE_CHECKING:
    import logging

T = TypeVar("T")

_random = random.SystemRandom()


def logger() -> "logging.Logger":
    import logging  # here, as it would add a fifteenth to the time of `import tenure`

    return logging.getLogger("tenure")


def new_version() -> int:
    """Random, so that a record which was deleted and made again never looks unchanged."""
    return _random.getrandbits(62) + 1


def decode(record: Record | None, kind: type[T]) -> T | None:
    """A record's value. One that is damaged counts as absent, so it stops nothing else."""
    try:
        return msgspec.json.decode(record.value, type=kind) if record and record.value else None
    except msgspec.DecodeError:
        return None


class Transaction:
    """Each job and record is read once and then changed in memory.

    Only what is written is checked at commit. A rule that depends on something which it leaves
    as it is must write that too.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._now: float | None = None
        self._jobs: dict[int, Job | None] = {}
        self._read_as: dict[int, tuple[State, str | None]] = {}
        self._saved: dict[int, Job] = {}
        self._deleted: dict[int, Job] = {}
        self._fresh: list[Job] = []
        self._new: list[Job] = []
        self._records: dict[RecordKey, Record] = {}
        self._values: dict[RecordKey, Any] = {}
        self._put: dict[RecordKey, float | None] = {}
        self._entries: dict[tuple[int, str], str | None] = {}
        self._new_entries: dict[tuple[int, str], str] = {}

    @property
    def now(self) -> float:
        if self._now is None:
            self._now = self.store.now()
        return self._now

    def load(self, jobs: Iterable[int] = (), records: Iterable[RecordKey] = ()) -> None:
        """Fetch in one round trip what `job` and `value` would fetch one by one."""
        ids = list({job_id for job_id in jobs if job_id not in self._jobs})
        keys = list({key for key in records if key not in self._records})
        if not ids and not keys:
            return
        loaded = self.store.load(ids, keys)
        self._now = loaded.now
        self.adopt(loaded.jobs)
        for job_id in ids:
            self._jobs.setdefault(job_id, None)
        self._records.update({key: Record(*key, None) for key in keys})
        self._records.update({(record.kind, record.name): record for record in loaded.records})

    def job(self, job_id: int) -> Job | None:
        if job_id not in self._jobs:
            self.load([job_id])
        return self._jobs[job_id]

    def held(self, job_id: int, token: int) -> Job | None:
        """The job, if this claim on it still stands. This is the fence."""
        job = self.job(job_id)
        return job if job and job.token == token else None

    def adopt(self, jobs: Iterable[Job]) -> list[Job]:
        """Take in jobs that were read from the store. Those already here keep their changes."""
        adopted = []
        for job in jobs:
            known = self._jobs.get(job.id)
            if known is None:
                known = self._jobs[job.id] = job
                self._read_as[job.id] = job.state, job.line
            adopted.append(known)
        return adopted

    def find(self, query: Query, limit: int, *, newest_first: bool = False) -> list[Job]:
        return self.adopt(self.store.find(query, limit, newest_first=newest_first))

    def read_as(self, job: Job) -> State:
        return self._read_as[job.id][0]

    def read_line(self, job: Job) -> str | None:
        return self._read_as[job.id][1]

    def save(self, job: Job, *, quietly: bool = False) -> None:
        """`quietly` says that nothing follows from this write."""
        if job.id not in self._read_as:
            return  # it is new, and will be written whole
        self._saved[job.id] = job
        if not quietly:
            self._fresh.append(job)

    def saved(self) -> list[Job]:
        return list(self._saved.values())

    def added(self) -> list[Job]:
        return self._new

    def newly_saved(self) -> list[Job]:
        """The jobs that were saved since this was last called."""
        fresh, self._fresh = self._fresh, []
        return list({job.id: job for job in fresh}.values())

    def delete(self, job: Job) -> None:
        self._deleted[job.id] = job

    def add(self, template: Template, args: str) -> Job:
        """Make a job. Its id is 0 until `assign_ids` or the commit."""
        self._new.append(job := template.job(0, args, self.now))
        return job

    def assign_ids(self) -> None:
        if waiting := [job for job in self._new if not job.id]:
            for job, job_id in zip(waiting, self.store.reserve_ids(len(waiting)), strict=True):
                job.id = job_id

    def value(self, key: RecordKey, kind: type[T]) -> T | None:
        if key not in self._values:
            self.load(records=[key])
            self._values[key] = decode(self._records[key], kind)
        value: T | None = self._values[key]
        return value

    def value_or(self, key: RecordKey, kind: type[T]) -> T:
        """The value, or a new empty one that later reads will share."""
        value = self._values[key] = self.value(key, kind) or kind()
        return value

    def exists(self, key: RecordKey) -> bool:
        """Whether the record was there when it was read. It must have been loaded, as for `due_at`."""
        return self._records[key].version != 0

    def due_at(self, key: RecordKey) -> float | None:
        return self._records[key].due_at

    def is_put(self, key: RecordKey) -> bool:
        return key in self._put

    def rest(self, key: RecordKey) -> None:
        """Leave a record's text as it is, even if it is damaged, and make it no longer due."""
        self.put(key, msgspec.Raw(self._records[key].value or ""))

    def adopt_records(self, records: Sequence[Record]) -> None:
        for record in records:
            self._records.setdefault((record.kind, record.name), record)

    def put(self, key: RecordKey, value: object, due_at: float | None = None) -> None:
        """Write a record, as its value is at commit. None deletes it."""
        self.load(records=[key])
        self._values[key], self._put[key] = value, due_at

    def put_entry(self, job_id: int, name: str, value: str | None) -> None:
        self._entries[job_id, name] = value

    def add_entry(self, job_id: int, name: str, value: str) -> None:
        self._new_entries[job_id, name] = value

    def commit(self) -> None:
        self.assign_ids()
        gone = self._deleted
        jobs = [job for job in self._saved.values() if job.id not in gone]
        for job in (*jobs, *self._new):
            if "status" in job.__dict__:
                job.status_json = to_json(job.status)
        changes = Changes(
            new_version(),
            jobs,
            self._new,
            list(gone.values()),
            [self._changed(key, due_at) for key, due_at in self._put.items()],
            [Entry(*key, value) for key, value in self._entries.items() if key[0] not in gone],
            [Entry(*key, value) for key, value in self._new_entries.items()],
            any(job.state is State.QUEUED for job in (*jobs, *self._new)),
        )
        if jobs or gone or self._new or self._put or self._entries or self._new_entries:
            self.store.commit(changes)

    def _changed(self, key: RecordKey, due_at: float | None) -> Record:
        value = self._values[key]
        text = None if value is None else msgspec.json.encode(value).decode()
        return Record(*key, text, self._records[key].version, due_at)
