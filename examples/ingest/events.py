"""From a row of text to an event, and from many rows to a schema."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, time
from enum import StrEnum

from dateutil import parser

from ingest.sheets import Row

Schema = dict[str, str]
"""Each column's type: "date", "number" or "text"."""

_NUMBER = re.compile(r"[-+(]?[$€£]? ?\d[\d.,' ]*([eE][-+]?\d+)?[$€£%]?\)?")
_BLANK = {"", "-", "n/a", "#n/a", "nan", "null"}
# What a date leaves out is filled in from a default, so two that differ show whether it is complete.
_DEFAULTS = datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03")


class Dates(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class Event:
    title: str
    starts: str
    place: str
    details: Row
    """The other columns, as they were written."""

    @property
    def identity(self) -> str:
        return json.dumps(
            [self.title.casefold(), self.starts, self.details.get("time", ""), self.place.casefold()]
        )


def event(row: Row, dates: str | None) -> Event:
    """Raises `ValueError`."""
    details = dict(row)
    title, date, place = details.pop("title"), details.pop("date"), details.pop("place", "")
    if not title or not date:
        raise ValueError(
            f"{', '.join(filter(None, row.values()))!r:.80} has no {'date' if title else 'title'}"
        )
    return Event(title, _moment(date, dates), place, details)


def _moment(text: str, dates: str | None) -> str:
    if re.match(r"\d{4}", text):  # after a year comes the month, everywhere
        dates = Dates.MONTH_FIRST
    orders = [dates == Dates.DAY_FIRST] if dates else [True, False]
    try:
        readings = [
            {parser.parse(text, default=default, dayfirst=order) for default in _DEFAULTS} for order in orders
        ]
    except (ValueError, OverflowError):
        readings = [set()]
    if len(readings[0]) != 1:
        raise ValueError(f"{text!r:.80} is not a whole date. Write it like 2027-03-14")
    if readings[0] != readings[-1]:
        raise ValueError(f"{text!r} can be read two ways. Say which, with --dates day-first or month-first")
    (moment,) = readings[0]
    if moment.utcoffset() and not re.search(r"\dT\d", text):  # 10:00-12:00 would pass for a time zone
        raise ValueError(f"{text!r} has two times. Keep only the start, as in 2027-03-14 19:30")
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ", "minutes")


def detect(rows: Collection[Row], previous: Schema) -> Schema:
    """A column that happens to be empty keeps the type that it had."""
    schema = {}
    for column in next(iter(rows), previous):
        values = [row[column] for row in rows if row[column].casefold() not in _BLANK]
        if column in ("title", "date", "place"):
            schema[column] = "date" if column == "date" else "text"
        elif values:
            schema[column] = "number" if all(map(_NUMBER.fullmatch, values)) else "text"
        else:
            schema[column] = previous.get(column, "text")
    return schema


def drift(old: Schema, new: Schema) -> list[str]:
    return [
        *(f"{column!r} is gone" for column in old if column not in new),
        *(f"{column!r} is new" for column in new if column not in old),
        *(f"{c!r} was {old[c]} and is now {new[c]}" for c in new if old.get(c, new[c]) != new[c]),
    ]
