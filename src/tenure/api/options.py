"""The options of a task and of one call, checked where they are given."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from msgspec import Struct, structs

from tenure.api.schedule_options import ScheduleOptions
from tenure.errors import ConfigurationError
from tenure.model import backoff, text, times
from tenure.model.backoff import Backoff, Curve
from tenure.model.codec import Codec
from tenure.model.keys import KeyRule
from tenure.model.rates import Rate, read_rate
from tenure.model.times import Duration

if TYPE_CHECKING:
    from tenure.api.task import Task

MOST_TAGS = 32
MOST_HOLDERS = 100_000


class SharedOptions(TypedDict, total=False):
    queue: str
    priority: int
    retries: int
    backoff: Backoff
    timeout: Duration | None
    deadline: Duration | None
    start_within: Duration | None
    keep: bool
    on_success: Task[..., Any] | None
    on_failure: Task[..., Any] | None
    on_cancel: Task[..., Any] | None
    concurrency_key: KeyRule | None
    concurrency_limit: int | None
    ordered: bool
    unique: bool | KeyRule
    unique_until: Literal["finish", "start"]
    supersede: bool
    debounce: Duration | None
    debounce_max: Duration | None
    rate_limit: str | None
    rate_key: KeyRule | None


class TaskOptions(SharedOptions, ScheduleOptions, total=False):
    name: str


class CallOptions(SharedOptions, total=False):
    delay: Duration | None
    run_at: datetime | str | None
    tags: Iterable[str]
    meta: Mapping[str, Any]
    connection: object


class Options(Struct, frozen=True):
    name: str = ""
    queue: str = "default"
    priority: int = 0
    retries: int = 3
    backoff: Curve | Callable[[int, BaseException], Duration] = backoff.DEFAULT
    timeout: float | None = None
    deadline: float | None = None
    start_within: float | None = None
    keep: bool = True
    on_success: Task[..., Any] | None = None
    on_failure: Task[..., Any] | None = None
    on_cancel: Task[..., Any] | None = None
    concurrency_key: KeyRule | None = None
    concurrency_limit: int | None = None
    ordered: bool = False
    unique: bool | KeyRule = False
    unique_until: str = "finish"
    supersede: bool = False
    debounce: float | None = None
    debounce_max: float | None = None
    rate_limit: Rate | None = None
    rate_key: KeyRule | None = None
    delay: float | None = None
    run_at: float | None = None
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] = {}
    connection: object = None


META = Codec(dict[str, Any], "meta")


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise ConfigurationError(f"{what}={text.shown(value)} must be True or False.")
    return value


def _hook(value: object, what: str) -> object:
    if not hasattr(value, "as_hook"):
        raise ConfigurationError(f"{what} must be a task, declared with @app.task, not {text.shown(value)}.")
    return value


def _backoff(value: Any, what: str) -> object:
    if not callable(value):
        return backoff.curve(value)
    try:
        inspect.signature(value).bind(1, Exception())
        fits = not isinstance(value, type) and not inspect.iscoroutinefunction(value)
    except (TypeError, ValueError):
        fits = False
    if not fits:
        raise ConfigurationError(
            f"{what}={text.shown(value)} must be a duration, an Exponential(...), "
            "or a plain function of two arguments, the attempt and the error."
        )
    return value


def _key_rule(value: object, what: str) -> object:
    if not callable(value) and not (isinstance(value, str) and value):
        raise ConfigurationError(
            f"{what}={text.shown(value)} must be a format string over the arguments, "
            "such as 'user:{user_id}', or a function of them."
        )
    return value


def _tags(value: Any, what: str) -> tuple[str, ...]:
    tags = tuple(dict.fromkeys(text.name(tag, "tag") for tag in text.each(value)))
    if len(tags) > MOST_TAGS:
        raise ConfigurationError(f"{what} has {len(tags)} tags, and the limit is {MOST_TAGS}.")
    return tags


_CHECKS: dict[str, Callable[[Any, str], object]] = {
    "name": text.name,
    "queue": lambda value, _: text.queue_name(value),
    "priority": lambda value, what: text.whole_number(value, what, -1_000_000_000),
    "retries": lambda value, what: text.whole_number(value, what, 0),
    "backoff": _backoff,
    "timeout": times.positive_seconds,
    "deadline": times.positive_seconds,
    "start_within": times.positive_seconds,
    "keep": flag,
    "on_success": _hook,
    "on_failure": _hook,
    "on_cancel": _hook,
    "concurrency_key": _key_rule,
    "concurrency_limit": lambda value, what: text.whole_number(value, what, 1, MOST_HOLDERS),
    "ordered": flag,
    "unique": lambda value, what: value if isinstance(value, bool) else _key_rule(value, what),
    "unique_until": lambda value, what: text.choice(value, what, ["finish", "start"]),
    "supersede": flag,
    "debounce": times.positive_seconds,
    "debounce_max": times.positive_seconds,
    "rate_limit": read_rate,
    "rate_key": _key_rule,
    "delay": times.seconds,
    "run_at": times.timestamp,
    "tags": _tags,
    "meta": lambda value, _: META.decode(META.encode(value)),
    "connection": lambda value, _: value,
}
_DEFAULTS = Options()
_FROM_CELERY = {
    "countdown": "delay",
    "eta": "run_at",
    "expires": "start_within",
    "headers": "meta",
    "soft_time_limit": "timeout",
    "time_limit": "timeout",
}
"""The nearest spelling would mislead: that of time_limit is rate_limit."""


def updated(options: Options, given: Mapping[str, Any], allowed: Collection[str]) -> Options:
    text.refuse_unknown(given, allowed, synonyms=_FROM_CELERY)
    checked = {
        name: None if value is None and getattr(_DEFAULTS, name) is None else _CHECKS[name](value, name)
        for name, value in given.items()
    }
    if checked.get("delay") is not None and checked.get("run_at") is not None:
        raise ConfigurationError("Give delay or run_at, not both.")
    if "delay" in checked or "run_at" in checked:
        checked = {"delay": None, "run_at": None} | checked
    return structs.replace(options, **checked)
