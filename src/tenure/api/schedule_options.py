"""The options of a schedule, whether a task declares it or `app.schedules.put` makes it."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, TypedDict, get_args

from tenure.errors import ConfigurationError
from tenure.model import text
from tenure.model.calendar import read_timing
from tenure.model.schedule import Missed, Overlap, Schedule, StoredCall
from tenure.model.times import Duration

if TYPE_CHECKING:
    from tenure.api.task import Call


class ScheduleOptions(TypedDict, total=False):
    cron: str | None
    every: Duration | None
    tz: str | tzinfo | None
    missed: Missed
    overlap: Overlap
    stop_after_failures: int | None
    on_stop: Call[Any] | None


def read_schedule(call: StoredCall, options: Mapping[str, Any]) -> Schedule:
    text.refuse_unknown(options, ScheduleOptions.__optional_keys__)
    given = {name: value for name, value in options.items() if value is not None}
    if call[0].run_at is not None:
        raise ConfigurationError("A schedule sets the time of each run, so its call cannot have run_at.")
    limit = given.get("stop_after_failures")
    if limit is None and "on_stop" in given:
        raise ConfigurationError("on_stop needs stop_after_failures.")
    return Schedule(
        call,
        read_timing(given.get("cron"), given.get("every"), given.get("tz")),
        text.choice(given.get("missed", "latest"), "missed", get_args(Missed)),
        text.choice(given.get("overlap", "skip"), "overlap", get_args(Overlap)),
        None if limit is None else text.whole_number(limit, "stop_after_failures", 1),
        stored_call(given["on_stop"], "on_stop") if "on_stop" in given else None,
    )


def stored_call(call: Any, what: str) -> StoredCall:
    if not hasattr(call, "template") or not hasattr(call, "args"):
        raise ConfigurationError(
            f"{what} must be a call, made with task.prepare(...), not {text.shown(call)}."
        )
    return call.template, call.args
