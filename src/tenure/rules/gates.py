"""Concurrency keys and rate limits.

A claim only reserves a gated job. `admit` then starts it, or parks it in a line where claims do not
see it. Whenever a job that might have held up a line moves on, `reopen` queues as many waiters as
there is room for. Parking and reopening both write the gate's record, so neither can miss the other.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tenure.model import lifecycle
from tenure.model.job import Job, State
from tenure.model.keys import Holders, Line
from tenure.model.rates import Starts
from tenure.rules import supersede
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Lease, RecordKey

KEY = "key"
RATE = "rate"
_IN_ORDER = "in order"
_MOST_WOKEN = 2000


def admit(tx: Transaction, leases: Sequence[Lease], seconds: float) -> list[tuple[Lease, Job | None]]:
    """Each reservation comes back with its job, which is now running or not; or None if it was lost."""
    tx.load(job_id for job_id, _ in leases)
    held = [(lease, tx.held(*lease)) for lease in leases]
    for _, job in held:
        if job and job.state is State.RUNNING:  # an earlier try went through, and its answer was lost
            job.expires_at = tx.now + seconds
            tx.save(job, quietly=True)
    reserved = [job for _, job in held if job and job.state is State.BLOCKED]
    supersede.apply(tx, reserved)
    reserved = [job for job in reserved if job.state is State.BLOCKED and job.token]
    tx.load(records=[record for job in reserved for record in _records(job)])
    heads = _heads(tx, {job.key for job in reserved if job.key and job.spec.ordered})
    for job in reserved:
        if job.run_at > tx.now or (job.gives_up_at or float("inf")) <= tx.now:
            lifecycle.requeue(job, tx.now)
        elif _key_is_shut(tx, job, heads):
            _wait_for_key(tx, job)
        elif _rate_is_spent(tx, job):
            _wait_for_rate(tx, job)
        else:
            _start(tx, job, seconds)
        tx.save(job)
    return held


def park(tx: Transaction, jobs: Sequence[Job]) -> None:
    """Put queued jobs in line without claiming them. `reopen` then queues those that have room."""
    jobs = [job for job in jobs if job.state is State.QUEUED and not job.status.holds_key]
    tx.load(records=[record for job in jobs for record in _records(job)])
    heads = _heads(tx, {job.key for job in jobs if job.key and job.spec.ordered})
    for job in jobs:
        if job.spec.limit:
            _key_is_shut(tx, job, heads)
            _wait_for_key(tx, job)
        elif job.spec.rate and not job.status.waits:
            _wait_for_rate(tx, job)
        tx.save(job)


def _records(job: Job) -> list[RecordKey]:
    spec = job.spec
    return [(KEY, job.key or "")] * bool(spec.limit) + [(RATE, spec.rate_key)] * bool(spec.rate)


def _holders(tx: Transaction, key: str | None) -> Holders:
    return tx.value_or((KEY, key or ""), Holders)


def _starts(tx: Transaction, key: str) -> Starts:
    return tx.value_or((RATE, key), Starts)


def _heads(tx: Transaction, keys: Iterable[str]) -> dict[str, list[Job]]:
    """Each key's oldest unfinished jobs, two if it has as many, as this transaction would leave them."""
    wanted = dict.fromkeys(keys, 2)
    heads: dict[str, list[Job]] = {key: [] for key in wanted}
    if wanted:
        for job in tx.saved():
            if job.final and job.key in wanted:
                wanted[job.key] += 1
        for job in tx.adopt(tx.store.oldest(wanted)):
            if not job.final:
                heads[job.key or ""].append(job)
    return {key: sorted(jobs, key=lambda job: job.id) for key, jobs in heads.items()}


def _key_is_shut(tx: Transaction, job: Job, heads: dict[str, list[Job]]) -> bool:
    if not job.spec.limit:
        return False
    holders = _holders(tx, job.key)
    if job.id in holders.limits:
        return False
    head = heads[job.key or ""][:1] if job.spec.ordered else []
    if head and head[0] is not job:
        if head[0].id not in holders.limits:
            # Or it could end without a write to the key's record, and leave this one waiting.
            tx.save(head[0], quietly=True)
        return True
    return not holders.room(job.spec.limit)


def _rate_is_spent(tx: Transaction, job: Job) -> bool:
    rate = None if job.status.waits else job.spec.rate  # a workflow that resumes is not a new start
    return rate is not None and not _starts(tx, job.spec.rate_key).room(rate, tx.now)


def _wait_for_key(tx: Transaction, job: Job) -> None:
    holders = _holders(tx, job.key)
    if job.spec.ordered:
        holders.ordered = True
        lifecycle.block(job, _IN_ORDER)
    else:
        lifecycle.block(
            job, _join(holders.lines, Line(job.queue, job.task, job.spec.limit)).name(KEY, job.key or "")
        )
    tx.put((KEY, job.key or ""), holders)


def _wait_for_rate(tx: Transaction, job: Job) -> None:
    key = job.spec.rate_key
    starts = _starts(tx, key)
    lifecycle.block(
        job, _join(starts.lines, Line(job.queue, job.task, *job.spec.rate or (0,))).name(RATE, key)
    )
    _put_starts(tx, key)


def _put_starts(tx: Transaction, key: str) -> None:
    """A wake-up that is already due must stand, or a stream of new jobs could put it off for ever."""
    starts = _starts(tx, key)
    owed = tx.due_at((RATE, key)) if starts.lines else None
    tx.put((RATE, key), starts, lifecycle.earliest(owed, starts.next_change(tx.now)))


def _join(lines: list[Line], line: Line) -> Line:
    if line not in lines:
        lines.append(line)
    return line


def _start(tx: Transaction, job: Job, seconds: float) -> None:
    spec = job.spec
    if spec.limit and job.id not in (holders := _holders(tx, job.key)).limits:
        holders.limits[job.id] = spec.limit
        job.status.holds_key = True
        tx.put((KEY, job.key or ""), holders)
    if spec.rate and not job.status.waits:
        _starts(tx, spec.rate_key).add(spec.rate, tx.now)
        _put_starts(tx, spec.rate_key)
    if spec.unique_until_start:
        job.unique_key = None
    lifecycle.start(job, tx.now, seconds)


def release(tx: Transaction, changed: Sequence[Job]) -> None:
    """Free the keys of jobs that no longer run, and reopen the gates of all that have moved."""
    moved = [job for job in changed if job.gated and job.state is not State.RUNNING]
    keyed = [job for job in moved if job.spec.limit]
    # A rate's lines wake by the clock. Only a job that took their turn and left it unused hurries that.
    # One that goes on to wait for its key has yet to use it. If that passed the turn on, as a free key
    # does, a whole backlog would cross from one line to the other and back in every period.
    rates = {
        job.spec.rate_key
        for job in moved
        if job.spec.rate and tx.read_as(job) is not State.RUNNING and not (job.spec.limit and job.line)
    }
    tx.load(records=[*((KEY, job.key or "") for job in keyed), *((RATE, key) for key in rates)])
    for job in keyed:
        holders = _holders(tx, job.key)
        if job.id in holders.limits and not _keeps_key(job):
            del holders.limits[job.id]
            job.status.holds_key = False
            tx.put((KEY, job.key or ""), holders)
    reopen_keys(tx, {job.key or "" for job in keyed})
    reopen_rates(tx, [key for key in rates if _starts(tx, key).lines])


def _keeps_key(job: Job) -> bool:
    waits = job.status.waits
    lets_go = job.state is State.WAITING and not any(wait.hold_key for wait in waits)
    return job.spec.keeps_key and not job.final and not lets_go


def reopen_keys(tx: Transaction, keys: Iterable[str]) -> None:
    records = {key: _holders(tx, key) for key in keys}
    rooms = {
        line.name(KEY, key): holders.room(line.limit)
        for key, holders in records.items()
        for line in holders.lines
    }
    emptied = _wake(tx, rooms)
    heads = _heads(tx, [key for key, holders in records.items() if holders.ordered and not holders.limits])
    for key, holders in records.items():
        changed = (
            tx.is_put((KEY, key)) or key in heads or any(holders.room(line.limit) for line in holders.lines)
        )
        holders.lines = [line for line in holders.lines if line.name(KEY, key) not in emptied]
        if key in heads:
            holders.ordered = len(heads[key]) > 1
            if heads[key] and heads[key][0].line == _IN_ORDER:
                _requeue(tx, heads[key][0])
        if changed:
            tx.put((KEY, key), holders if holders != Holders() else None)


def reopen_rates(tx: Transaction, keys: Sequence[str]) -> list[str]:
    tx.load(records=[(RATE, key) for key in keys])
    records = {key: _starts(tx, key) for key in keys}
    rooms = {
        line.name(RATE, key): starts.room((line.limit, line.period), tx.now)
        for key, starts in records.items()
        for line in starts.lines
    }
    emptied = _wake(tx, rooms)
    for key, starts in records.items():
        starts.lines = [line for line in starts.lines if line.name(RATE, key) not in emptied]
        more = any(rooms[line.name(RATE, key)] > _MOST_WOKEN for line in starts.lines)
        due_at = tx.now if more else starts.next_change(tx.now)
        tx.put((RATE, key), None if due_at is None else starts, due_at)
    return list(keys)


def _wake(tx: Transaction, rooms: dict[str, int]) -> set[str]:
    """Queue the first of each line, as many as it has room for. Returns the lines that are then empty."""
    rooms = {line: min(room, _MOST_WOKEN) for line, room in rooms.items() if room}
    if not rooms:
        return set()
    saved = tx.saved()
    wanted = {line: room + 1 for line, room in rooms.items()}
    for job in saved:  # the store still shows those that have left their line in this transaction
        if (line := tx.read_line(job)) in wanted:
            wanted[line] += 1
    lines: dict[str | None, dict[int, Job]] = defaultdict(dict)
    for job in (*tx.adopt(tx.store.waiters(wanted)), *saved):
        lines[job.line][job.id] = job
    for line, room in rooms.items():
        for job in sorted(lines[line].values(), key=lambda job: (-job.priority, job.run_at, job.id))[:room]:
            _requeue(tx, job)
    return {line for line, room in rooms.items() if len(lines[line]) <= room}


def _requeue(tx: Transaction, job: Job) -> None:
    lifecycle.requeue(job, tx.now)
    tx.save(job, quietly=not job.final)
