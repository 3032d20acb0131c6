"""`app.schedules`: schedules that are made at run time, and those that tasks declare."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import msgspec
from msgspec import Struct, structs

from tenure.api.enqueue import with_meta
from tenure.api.handle import JobHandle
from tenure.api.schedule_options import ScheduleOptions, read_schedule, stored_call
from tenure.api.task import Call
from tenure.errors import ConfigurationError, RunInProgress, ScheduleNotFound
from tenure.model import text
from tenure.model.schedule import Cursor, Run, Schedule
from tenure.model.times import moment, optional_moment
from tenure.rules import schedules
from tenure.rules.schedules import CURSOR, SCHEDULE
from tenure.rules.transact import transact
from tenure.rules.transaction import Transaction, decode, new_version
from tenure.store.awaiting import carry
from tenure.store.protocol import Record
from tenure.threads import to_async

if TYPE_CHECKING:
    from tenure.api.app import App

T = TypeVar("T")


class ScheduleRun(Struct, frozen=True):
    slot: datetime
    outcome: str
    """Its job's final state or "enqueued"; or why it has no job: "missed", "overlap" or "duplicate"."""
    job: int | None
    triggered: bool


class ScheduleSnapshot(Struct, frozen=True):
    name: str
    description: str
    """When it fires, in words."""
    damaged: bool = False
    task: str | None = None
    queue: str | None = None
    arguments: dict[str, Any] = {}
    cron: str | None = None
    tz: str | None = None
    every: float | None = None
    missed: str | None = None
    overlap: str | None = None
    stop_after_failures: int | None = None
    declared: bool = False
    dormant: bool = False
    """It is declared, but by no live scheduling worker, so only a tick would fire it."""
    paused: bool = False
    stopped: bool = False
    """It was paused by its own failures."""
    failures: int = 0
    """Final failures since its last success."""
    next_run: datetime | None = None
    runs: builtins.list[ScheduleRun] = []
    """The most recent, newest first, with skipped slots."""


class Schedules:
    def __init__(self, app: App) -> None:
        self._app = app

    def put(
        self, name: str, call: Call[Any], *, connection: object = None, **options: Unpack[ScheduleOptions]
    ) -> None:
        """Make or replace a schedule. Its pause, history and failure count stay as they are."""
        self._putting(name, call, connection, options)[0]()

    async def aput(
        self, name: str, call: Call[Any], *, connection: object = None, **options: Unpack[ScheduleOptions]
    ) -> None:
        await carry(*self._putting(name, call, connection, options))

    def edit(self, name: str, call: Call[Any] | None = None, **options: Unpack[ScheduleOptions]) -> None:
        """As `put`, for a schedule that exists. It keeps its call and its `on_stop` unless they are given."""
        name = text.name(name, "schedule")
        if call is not None:
            stored_call(call, "The second argument of edit")
        given = None if call is None else (with_meta(self._app, call), call.args)

        def edit(tx: Transaction) -> None:
            tx.load(records=schedules.records([name]))
            stored = self.declared().get(name) or tx.value((SCHEDULE, name), Schedule)
            if stored is None:
                raise ScheduleNotFound(name)
            if stored.declared:
                raise _declared_in_code(name)
            schedule = read_schedule(given or stored.call, options)
            if schedule.stop_after_failures and "on_stop" not in options:
                schedule.on_stop = stored.on_stop
            _put(tx, name, schedule)

        transact(self._app.store, edit)

    def get(self, name: str) -> ScheduleSnapshot:
        """Raises `ScheduleNotFound`."""
        name = text.name(name, "schedule")
        found = self._snapshots(self._app.store.load((), schedules.records([name])).records, name)
        if not found:
            raise ScheduleNotFound(name)
        return found[0]

    def list(self) -> builtins.list[ScheduleSnapshot]:
        store = self._app.store
        return self._snapshots(store.records(SCHEDULE) + store.records(CURSOR), None)

    def pause(self, name: str) -> None:
        self._change(name, lambda tx, name, schedule, cursor: setattr(cursor, "paused", True))

    def resume(self, name: str) -> None:
        """Go on from now, with no failures counted. Slots that passed during the pause are not run."""

        def resume(tx: Transaction, name: str, schedule: Schedule, cursor: Cursor) -> None:
            if cursor.paused:
                cursor.paused = cursor.stopped = False
                cursor.failures, cursor.last = 0, max(cursor.last, tx.now)

        self._change(name, resume)

    def trigger(self, name: str) -> JobHandle[Any]:
        """Run it now, even if it is paused. Raises `RunInProgress` if that would be an overlap to skip."""

        def trigger(tx: Transaction, name: str, schedule: Schedule, cursor: Cursor) -> JobHandle[Any]:
            if schedule.overlap == "skip" and cursor.active:
                raise RunInProgress(name, cursor.active[0])
            run = Run(tx.now, "enqueued", triggered=True)
            created = schedules.start_runs(tx, [(name, schedule, cursor, [run])])
            return JobHandle(self._app, None, run.job or 0, bool(created))

        return self._change(name, trigger)

    def delete(self, name: str) -> bool:
        """Delete a schedule with its history, and say whether there was one. Its jobs stay."""
        name = text.name(name, "schedule")
        if name in self.declared() or name in schedules.declared_by_live_nodes(self._app.store):
            raise ConfigurationError(
                f"The schedule {name!r} is declared in code. Pause it, or remove it there."
            )

        def delete(tx: Transaction) -> bool:
            tx.load(records=schedules.records([name]))
            tx.put((SCHEDULE, name), None)
            tx.put((CURSOR, name), None)
            return tx.exists((SCHEDULE, name))

        return transact(self._app.store, delete)

    aedit = to_async(edit)
    aget = to_async(get)
    alist = to_async(list)
    apause = to_async(pause)
    aresume = to_async(resume)
    atrigger = to_async(trigger)
    adelete = to_async(delete)

    def declared(self) -> dict[str, Schedule]:
        """The schedules of this app's tasks, each named after its task."""
        found = {}
        for name, task in self._app.tasks.items():
            if options := task.declaration.schedule:
                call = task.prepare()
                found[name] = structs.replace(
                    read_schedule((call.template, call.args), options), declared=True
                )
        return found

    def _putting(
        self, name: str, call: Call[Any], connection: object, options: Mapping[str, Any]
    ) -> tuple[Callable[[], None], object]:
        app, name = self._app, text.name(name, "schedule")
        if name in app.tasks and app.tasks[name].declaration.schedule:
            raise _declared_in_code(name)
        stored_call(call, "The second argument of put")
        schedule = read_schedule((with_meta(app, call), call.args), options)
        if connection is None:
            connection = call.task.options.connection
        if connection is None:
            connection = app.ambient_connection()

        def put() -> None:
            if connection is None:
                transact(app.store, lambda tx: _put(tx, name, schedule))
            else:  # due at once, so that the scheduler works out its next slot
                schedule.put_at = app.store.now()
                value = msgspec.json.encode(schedule).decode()
                app.store.put_record(
                    Record(SCHEDULE, name, value, new_version(), schedule.put_at), connection
                )

        return put, connection

    def _change(self, name: str, change: Callable[[Transaction, str, Schedule, Cursor], T]) -> T:
        name = text.name(name, "schedule")

        def rule(tx: Transaction) -> T:
            tx.load(records=schedules.records([name]))
            schedule = tx.value((SCHEDULE, name), Schedule)
            if schedule is None or not schedule.is_valid():
                schedule = self.declared().get(name)
                if schedule:
                    schedule.put_at = tx.now
            if schedule is None:
                if tx.exists((SCHEDULE, name)):
                    raise ConfigurationError(f"The schedule {name!r} is damaged. Put it again, or delete it.")
                raise ScheduleNotFound(name)
            cursor = schedules.cursor_of(tx, name, schedule)
            result = change(tx, name, schedule, cursor)
            schedules.save(tx, name, schedule, cursor)
            return result

        return transact(self._app.store, rule)

    def _snapshots(self, records: builtins.list[Record], only: str | None) -> builtins.list[ScheduleSnapshot]:
        store = self._app.store
        now, live = store.now(), schedules.declared_by_live_nodes(store)
        cursors = {record.name: decode(record, Cursor) for record in records if record.kind == CURSOR}
        found: dict[str, Schedule | None] = {
            name: structs.replace(schedule, put_at=now)
            for name, schedule in self.declared().items()
            if only in (None, name)
        }
        found |= {record.name: decode(record, Schedule) for record in records if record.kind == SCHEDULE}
        return [
            _snapshot(name, found[name], cursors.get(name) or Cursor(), name in live)
            for name in sorted(found)
        ]


def _declared_in_code(name: str) -> ConfigurationError:
    return ConfigurationError(f"The schedule {name!r} is declared in code. Change it there.")


def _put(tx: Transaction, name: str, schedule: Schedule) -> None:
    tx.load(records=schedules.records([name]))
    stored = tx.value((SCHEDULE, name), Schedule)
    if stored and stored.declared and name in schedules.declared_by_live_nodes(tx.store):
        raise _declared_in_code(name)
    schedule.put_at = tx.now
    schedules.save(tx, name, schedule, schedules.cursor_of(tx, name, schedule))


def _snapshot(name: str, schedule: Schedule | None, cursor: Cursor, live: bool) -> ScheduleSnapshot:
    if schedule is None or not schedule.is_valid():
        return ScheduleSnapshot(name, "Never: it is damaged. Put it again, or delete it.", damaged=True)
    cursor.follow(schedule)
    (template, args), timing = schedule.call, schedule.timing
    return ScheduleSnapshot(
        name=name,
        description=timing.describe(),
        task=template.task,
        queue=template.queue,
        arguments=msgspec.json.decode(args),
        cron=timing.cron,
        tz=timing.tz if timing.cron else None,
        every=timing.every,
        missed=schedule.missed,
        overlap=schedule.overlap,
        stop_after_failures=schedule.stop_after_failures,
        declared=schedule.declared,
        dormant=schedule.declared and not live,
        paused=cursor.paused,
        stopped=cursor.stopped,
        failures=cursor.failures,
        next_run=optional_moment(cursor.next_slot(schedule)),
        runs=[
            ScheduleRun(moment(run.slot), run.outcome, run.job, run.triggered) for run in cursor.runs[::-1]
        ],
    )
