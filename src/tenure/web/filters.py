"""The shared job filter, as a query string or a form has it."""

from typing import Any

import msgspec
from starlette.datastructures import ImmutableMultiDict

from tenure.errors import ConfigurationError
from tenure.model import text
from tenure.model.text import shown
from tenure.web.redaction import Redactor

Fields = ImmutableMultiDict[str, str]

MOST_PER_PAGE = 200

FILTERS = {
    "state": "In any of these states, such as failed,cancelled.",
    "queue": "On any of these queues.",
    "task": "Of this task, by its whole name. Repeat it for several.",
    "tag": "With this tag. Repeat it to require several.",
    "arg": "With this argument, as name=value. The value is JSON, or else text. It may be repeated.",
    "search": "With this text in the arguments.",
    "reason": "Ended for this reason, such as dead_letter.",
    "waiting_for": "Workflows that wait for this signal.",
    "parent": "Children of this job.",
    "past_due": "If true, jobs that have been due for over five minutes.",
    "older_than": "Enqueued longer ago than this, such as 7d.",
    "newer_than": "Enqueued within this long.",
}


def read_filter(fields: Fields, redact: Redactor) -> dict[str, Any]:
    """Keywords for `app.jobs`. Blank fields, which forms send, and other names are passed over."""
    chosen: dict[str, Any] = {}
    for name in FILTERS:
        values = [value.strip() for value in fields.getlist(name) if value.strip()]
        if not values:
            continue
        if name in ("state", "queue"):
            chosen[name] = [word for value in values for word in value.strip(", ").split(",")]
        elif name in ("task", "tag"):
            chosen[name] = values
        elif name == "arg":
            chosen["arguments"] = dict(map(_argument, values))
        elif name != "past_due":
            chosen[name] = values[-1]
        elif read_flag(values[-1], name):
            chosen[name] = True
    if "search" in chosen or "arguments" in chosen:
        chosen["redact"] = redact
    return chosen


def read_flag(value: str, what: str) -> bool:
    words = ("true", "1", "yes", "on", "false", "0", "no", "off")
    return text.choice(value, what, words) in words[:4]


def read_number(value: str, what: str, least: int, most: int) -> int:
    digits = value.strip()
    return text.whole_number(
        int(digits) if digits.isdecimal() and len(digits) < 20 else value, what, least, most
    )


def _argument(given: str) -> tuple[str, Any]:
    name, equals, value = given.partition("=")
    if not equals:
        raise ConfigurationError(f"arg={shown(given)} must be a name and a value, as in user_id=42.")
    try:
        return name.strip(), msgspec.json.decode(value)
    except (ValueError, RecursionError):
        return name.strip(), value.strip()
