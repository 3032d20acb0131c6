"""How long a failed job waits before its next attempt."""

import math
from collections.abc import Callable

from msgspec import Struct

from tenure.errors import ConfigurationError
from tenure.model.text import shown
from tenure.model.times import Duration, seconds


class Exponential(Struct, frozen=True):
    """Wait `base`, then `factor` times as long after each failure, and never longer than `cap`.

    `jitter` is the share of each wait that may be taken off at random, so that jobs which
    failed together do not all come back together.
    """

    base: Duration = 10.0
    factor: float = 2.0
    cap: Duration = 3600.0
    jitter: float = 0.2

    def __post_init__(self) -> None:
        seconds(self.base, "base")
        seconds(self.cap, "cap")
        if not (isinstance(self.factor, int | float) and 1 <= self.factor <= 1000):
            raise ConfigurationError(f"factor={shown(self.factor)} must be a number from 1 to 1,000.")
        if not (isinstance(self.jitter, int | float) and 0 <= self.jitter <= 1):
            raise ConfigurationError(f"jitter={shown(self.jitter)} must be a number from 0 to 1.")


Backoff = Duration | Exponential | Callable[[int, BaseException], Duration]

Curve = tuple[float, float, float, float]
"""A backoff that is not a function, as it is stored: base, factor, cap and jitter."""


def curve(backoff: Duration | Exponential) -> Curve:
    if isinstance(backoff, Exponential):
        return seconds(backoff.base), backoff.factor, seconds(backoff.cap), float(backoff.jitter)
    fixed = seconds(backoff, "backoff")
    return fixed, 1.0, fixed, 0.0


def delay(backoff: Curve, failure: int, chance: float) -> float:
    """The wait after failure number `failure`, counted from 1. `chance` is a random 0 to 1."""
    base, factor, cap, jitter = backoff
    # The exponent is bounded so that failure 100,000 gives the cap and not an overflow.
    grown = base * math.exp(min((failure - 1) * math.log(factor), 100))
    return min(grown, cap) * (1 - jitter * chance)


DEFAULT = curve(Exponential())
