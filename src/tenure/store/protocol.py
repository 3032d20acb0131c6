"""What Tenure needs from a database.

A store holds queries, not rules. The hot path (`insert`, `exchange`, `renew`, `append`) is native
and batched. Every other change is decided by the rules, which read what they need and hand the
result to `commit`, one compare-and-set over everything that they change. So no lock is held
between two calls, and a frozen worker cannot hold up the others.
"""

from collections.abc import Callable, Mapping, Sequence
from threading import Event
from typing import Protocol, runtime_checkable

from msgspec import Struct

from tenure.model.job import Job, State, Template

PAUSE = "pause"
"""The kind of record that pauses the queue of its name. The name "" pauses all of them."""

RecordKey = tuple[str, str]
"""A record's kind and name."""

Lease = tuple[int, int]
"""A job's id and the token of one claim on it."""


class Record(Struct):
    """A named value that belongs to no job: a role, a node, a pause, a key, a schedule."""

    kind: str
    name: str
    value: str | None
    """In `Changes`, None deletes the record."""
    version: int = 0
    """In `Changes`, the version that was read, or 0 if there was no such record."""
    due_at: float | None = None


class Entry(Struct):
    """A named value that belongs to a job and is deleted with it: an attempt, a log, a step."""

    job: int
    name: str
    value: str | None
    """In `Changes.entries`, None deletes the entry."""


class Batch(Struct):
    """Jobs that differ only in their arguments. With a `unique_key` there is just one."""

    template: Template
    args: list[str]


class Inserted(Struct):
    ids: list[int]
    """One for each call, in order."""
    existing: list[int] = []
    """The positions of the calls that met an unfinished job with their `unique_key`, in any order."""


class Done(Struct, array_like=True, gc=False):
    """The success of a plain job."""

    id: int
    token: int
    result: str | None = None
    keep: bool = True
    entry: Entry | None = None


class Claim(Struct):
    worker: str
    tasks: Sequence[str]
    queues: Sequence[str] | None
    """None means all."""
    limit: int
    lease: float
    after: str = ""
    """The queue that was served last. The turn goes to the next by name, and wraps around."""
    skip_keys: Sequence[str] = ()


class Claimed(Struct, array_like=True, gc=False):
    """The part of a job that its attempt needs."""

    id: int
    token: int
    attempt: int
    queue: str
    task: str
    priority: int
    run_at: float
    started_at: float
    plain: bool
    gated: bool
    spec_json: str
    status_json: str
    args: str

    def start_as(self, job: Job) -> "Claimed":
        """Bring a reservation up to date, once the rules have admitted its job."""
        self.attempt, self.started_at = job.attempt, job.started_at or self.started_at
        self.plain, self.status_json = job.plain, job.status_json
        return self


class Exchanged(Struct):
    refused: list[int]
    """The ids of the successes that were not recorded."""
    claimed: list[Claimed]


class Query(Struct):
    """Jobs that meet every condition that is set."""

    ids: Sequence[int] | None = None
    states: Sequence[State] | None = None
    queues: Sequence[str] | None = None
    tasks: Sequence[str] | None = None
    reason: str | None = None
    worker: str | None = None
    parent: int | None = None
    key: str | None = None
    unique_keys: Sequence[str] | None = None
    tags_contain: Sequence[str] = ()
    args_contain: Sequence[str] = ()
    """With `tags_contain`: pieces of text that must all occur, as they are."""
    created_before: float | None = None
    created_after: float | None = None
    due_before: float | None = None
    id_below: int | None = None
    id_above: int | None = None


class Count(Struct):
    state: State
    queue: str
    task: str
    jobs: int
    oldest: float
    """The earliest `run_at` among them."""


class Loaded(Struct):
    now: float
    jobs: list[Job]
    records: list[Record]


class Changes(Struct):
    """Writes that happen together or not at all."""

    stamp: int
    """The new version of every record that is written."""
    jobs: list[Job] = []
    """Each with the version that was read. Only `MUTABLE` is written, and the version rises by one."""
    new_jobs: list[Job] = []
    deleted_jobs: list[Job] = []
    """Each with the version that was read. Their entries go too."""
    records: list[Record] = []
    entries: list[Entry] = []
    """Written or deleted, whatever is there."""
    new_entries: list[Entry] = []
    """Must not exist, not even in a transaction that is still open."""
    wake: bool = False
    """Some job has become ready, so listeners should be told."""


MUTABLE = (
    "state",
    "run_at",
    "expires_at",
    "started_at",
    "finished_at",
    "attempt",
    "token",
    "worker",
    "plain",
    "unique_key",
    "line",
    "reason",
    "status_json",
    "result",
)


@runtime_checkable
class Store(Protocol):
    """A database, as Tenure sees it.

    Every method is safe to call from any thread and after a fork, and is durable when it returns.
    A failure raises `StoreError`. All times are seconds since the epoch on the database's clock.
    A `connection` is the caller's own, and the write becomes part of its transaction.
    """

    concurrent_writes: bool
    """Whether two writes can go on at once. A worker then keeps two batches in flight."""

    def describe(self) -> str:
        """Which database this is, with no password."""

    def migrate(self) -> list[int]:
        """Update the schema and return the versions applied. Of racing callers, one applies each."""

    def migration_script(self) -> str:
        """What `migrate` runs on an empty database. This does not connect."""

    def close(self) -> None:
        """Give up idle connections. The store stays usable."""

    def now(self) -> float: ...

    def insert(self, batches: Sequence[Batch], connection: object = None) -> Inserted:
        """Make jobs as `Template.job` does, all or none, with ids that rise and are never reused.

        At most one unfinished job has a given `unique_key`.
        """

    def exchange(self, done: Sequence[Done], claim: Claim | None) -> Exchanged:
        """Record successes, then claim queued jobs.

        A success is recorded only if the job is plain and has that token. It then has the state
        `succeeded`, the reason "completed", and no token or expiry; or it is deleted, if not kept.

        A claim takes the queues in turn, passing over paused ones, and empties each before it goes
        on. Within a queue it takes the highest priority, then the earliest `run_at`, then the lowest
        id, and returns jobs in that order. No job goes to two claims. A claimed job gets `worker`, an
        expiry `lease` from now, and its new version as its token. A gated job becomes `blocked`; any
        other becomes `running`, with `started_at` set and one more attempt. Claims that compete may
        pass over jobs near the front, and leave them to each other.
        """

    def renew(self, leases: Sequence[Lease], seconds: float) -> list[int]:
        """Move the expiry of jobs that still have these tokens, and return their ids."""

    def append(self, entries: Sequence[tuple[int, Entry]], connection: object = None) -> list[bool]:
        """Add each entry if its job still has the token beside it. An entry is never replaced.

        True means that the token holds and the entry now has this value. No `commit` that takes
        the token away may fall between the check and the write, except that with a `connection`
        the job must not be locked or written: that transaction may stay open for long.

        A store that adds one entry with no lock held while Python runs may set `appends_in_one_statement`.
        A runner with only one job then calls this itself, which is quicker than asking its engine.
        """

    def load(self, jobs: Sequence[int], records: Sequence[RecordKey], *, payload: bool = False) -> Loaded:
        """The time, and those of the jobs and records that exist."""

    def find(
        self, query: Query, limit: int, *, newest_first: bool = False, payload: bool = False
    ) -> list[Job]:
        """Matching jobs, in the order of their ids."""

    def counts(self, query: Query, cap: int | None = None) -> list[Count]:
        """Matching jobs by state, queue and task. With a `cap`, of any that many of them at most."""

    def lanes(self) -> list[tuple[str, str]]:
        """Each queue and task that has a queued job, at a cost that does not grow with their jobs."""

    def expiring(self, states: Sequence[State], within: float, limit: int) -> list[Job]:
        """For each unfinished state given, the first `limit` jobs to expire by `within` from now."""

    def waiters(self, lines: Mapping[str, int]) -> list[Job]:
        """For each line, that many of its jobs, in the order of a claim."""

    def oldest(self, keys: Mapping[str, int]) -> list[Job]:
        """For each key, that many of its unfinished jobs, lowest id first."""

    def records(self, kind: str, *, within: float | None = None, limit: int | None = None) -> list[Record]:
        """The records of a kind by name; or, earliest first, those due no later than `within` from now."""

    def put_record(self, record: Record, connection: object = None) -> None:
        """Write a record as it is, with its version, whatever is there."""

    def entries(self, jobs: Sequence[int], prefix: str = "") -> list[Entry]:
        """The entries of these jobs whose names start with `prefix`."""

    def reserve_ids(self, count: int) -> list[int]:
        """Rising ids for `Changes.new_jobs`, from the same series as those of `insert`."""

    def commit(self, changes: Changes) -> None:
        """Write all of the changes, or none and raise `Conflict`.

        It is a conflict if a job or record does not have the version that was read, if a new entry
        exists, or if two unfinished jobs would share a `unique_key`. A final job is never in
        `changes.jobs` unless it becomes unfinished again. Another writer in the way may count as a
        conflict too.
        """

    def purge(self, state: State, age: float, limit: int) -> int:
        """Delete at most `limit` jobs that ended in this state over `age` ago, and say how many."""

    def warnings(self) -> list[str]:
        """What in the database is getting in the work's way, a sentence each, for `app.health()`."""

    def listen(self, wake: Callable[[], None], stop: Event) -> None:
        """Until `stop` is set, call `wake` once listening has begun and whenever jobs may be ready.

        It only shortens the wait: workers also poll.
        """
