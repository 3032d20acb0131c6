"""Schedules. A name may hold any character, so it travels in the query or the form and not in the path."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec
from starlette.responses import Response

from tenure.api.schedules import ScheduleSnapshot
from tenure.api.task import Call
from tenure.errors import ConfigurationError, InvalidValue, RunInProgress, ScheduleNotFound
from tenure.model import times
from tenure.model.calendar import next_runs, read_timing
from tenure.web.access import Right
from tenure.web.filters import read_flag, read_number
from tenure.web.pages.fields import TaskChoice, find_task, read_json, read_whole, task_choices
from tenure.web.pages.rendering import done, page
from tenure.web.routing import route
from tenure.web.visit import Visit

_PER_PAGE = 100
_UPCOMING = 5
_POLICIES = {
    "missed": {"latest": "Run the latest", "all": "Run them all", "skip": "Skip them"},
    "overlap": {"skip": "Skip the slot", "allow": "Run anyway"},
}


@route("GET", "/schedules", Right.READ)
def schedules(visit: Visit) -> Response:
    search = visit.query.get("search", "").strip()
    start = read_number(visit.query.get("start") or "0", "start", 0, 10**9)
    found = [one for one in visit.app.schedules.list() if search.lower() in f"{one.name} {one.task}".lower()]
    stopped = "true" if read_flag(visit.query.get("stopped") or "false", "stopped") else None
    found = [one for one in found if one.stopped or not stopped]
    end = start + _PER_PAGE
    values = {"search": search, "stopped": stopped, "start": start, "later": end < len(found) and end}
    return page(visit, "schedules.html", "schedules", schedules=visit.redact(found[start:end]), **values)


@route("GET", "/schedule", Right.READ)
def schedule(visit: Visit) -> Response:
    one = visit.redact(visit.app.schedules.get(visit.query.get("name", "")))
    upcoming = []
    if one.next_run:
        after = one.next_run - timedelta(seconds=one.every or 0.5)
        upcoming = _upcoming(one.cron, one.every, one.tz, after)
    return page(visit, "schedule.html", "schedules", schedule=one, upcoming=upcoming, **_POLICIES)


@route("GET", "/schedule/edit", Right.READ)
def edit_form(visit: Visit) -> Response:
    if "name" not in visit.query:
        return _form(visit, {})
    one = visit.redact(visit.app.schedules.get(visit.query["name"]))
    arguments = json.dumps(one.arguments, indent=2, ensure_ascii=False)
    when = one.cron or (one.every and _exactly(one.every))
    return _form(visit, msgspec.structs.asdict(one) | {"editing": True, "when": when, "arguments": arguments})


@route("POST", "/schedule/edit", Right.MANAGE)
def save(visit: Visit) -> Response:
    app, form = visit.app, visit.form
    name = form.get("name", "").strip()
    try:
        options = _options(form)
        if "preview" in form:
            timing = read_timing(options.get("cron"), options.get("every"), options.get("tz"))
            upcoming = _upcoming(timing.cron, timing.every, timing.tz, times.moment(app.store.now()))
            return _form(visit, form, upcoming=upcoming, description=timing.describe())
        if "editing" in form:
            app.schedules.edit(name, _changed_call(visit, app.schedules.get(name)), **options)
        else:
            _refuse_taken(visit, name)
            task = find_task(app, form.get("task", ""))
            call = task.prepare_json(form.get("arguments", "").strip() or "{}")
            with app.outside_transaction():
                app.schedules.put(name, call, **options)
    except (ConfigurationError, InvalidValue) as error:
        return _form(visit, form, problem=str(error))
    return done(visit, "Saved the schedule.", visit.url("/schedule", name=name))


@route("POST", "/schedule/pause", Right.MANAGE)
def pause(visit: Visit) -> Response:
    visit.app.schedules.pause(name := visit.form.get("name", ""))
    return done(visit, f"Paused {name}.")


@route("POST", "/schedule/resume", Right.MANAGE)
def resume(visit: Visit) -> Response:
    visit.app.schedules.resume(name := visit.form.get("name", ""))
    return done(visit, f"Resumed {name}.")


@route("POST", "/schedule/trigger", Right.MANAGE)
def trigger(visit: Visit) -> Response:
    try:
        job = visit.app.schedules.trigger(name := visit.form.get("name", ""))
    except RunInProgress as error:
        return done(visit, str(error), changed=False)
    message = f"Triggered {name}, as job {job.id}." if job.created else f"Job {job.id} has its unique key."
    return done(visit, message, changed=job.created)


@route("POST", "/schedule/delete", Right.MANAGE)
def delete(visit: Visit) -> Response:
    deleted = visit.app.schedules.delete(name := visit.form.get("name", ""))
    message = f"Deleted {name}." if deleted else "That schedule was already gone."
    return done(visit, message, visit.url("/schedules"), changed=deleted)


def _form(visit: Visit, form: Mapping[str, Any], **values: Any) -> Response:
    tasks, editing = task_choices(visit.app), "editing" in form
    if editing and form.get("task") not in visit.app.tasks:  # its times can be changed without its code
        tasks.append(TaskChoice(form.get("task") or ""))
    values |= _POLICIES
    return page(visit, "schedule_form.html", "schedules", form=form, tasks=tasks, editing=editing, **values)


def _options(form: Mapping[str, str]) -> dict[str, Any]:
    typed = {name: value.strip() for name, value in form.items() if value.strip()}
    options: dict[str, Any] = {name: typed[name] for name in ("tz", *_POLICIES) if name in typed}
    if "stop_after_failures" in typed:
        options["stop_after_failures"] = read_whole(typed["stop_after_failures"], "stop_after_failures")
    when = typed.get("when", "")
    if when.startswith("@") or "*" in when or len(when.split()) >= 5:
        return options | {"cron": when}
    if options.get("tz") == "UTC":  # left over from the cron expression that the interval replaces
        del options["tz"]
    return options | {"every": when.lower().removeprefix("every ")}


def _changed_call(visit: Visit, stored: ScheduleSnapshot) -> Call[Any] | None:
    """None if the task and its arguments are as they were, so that the call keeps its other options."""
    name = visit.form.get("task", "")
    typed = read_json(visit.form.get("arguments", "").strip() or "{}", "The arguments")
    arguments = msgspec.json.encode(visit.redact.restore(name, typed, stored))
    if name != stored.task:
        return find_task(visit.app, name).prepare_json(arguments)
    if arguments == msgspec.json.encode(stored.arguments):
        return None
    return find_task(visit.app, name).using(queue=stored.queue or "").prepare_json(arguments)


def _refuse_taken(visit: Visit, name: str) -> None:
    try:
        visit.app.schedules.get(name)
    except ScheduleNotFound:
        return
    raise ConfigurationError(f"There is already a schedule {name!r}. Edit that one, or choose another name.")


def _upcoming(cron: str | None, every: float | None, tz: str | None, after: datetime) -> list[datetime]:
    if cron:
        return next_runs(cron, tz=tz, after=after, count=_UPCOMING)
    return [after + timedelta(seconds=(every or 0) * (step + 1)) for step in range(_UPCOMING)]


def _exactly(seconds: float) -> str:
    rounded = times.describe(seconds)
    return rounded if times.seconds(rounded) == seconds else f"{seconds}s"


routes = [schedules, schedule, edit_form, save, pause, resume, trigger, delete]
