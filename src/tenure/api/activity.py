"""`app.activity`: throughput, failures and waiting time."""

from __future__ import annotations

import math
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from tenure.errors import ConfigurationError
from tenure.model.times import Duration, moment, positive_seconds
from tenure.rules.activity import SCALES, TOTALS, Tally
from tenure.rules.transaction import Transaction
from tenure.threads import to_async

if TYPE_CHECKING:
    from tenure.api.app import App

_MOST_POINTS = 120
_LONGEST = 7 * 86400


class Point(Struct, frozen=True):
    """The attempts that ended in the `seconds` from `at`."""

    at: datetime
    seconds: int
    attempts: int
    succeeded: int
    failed: int
    mean_wait: float | None


class Activity:
    def __init__(self, app: App) -> None:
        self._app = app

    def timeline(self, period: Duration = "10m") -> list[Point]:
        """The last `period`, up to 7 days, in at most 120 even steps. The last step is still filling."""
        span = positive_seconds(period, "period")
        if span > _LONGEST:
            raise ConfigurationError(
                f"period={period!r} is longer than the 7 days for which activity is kept."
            )
        scale = next(scale for scale in SCALES if span <= scale.kept_for)
        # Workers publish every 2 s, so in steps of 5 s a steady load would look like a saw.
        width = 2 * math.ceil(span / scale.bucket / _MOST_POINTS / 2)
        tx = Transaction(self._app.store)
        last = int(tx.now // (scale.bucket * width))
        steps = range(last + 1 - math.ceil(span / (scale.bucket * width)), last + 1)
        keys = {scale.record(bucket) for bucket in range(steps.start * width, steps.stop * width)}
        tx.load(records=keys)
        tallies = {step: Tally() for step in steps}
        for key in keys:
            for bucket, tally in (tx.value(key, dict[int, Tally]) or {}).items():
                tallies.get(bucket // width, Tally()).add(tally)
        seconds = scale.bucket * width
        return [
            Point(moment(step * seconds), seconds, t.attempts, t.succeeded, t.failed, _mean_wait(t))
            for step, t in tallies.items()
        ]

    def totals(self) -> dict[str, Tally]:
        """For each queue, since the database was made. They never go down, as counters should not."""
        return Transaction(self._app.store).value(TOTALS, dict[str, Tally]) or {}

    atimeline = to_async(timeline)
    atotals = to_async(totals)


def _mean_wait(tally: Tally) -> float | None:
    return tally.waited / tally.attempts if tally.attempts else None
