"""When a schedule's slots are: a cron expression in a time zone, or a fixed interval."""

import math
import re
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import islice, takewhile

from msgspec import Struct

from tenure.errors import ConfigurationError
from tenure.model import text, times
from tenure.model.times import Duration

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_NAMES = (
    "sunday monday tuesday wednesday thursday friday saturday "
    "january february march april june july august september october november december"
)
_LONG_NAME = re.compile(rf"\b({_NAMES.replace(' ', '|')})\b", re.IGNORECASE)
_SOME_TIME = datetime(2024, 1, 1, tzinfo=UTC)


class Timing(Struct, frozen=True, omit_defaults=True):
    cron: str | None = None
    tz: str = "UTC"
    every: float | None = None

    def slots(self, after: float, anchor: float = 0.0) -> Iterator[float]:
        """The slots later than `after`. An interval's are whole steps from `anchor`, so they never drift."""
        if self.every is None:
            return _cron_slots(self.cron or "", zone(self.tz), after)
        every = self.every
        first = max(math.floor((after - anchor) / every), 1)
        steps = (anchor + step * every for step in range(first, 2**62))
        return (slot for slot in steps if slot > after)

    def latest(self, count: int, after: float, until: float, anchor: float) -> list[float]:
        """The last `count` slots in a span, without walking through all that came before them."""
        reach = 60.0
        while True:
            start = max(until - reach, after)
            found = deque(takewhile(lambda slot: slot <= until, self.slots(start, anchor)), maxlen=count)
            if len(found) == count or start == after:
                return list(found)
            reach *= 4

    def is_valid(self) -> bool:
        """What was stored may have been damaged since, or name a zone that this machine lacks."""
        return _words(self) is not None

    def describe(self) -> str:
        return _words(self) or "Never"


@lru_cache(maxsize=4096)
def _words(timing: Timing) -> str | None:
    from cronsim import CronSim

    try:
        if read_timing(timing.cron, timing.every, timing.cron and timing.tz) != timing:
            return None
    except ConfigurationError:
        return None
    if timing.every is not None:
        return f"Every {times.describe(timing.every)}"
    return f"{CronSim(timing.cron or '', _SOME_TIME).explain()} ({timing.tz})"


def read_timing(cron: str | None, every: Duration | None, tz: str | tzinfo | None) -> Timing:
    if (cron is None) == (every is None):
        raise ConfigurationError("A schedule needs either cron= or every=, and not both.")
    if every is None:
        return Timing(read_cron(cron), str(zone(_zone_name(tz))))
    if tz is not None:
        raise ConfigurationError("An interval is the same in every zone, so tz= goes only with cron=.")
    interval = times.seconds(every, "every")
    if interval < 0.1:
        raise ConfigurationError(f"every={text.shown(every)} must be at least 100ms.")
    return Timing(every=interval)


def _zone_name(tz: object) -> str:
    return str(tz or "UTC") if isinstance(tz, str | tzinfo | None) else text.shown(tz)


def read_cron(value: object) -> str:
    from cronsim import CronSim, CronSimError

    given = " ".join(value.split()) if isinstance(value, str) and len(value) <= 1000 else ""
    cron = _NICKNAMES.get(given.lower(), given).replace("?", "*").replace(", ", ",")
    cron = _LONG_NAME.sub(lambda match: match[0][:3], cron)
    try:
        if not cron.isascii():
            raise CronSimError("Bad character")
        next(CronSim(cron, _SOME_TIME))
    except (CronSimError, ValueError) as error:
        never = " (a day that none of its months has never comes)" if "day-of-month" in str(error) else ""
        raise ConfigurationError(
            f"cron={text.shown(value)} is not valid: {text.one_line(error).lower()}{never}. "
            "Give five fields (minute, hour, day, month, weekday), six with seconds first, "
            f"or one of {', '.join(_NICKNAMES)}."
        ) from None
    except StopIteration:
        raise ConfigurationError(f"cron={text.shown(value)} never fires.") from None
    return cron


@lru_cache(maxsize=1024)
def zone(name: str) -> tzinfo:
    import zoneinfo

    wanted = name.strip().replace(" ", "_")
    if wanted.upper() in ("UTC", "Z", "GMT"):
        return UTC
    if "/" in wanted:
        try:
            return zoneinfo.ZoneInfo(wanted)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            pass  # perhaps only its letter case is off
    known = {one.lower(): one for one in zoneinfo.available_timezones() - {"localtime"}}
    if wanted.lower() in known:
        return zoneinfo.ZoneInfo(known[wanted.lower()])
    close = [one for lower, one in known.items() if lower.endswith(f"/{wanted.lower()}")]
    hint = f"Did you mean {close[0]!r}?" if close else "Use a name such as 'Europe/Berlin' or 'UTC'."
    raise ConfigurationError(f"tz={text.shown(name)} is not a time zone. {hint}")


def _cron_slots(cron: str, tz: tzinfo, after: float) -> Iterator[float]:
    from cronsim import CronSim

    # cronsim follows crontab across a clock change only for five fields, so the seconds are added here.
    fields = cron.split()
    seconds = sorted(CronSim(cron, _SOME_TIME).seconds) if len(fields) == 6 else [0]
    for minute in CronSim(" ".join(fields[-5:]), datetime.fromtimestamp(after - 60, tz)):
        for second in seconds:
            if (slot := minute.timestamp() + second) > after:
                after = slot
                yield slot


def next_runs(
    cron: str, *, tz: str | tzinfo | None = None, after: datetime | str | None = None, count: int = 5
) -> list[datetime]:
    """The next times of a cron expression, in its zone. `after` is now by default."""
    timing = read_timing(cron, None, tz)
    start = times.timestamp(datetime.now(UTC) if after is None else after, "after")
    slots = islice(timing.slots(start), text.whole_number(count, "count", 0, 100_000))
    try:
        return [_in_zone(slot, zone(timing.tz)) for slot in slots]
    except (OverflowError, ValueError):
        raise ConfigurationError(
            "These runs fall outside the years 1 to 9999. Give a smaller count=, or another after=."
        ) from None


def _in_zone(at: float, tz: tzinfo) -> datetime:
    local = datetime.fromtimestamp(at, tz)
    # In a repeated hour Python never finds a zone's time equal to another zone's. An offset is fine.
    repeated = local.utcoffset() != local.replace(fold=1 - local.fold).utcoffset()
    return local.replace(tzinfo=timezone(local.utcoffset() or timedelta()), fold=0) if repeated else local
