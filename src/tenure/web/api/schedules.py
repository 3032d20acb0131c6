"""Schedules. A name may contain slashes."""

import contextlib
from typing import Any

import msgspec
from msgspec import Struct

from tenure.api.schedules import ScheduleSnapshot
from tenure.errors import ScheduleNotFound
from tenure.model.codec import encode_json
from tenure.model.schedule import Missed, Overlap
from tenure.web.access import Right
from tenure.web.api.calls import TaskCall, given
from tenure.web.api.jobs import Enqueued
from tenure.web.api.operations import operation, read_body
from tenure.web.redaction import REDACTED
from tenure.web.visit import Visit

_ONE = "/schedules/{name:path}"


class NewSchedule(TaskCall):
    cron: str | None = None
    every: float | str | None = None
    tz: str | None = None
    missed: Missed | None = None
    overlap: Overlap | None = None
    stop_after_failures: int | None = None
    on_stop: TaskCall | None = None


class ScheduleChanged(Struct):
    """Only the name, because the right to manage does not include the right to read."""

    name: str


@operation("GET", "/schedules", Right.READ)
def list_schedules(visit: Visit) -> list[ScheduleSnapshot]:
    """List schedules."""
    return visit.redact(visit.app.schedules.list())


@operation("GET", _ONE, Right.READ)
def get_schedule(visit: Visit) -> ScheduleSnapshot:
    """Get a schedule, with its next and recent runs."""
    return visit.redact(visit.app.schedules.get(visit.path["name"]))


@operation("PUT", _ONE, Right.MANAGE)
def put_schedule(visit: Visit, body: NewSchedule) -> ScheduleChanged:
    """Make or replace a schedule. An argument that is sent back as "[redacted]" keeps its value."""
    app, name = visit.app, visit.path["name"]
    if REDACTED.encode() in encode_json(body.arguments):
        stored = None
        with contextlib.suppress(ScheduleNotFound):
            stored = app.schedules.get(name)
        restored = visit.redact.restore(body.task, read_body(visit, dict[str, Any])["arguments"], stored)
        body.arguments = {key: msgspec.Raw(encode_json(value)) for key, value in restored.items()}
    options = given(body, "cron", "every", "tz", "missed", "overlap", "stop_after_failures")
    on_stop = body.on_stop.prepare(app) if body.on_stop else None
    with app.outside_transaction():
        app.schedules.put(name, body.prepare(app), on_stop=on_stop, **options)
    return ScheduleChanged(name)


@operation("DELETE", _ONE, Right.MANAGE)
def delete_schedule(visit: Visit) -> ScheduleChanged:
    """Delete a schedule. Its jobs stay."""
    if not visit.app.schedules.delete(name := visit.path["name"]):
        raise ScheduleNotFound(name)
    return ScheduleChanged(name)


@operation("POST", f"{_ONE}/pause", Right.MANAGE)
def pause_schedule(visit: Visit) -> ScheduleChanged:
    """Pause a schedule."""
    visit.app.schedules.pause(name := visit.path["name"])
    return ScheduleChanged(name)


@operation("POST", f"{_ONE}/resume", Right.MANAGE)
def resume_schedule(visit: Visit) -> ScheduleChanged:
    """Resume a schedule from now."""
    visit.app.schedules.resume(name := visit.path["name"])
    return ScheduleChanged(name)


@operation("POST", f"{_ONE}/trigger", Right.MANAGE, status=201)
def trigger_schedule(visit: Visit) -> Enqueued:
    """Start a run now."""
    job = visit.app.schedules.trigger(visit.path["name"])
    return Enqueued(job.id, job.created)


routes = [
    list_schedules,
    pause_schedule,
    resume_schedule,
    trigger_schedule,
    get_schedule,
    put_schedule,
    delete_schedule,
]
