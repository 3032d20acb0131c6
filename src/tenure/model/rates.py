"""Rate limits: never more than so many starts in any stretch of one period."""

import re

from msgspec import Struct

from tenure.errors import ConfigurationError
from tenure.model.keys import Line
from tenure.model.text import shown
from tenure.model.times import positive_seconds

Rate = tuple[int, float]
"""A number of starts, and the period in seconds."""

_GROUPS = 100
"""Starts within a hundredth of a period are counted together, as late as the last of them."""


def read_rate(value: object, what: str = "rate_limit") -> Rate:
    text = value.strip().lower() if isinstance(value, str) and len(value) <= 100 else ""
    match = re.fullmatch(r"([0-9]+|[0-9]{1,3}(?:[,_][0-9]{3})+) *(?:/|per\b|an?\b|every\b) *(.+)", text)
    count = int(re.sub("[,_]", "", match[1])) if match else 0
    if not match or not 1 <= count <= 1_000_000_000:
        raise ConfigurationError(
            f"{what}={shown(value)} is not a rate. Give a whole number of starts and a period, "
            "as in '100/m', '5/10s' or '1000 per hour'."
        )
    period = match[2] if match[2][0] in "0123456789." else f"1{match[2]}"
    return count, positive_seconds(period, f"The period of {what}")


class Starts(Struct, omit_defaults=True):
    """The record of a rate key."""

    groups: list[tuple[float, float, int]] = []
    """Oldest first: the times of the first and last start, and their number."""
    memory: float = 0.0
    """The longest period that any job has asked for."""
    lines: list[Line] = []

    def room(self, rate: Rate, now: float) -> int:
        count, period = rate
        return max(count - sum(starts for _, last, starts in self.groups if last + period > now), 0)

    def add(self, rate: Rate, now: float) -> None:
        self.memory = max(self.memory, rate[1])
        self.groups = [group for group in self.groups if group[1] + self.memory > now]
        if self.groups and now - self.groups[-1][0] < self.memory / _GROUPS:
            first, last, starts = self.groups.pop()
            self.groups.append((first, max(last, now), starts + 1))
        else:
            self.groups.append((now, now, 1))

    def next_change(self, now: float) -> float | None:
        """When a line next gains room or, if nothing waits, when the record can go. None if it can now."""
        ends = [last + line.period for line in self.lines for _, last, _ in self.groups]
        if soon := [end for end in ends if end > now]:
            return min(soon)
        if self.lines:
            return now + min(line.period for line in self.lines)
        forgotten = max((last + self.memory for _, last, _ in self.groups), default=now)
        return forgotten if forgotten > now else None
