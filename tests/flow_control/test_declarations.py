from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenure import App, ConfigurationError, InvalidValue
from tenure.model.keys import Holders, Line, short
from tenure.model.rates import Starts, read_rate


def declare(**options):
    def work(user: int) -> None: ...

    return App().task(**options)(work)


async def awaited(user): ...


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"concurrency_key": "{usr}"}, "Its arguments are: user"),
        ({"concurrency_key": "{}"}, "not an argument"),
        ({"concurrency_key": "{user"}, "not a format string"),
        ({"concurrency_key": "{user!z}"}, "not a format string"),
        ({"concurrency_key": "{user:99999}"}, "pads"),
        ({"concurrency_key": ""}, "format string"),
        ({"concurrency_key": lambda a, b: a}, "must name some"),
        ({"concurrency_key": awaited}, "plain `def`"),
        ({"concurrency_limit": 0}, "whole number"),
        ({"ordered": True, "concurrency_limit": 2}, "one at a time"),
        ({"unique": 1}, "format string"),
        ({"unique_until": "start"}, "needs unique"),
        ({"unique": True, "debounce": 1}, "choose one"),
        ({"debounce_max": 1}, "needs debounce"),
        ({"debounce": 2, "debounce_max": 1}, "at least"),
        ({"rate_key": "k"}, "needs a rate_limit"),
        *(({"rate_limit": rate}, "rate_limit") for rate in (100, "100", "0/s", "1.5/s", "1/0s", "1/moon")),
    ],
)
def test_a_bad_declaration_is_refused_with_its_reason(options, reason):
    with pytest.raises(ConfigurationError, match=reason):
        declare(**options)


@pytest.mark.parametrize("text", ["1000/m", " 1,000 / Min ", "1_000 per minute", "1000 a minute", "1000/60s"])
def test_a_rate_is_read_as_people_write_it(text):
    assert read_rate(text) == (1000, 60)


@pytest.mark.parametrize("rule", ["{user}", str, lambda user: user, lambda u: u, lambda user, /: user])
def test_a_key_comes_from_a_format_or_any_fitting_function(rule):
    assert declare(concurrency_key=rule).prepare(7).template.key == "7"


@pytest.mark.parametrize("rule", ["{user.name}", lambda user: 1 / 0, lambda: object(), lambda: {"a", "b"}])
def test_a_key_that_fails_or_would_differ_between_processes_is_refused(rule):
    with pytest.raises(InvalidValue, match="concurrency_key"):
        declare(concurrency_key=rule).prepare(7)


def test_a_key_function_exempts_a_call_by_returning_none():
    template = declare(concurrency_key=lambda: None, debounce="1h").prepare(7).template
    assert (template.gated, template.delay) == (False, 0)


@dataclass
class Box:
    items: set[int | str]


def test_equal_arguments_make_one_unique_key():
    @App().task(unique=True)
    def work(names: dict[int, str], size: float, box: Box, at: datetime) -> None: ...

    noon = datetime(2030, 1, 1, 12, tzinfo=UTC)
    elsewhere = noon.astimezone(timezone(timedelta(hours=2)))
    one, same, other = (
        work.prepare(*arguments).template.unique_key
        for arguments in (
            ({1: "a", 2: "b"}, 1, Box({0, 8, "x"}), noon),
            ({2: "b", 1: "a"}, 1.0, Box({"x", 8, 0}), elsewhere),
            ({1: "a", 2: "b"}, 1, Box({0, "8", "x"}), noon),
        )
    )
    assert one == same != other


@given(
    st.lists(st.text(st.characters(), max_size=5), min_size=2, max_size=2, unique=True), st.integers(0, 300)
)
def test_shortened_keys_are_storable_and_stay_apart(endings, length):
    one, other = (short("k" * length + ending) for ending in endings)
    assert one != other
    assert one.isprintable()
    assert 0 < len(one) <= 200


@given(st.lists(st.integers(0, 5)))
def test_no_holders_limit_is_ever_broken_and_no_room_is_wasted(moves):
    holders = Holders()
    for job, limit in enumerate(moves):
        if not limit:
            holders.limits = dict(list(holders.limits.items())[1:])
            continue
        fits = all(len(holders.limits) < one for one in (limit, *holders.limits.values()))
        assert bool(holders.room(limit)) == fits
        if fits:
            holders.limits[job] = limit


@given(st.integers(1, 5), st.lists(st.sampled_from([0, 0.25, 0.5, 3, 40, 100]), max_size=60))
def test_no_stretch_of_one_period_holds_too_many_starts_and_waiters_wake_in_time(count, gaps):
    starts, now, times = Starts(lines=[Line("q", "t", count, 100)]), 0, []
    for gap in gaps:
        now += gap
        if starts.room((count, 100), now):
            starts.add((count, 100), now)
            times.append(now)
        else:
            assert now < starts.next_change(now) <= times[-count] + 101
    assert all(late - early >= 100 for early, late in zip(times, times[count:], strict=False))
