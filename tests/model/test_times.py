import contextlib
from datetime import UTC, date, datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenure import ConfigurationError, Exponential
from tenure.model import backoff, times


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (90, 90), (0.5, 0.5), (timedelta(hours=1), 3600), ("90", 90), ("90s", 90), ("1h30m", 5400),
        ("7 days", 604800), (" 1 Hour, 30 MINS ", 5400), ("1 hour and 5 seconds", 3605), ("250ms", 0.25),
        ("1.5h", 5400), ("PT1H30M", 5400), ("P1DT1S", 86401), ("01:30:00", 5400),
    ],
)  # fmt: skip
def test_durations_are_read_as_people_write_them(written, expected):
    assert times.seconds(written) == expected


@pytest.mark.parametrize(
    "written",
    ["", "soon", "1h30", "1,5h", "-5s", "1 month", "P1M", "1:30", -1, True, None, float("nan"), 1e12, b"5"],
)
def test_an_unclear_duration_is_refused_by_name(written):
    with pytest.raises(ConfigurationError, match=r"^timeout="):
        times.seconds(written, "timeout")


@given(st.tuples(*[st.integers(0, 999)] * 4), st.sampled_from(["", " ", ", "]))
def test_the_parts_of_a_duration_add_up(parts, gap):
    days, hours, minutes, seconds = parts
    text = gap.join([f"{days}d", f"{hours}H", f"{minutes} min", f"{seconds}s"])
    assert times.seconds(text) == timedelta(days, seconds, minutes=minutes, hours=hours).total_seconds()


@given(st.text("0123456789.,:- smhdwPT") | st.text() | st.floats())
def test_any_input_is_a_sane_duration_or_a_clear_error(written):
    with contextlib.suppress(ConfigurationError):
        assert 0 <= times.seconds(written) <= times.LONGEST


@given(st.floats(0.1, times.LONGEST))
def test_a_described_duration_reads_back_close(amount):
    assert times.seconds(times.describe(amount)) == pytest.approx(amount, rel=0.05)


@pytest.mark.parametrize("written", ["2030-01-31T09:00Z", " 2030-01-31 10:00+01:00", "2030-01-31t09:00:00z"])
def test_times_are_read_in_any_zone(written):
    assert times.moment(times.timestamp(written)) == datetime(2030, 1, 31, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    [datetime.fromisoformat("2030-01-01"), "2030-01-01", "noon", date(2030, 1, 1), time(9, tzinfo=UTC), 1e9],
)
def test_what_is_not_one_moment_is_refused(written):
    with pytest.raises(ConfigurationError, match=r"^run_at="):
        times.timestamp(written, "run_at")


@given(
    st.builds(Exponential, st.floats(0, 1e4), st.floats(1, 1000), st.floats(0, 1e6), st.floats(0, 1)),
    st.integers(1, 10**9),
    st.floats(0, 1),
)
def test_backoff_never_shrinks_and_stays_within_its_cap_and_jitter(policy, failure, chance):
    curve = backoff.curve(policy)
    full = backoff.delay(curve, failure, 0)
    assert full * (1 - policy.jitter) <= backoff.delay(curve, failure, chance) <= full
    assert full <= backoff.delay(curve, failure + 1, 0) <= policy.cap


@given(st.floats(0, 1e6), st.integers(1, 10**9), st.floats(0, 1))
def test_a_fixed_backoff_is_always_the_same(wait, failure, chance):
    assert backoff.delay(backoff.curve(wait), failure, chance) == wait


def test_the_default_backoff_doubles_from_ten_seconds_to_an_hour():
    waits = [backoff.delay(backoff.DEFAULT, failure, 0) for failure in (1, 2, 3, 50)]
    assert waits == pytest.approx([10, 20, 40, 3600])


@pytest.mark.parametrize("bad", [{"base": "x"}, {"cap": -1}, {"factor": 0.5}, {"factor": "2"}, {"jitter": 2}])
def test_a_bad_curve_is_refused_when_it_is_made(bad):
    with pytest.raises(ConfigurationError, match=f"^{next(iter(bad))}="):
        Exponential(**bad)
