"""What the fuzz tests share: awkward inputs, and the rule that every reader must follow.

For a long campaign, set TENURE_FUZZ_EXAMPLES=20000. That draws new inputs each time.
"""

import functools
import os
import time
import tracemalloc
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from tenure import TenureError

LONG = int(os.environ.get("TENURE_FUZZ_EXAMPLES", "0"))
MOST_SECONDS = 10
"""Of this thread's own processor time. It tells a runaway from a slow machine, and measures nothing finer."""
MOST_BYTES = 100_000_000
REFUSED = object()


def fuzz(test):
    fuzzing = settings(
        max_examples=LONG or 100,
        derandomize=not LONG,
        phases=[Phase.explicit, Phase.generate],  # an input is short enough to read as it is
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    return pytest.mark.timeout(0)(fuzzing(test)) if LONG else fuzzing(test)


def read(reader, /, *args, **kwargs):
    """The reader's value, or REFUSED if it raised a TenureError that is short and can be printed."""
    began = time.thread_time()
    tracemalloc.start()
    try:
        return reader(*args, **kwargs)
    except TenureError as error:
        message = str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < MOST_BYTES
        assert time.thread_time() - began < MOST_SECONDS
    assert 10 < len(message) < 1500
    assert message.isprintable(), ascii(message)
    return REFUSED


def made_of(words, most=8):
    """Text that is nearly right gets further into a parser than noise does."""
    pieces = st.sampled_from([*words, *words, " ", "\n", "\0", "\ud800", "٣", "²", "İ", "9" * 30, "9" * 5000])
    return st.lists(pieces, max_size=most).map("".join)


def nested(depth, wrap=lambda inner: [inner]):
    return functools.reduce(lambda inner, _: wrap(inner), range(depth), 0)


def circular():
    value = []
    value.append(value)
    return value


# By name, because Hypothesis could not print some of them.
EXTREMES = {
    "long number": lambda: 10**5000,
    "long negative number": lambda: -(10**5000),
    "beyond a float": lambda: 10**400,
    "beyond 64 bits": lambda: 2**63,
    "long text": lambda: "x" * 2_000_000,
    "long space": lambda: " " * 100_000,
    "deep": lambda: nested(5000),
    "circular": circular,
    "long list": lambda: ["x"] * 20_000,
    "exponent": lambda: Decimal("1e999999999"),
    "longest time": lambda: timedelta.max,
    "object": object,
    "class": lambda: dict,
}
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.binary(max_size=4)
)
ANYTHING = (
    SCALARS
    | st.lists(SCALARS, max_size=3)
    | st.dictionaries(st.text(max_size=3) | st.integers(), SCALARS, max_size=2)
    | st.timedeltas()
    | st.datetimes(timezones=st.none() | st.timezones())
)
