"""Firing schedules, and counting how their runs end.

A slot's job commits together with the move of the schedule's cursor past it. So however many
nodes fire at once, and whatever becomes of the job, each slot makes at most one.
"""

from collections.abc import Collection, Mapping, Sequence

from msgspec import structs

from tenure.model import keys
from tenure.model.job import FINAL, Job, State, read_spec, to_json
from tenure.model.schedule import Cursor, Run, Schedule, StoredCall, due_runs
from tenure.rules import presence, unique
from tenure.rules.transaction import Transaction, logger
from tenure.store.protocol import RecordKey, Store

SCHEDULE = "schedule"
"""Its record is due when its next slot is, or when it has changed."""
CURSOR = "cursor"
"""Its record is due while it is stopped, so that health finds those without reading the rest."""


def records(names: Sequence[str]) -> list[RecordKey]:
    return [(kind, name) for name in names for kind in (SCHEDULE, CURSOR)]


def cursor_of(tx: Transaction, name: str, schedule: Schedule) -> Cursor:
    damaged = tx.value((CURSOR, name), Cursor) is None and tx.exists((CURSOR, name))
    cursor = tx.value_or((CURSOR, name), Cursor)
    if damaged:
        cursor.last = tx.now  # any slot before now may have fired
    cursor.follow(schedule)
    return cursor


def save(tx: Transaction, name: str, schedule: Schedule, cursor: Cursor) -> None:
    _put_cursor(tx, name, cursor)
    tx.put((SCHEDULE, name), schedule, cursor.next_slot(schedule))


def _put_cursor(tx: Transaction, name: str, cursor: Cursor) -> None:
    tx.put((CURSOR, name), cursor, 0.0 if cursor.stopped else None)


def stopped(store: Store, limit: int) -> list[str]:
    return sorted(record.name for record in store.records(CURSOR, within=0, limit=limit))


def declared_by_live_nodes(store: Store) -> dict[str, Schedule]:
    """Where two versions of the code differ, the node that started last is right."""
    nodes = presence.live_nodes(store, store.now())
    return {name: schedule for node in nodes for name, schedule in node.schedules.items()}


def declare(tx: Transaction, declared: Mapping[str, Schedule]) -> None:
    """Store declared schedules that are new or changed, and rouse those that had no node to declare them."""
    tx.load(records=records(list(declared)))
    for name, schedule in declared.items():
        stored = tx.value((SCHEDULE, name), Schedule)
        if stored is None or stored.fingerprint() != schedule.fingerprint():
            stored = structs.replace(schedule, put_at=tx.now)
        elif (tx.due_at((SCHEDULE, name)) or 0) > tx.now or cursor_of(tx, name, stored).paused:
            continue
        # One that is due is written too, in case a node that has not seen this one is putting it to rest.
        save(tx, name, stored, cursor_of(tx, name, stored))


def fire(tx: Transaction, names: Sequence[str], declared: Collection[str]) -> list[Job]:
    tx.load(records=records(names))
    stored = {name: tx.value((SCHEDULE, name), Schedule) for name in names}
    if any(one and one.declared and name not in declared for name, one in stored.items()):
        declared = declared_by_live_nodes(tx.store)  # its node may have come since the caller looked
    planned: list[tuple[str, Schedule, Cursor, list[Run]]] = []
    for name, schedule in stored.items():
        if schedule is None or not schedule.is_valid():
            if tx.exists((SCHEDULE, name)):
                logger().error("The schedule %r is damaged. Put it again, or delete it.", name)
                tx.rest((SCHEDULE, name))
        elif schedule.declared and name not in declared:
            tx.rest((SCHEDULE, name))
        else:
            cursor = cursor_of(tx, name, schedule)
            runs = [] if cursor.paused else due_runs(schedule, cursor, tx.now)
            cursor.last = runs[-1].slot if runs else cursor.last
            save(tx, name, schedule, cursor)
            planned.append((name, schedule, cursor, runs))
    return start_runs(tx, planned)


def start_runs(tx: Transaction, planned: Sequence[tuple[str, Schedule, Cursor, list[Run]]]) -> list[Job]:
    """Make a job for each run that is to be "enqueued", and add all the runs to their histories."""
    firing = [(*plan[:3], run) for plan in planned for run in plan[3] if run.outcome == "enqueued"]
    made = unique.add(tx, [_call_for(name, schedule, run) for name, schedule, _, run in firing])
    tx.assign_ids()
    for (_, schedule, cursor, run), (job, created) in zip(firing, made, strict=True):
        run.job = job.id
        if not created:
            run.outcome = "duplicate"
        elif schedule.overlap == "skip":
            cursor.active.append(job.id)
    for _, _, cursor, runs in planned:
        cursor.note(runs)
    return [job for job, created in made if created]


def _call_for(name: str, schedule: Schedule, run: Run) -> StoredCall:
    template, args = schedule.call
    template, spec = structs.replace(template, plain=False), read_spec(template.spec_json)
    spec.schedule, spec.scheduled_for = name, run.slot
    if schedule.missed == "all" and schedule.overlap == "skip" and not spec.limit and not spec.supersede:
        # Missed slots are all enqueued at once, and this keeps their runs apart and in order.
        template.gated, template.key = True, keys.short(f"<schedule {name}>")
        spec.limit, spec.ordered = 1, True
    template.spec_json = to_json(spec)
    return template, args


def count_runs(tx: Transaction, changed: Sequence[Job]) -> None:
    """Note the runs that have ended or were revived, and stop a schedule that keeps failing."""
    jobs = [job for job in changed if job.spec.schedule and job.final != (tx.read_as(job) in FINAL)]
    tx.load(records=records([job.spec.schedule or "" for job in jobs]))
    for job in jobs:
        name = job.spec.schedule or ""
        schedule, cursor = tx.value((SCHEDULE, name), Schedule), tx.value((CURSOR, name), Cursor)
        if cursor is None:
            continue
        cursor.active = [one for one in cursor.active if one != job.id]
        if not job.final and schedule and schedule.overlap == "skip":
            cursor.active.append(job.id)
        for run in cursor.runs:
            if run.job == job.id and run.outcome != "duplicate":
                run.outcome = job.state.value if job.final else "enqueued"
        if job.state is State.SUCCEEDED:
            cursor.failures = 0
        elif job.state is State.FAILED and schedule and not job.status.counted:
            job.status.counted = True  # an operator may retry it, and it may fail again
            _count_failure(tx, schedule, cursor)
        _put_cursor(tx, name, cursor)


def _count_failure(tx: Transaction, schedule: Schedule, cursor: Cursor) -> None:
    cursor.failures += 1
    if (
        schedule.stop_after_failures
        and cursor.failures >= schedule.stop_after_failures
        and not cursor.stopped
    ):
        cursor.paused = cursor.stopped = True
        if schedule.on_stop and schedule.is_valid():
            unique.add(tx, [schedule.on_stop])
