"""How numbers, times and values are written on a page."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from tenure.model.text import storable
from tenure.model.times import describe


def words(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def number(amount: float, capped: bool = False) -> str:
    return f"{amount:,}{'+' * capped}"


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def span(length: timedelta | float) -> str:
    return describe(length.total_seconds() if isinstance(length, timedelta) else length)


def relative(offset: timedelta) -> str:
    seconds = int(offset.total_seconds())
    if not seconds:
        return "just now"
    return f"in {describe(seconds)}" if seconds > 0 else f"{describe(-seconds)} ago"


def utc(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def as_json(value: Any, limit: int = 200_000) -> str:
    """Written here and never parsed in the browser, whose numbers would lose digits."""
    return storable(json.dumps(value, indent=2, ensure_ascii=False), limit)


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_short(one)}" for name, one in list(value.items())[:12])
    return _short(value)


def _short(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 100 else f"{text[:100]}…"


FILTERS = {one.__name__: one for one in (words, number, counted, span, relative, utc, inline)} | {
    "json": as_json
}
