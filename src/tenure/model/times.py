"""Durations and moments as people write them. Inside Tenure both are seconds, as floats."""

import re
from datetime import UTC, datetime, timedelta

from tenure.errors import ConfigurationError
from tenure.model.text import shown

Duration = float | timedelta | str

LONGEST = 100 * 365.25 * 86400

_SPELLINGS = {
    0.001: "ms msec msecs millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    604800: "w wk wks week weeks",
}
_UNITS = {name: size for size, names in _SPELLINGS.items() for name in names.split()}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)(?:[\s,]+and\b|,)?\s*")
_ISO = re.compile(rf"p((?:{_NUMBER}[wd])*)(?:t((?:{_NUMBER}[hms])+))?")
_CLOCK = re.compile(r"([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")


def seconds(value: Duration, what: str = "duration") -> float:
    """Read a number of seconds, a `timedelta`, or text such as "90s", "1h30m" or "7 days"."""
    if isinstance(value, timedelta):
        amount = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        amount = value
    elif isinstance(value, str) and len(value) <= 100:
        amount = _parse(value, what)
    else:
        raise _unreadable(value, what)
    if not 0 <= amount <= LONGEST:
        raise ConfigurationError(f"{what}={shown(value)} must be between zero and 100 years.")
    return float(amount)


def positive_seconds(value: Duration, what: str) -> float:
    amount = seconds(value, what)
    if amount < 0.001:
        raise ConfigurationError(f"{what}={shown(value)} must be at least a millisecond.")
    return amount


def _parse(value: str, what: str) -> float:
    text = " ".join(value.lower().split())
    if re.fullmatch(f"-?{_NUMBER}", text):
        return float(text)
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
    if iso := _ISO.fullmatch(text):
        text = iso[1] + (iso[2] or "")
    parts = _PART.findall(text)
    if any(unit in {"mo", "month", "months", "y", "yr", "year", "years"} for _, unit in parts):
        raise ConfigurationError(f"{what}={value!r} is ambiguous: months and years vary. Use days.")
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise _unreadable(value, what)
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def _unreadable(value: object, what: str) -> ConfigurationError:
    return ConfigurationError(
        f"{what}={shown(value)} is not a duration. Give seconds, a timedelta, "
        "or text such as '90s', '1h30m' or '7 days'."
    )


def timestamp(value: datetime | str, what: str = "time") -> float:
    """Read a `datetime` or ISO 8601 text. It must say which zone it is in."""
    try:
        read = datetime.fromisoformat(value.strip().upper()) if isinstance(value, str) else value
        offset = datetime.utcoffset(read)
    except (ValueError, TypeError):
        raise ConfigurationError(
            f"{what}={shown(value)} is not a time. Give a datetime, or text such as '2030-01-31T09:00Z'."
        ) from None
    if offset is None:
        raise ConfigurationError(
            f"{what}={shown(str(value))} is naive: it has no time zone, so it could mean several moments. "
            "Add one, as in datetime.now(UTC) or '2030-01-31T09:00+01:00'."
        )
    if not 1970 <= read.year < 9999:
        raise ConfigurationError(f"{what}={shown(str(value))} must be between the years 1970 and 9998.")
    return read.timestamp()


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def optional_moment(at: float | None) -> datetime | None:
    return None if at is None else moment(at)


def describe(amount: float) -> str:
    """A duration for people, in its two largest units: "1h 30m"."""
    if amount < 0.9995:
        return f"{max(amount, 0) * 1000:.0f}ms"
    if amount < 59.5:
        return f"{round(amount, 1):g}s"
    minutes, secs = divmod(round(amount), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (secs, "s")]
    first = next(index for index, (count, _) in enumerate(parts) if count)
    return " ".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count)
