"""When slots are, and which of them make jobs. No database."""

from datetime import UTC, datetime
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure import App, ConfigurationError, next_runs
from tenure.model.calendar import Timing, read_timing
from tenure.model.job import Template
from tenure.model.schedule import HISTORY, LATE, Cursor, Schedule, due_runs

CALL = Template("default", "task"), "{}"


def at(text):
    return datetime.fromisoformat(f"2026-{text}Z")


@pytest.mark.parametrize(
    ("cron", "tz", "after", "expected"),
    [
        ("30 * * * *", "Europe/Helsinki", "10-25T00:00", ["10-25T00:30", "10-25T01:30", "10-25T02:30"]),
        ("30 1 * * *", "America/New_York", "11-01T00:00", ["11-01T05:30", "11-02T06:30"]),
        ("0 30 1 * * *", "America/New_York", "11-01T00:00", ["11-01T05:30", "11-02T06:30"]),
        ("30 1 * * *", "America/New_York", "11-01T06:10", ["11-02T06:30"]),
        ("30 2 * * *", "America/New_York", "03-08T00:00", ["03-08T07:00", "03-09T06:30"]),
        *((f"0 0 * * {day}", None, "01-01T12:00", ["01-04T00:00"]) for day in (0, 7, "sun", "SUN", "Sunday")),
        ("0 0 13 * 5", None, "01-01T12:00", ["01-02T00:00", "01-09T00:00", "01-13T00:00"]),
        (" @Daily ", "europe/berlin", "01-01T12:00", ["01-01T23:00"]),
        ("0  9 ? *\tmon, tue", ZoneInfo("Asia/Tokyo"), "01-01T12:00", ["01-05T00:00", "01-06T00:00"]),
        ("*/20 * * * * *", UTC, "01-01T12:00", ["01-01T12:00:20", "01-01T12:00:40"]),
    ],
)
def test_cron_means_what_it_does_in_a_crontab(cron, tz, after, expected):
    assert next_runs(cron, tz=tz, after=at(after), count=len(expected)) == [*map(at, expected)]


def test_leap_day_is_accepted():
    assert next_runs("0 0 29 2 *", after=at("01-01T00:00"), count=1) == [datetime(2028, 2, 29, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"cron": "0 0 30 2 *"}, "never comes"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "*/0 * * * *"}, "bad minute"),
        *(({"cron": cron}, "five fields") for cron in ("", "* * *", "@reboot", "٥ * * * *", 5)),
        ({"cron": "@daily", "tz": "Berlin"}, "Europe/Berlin"),
        ({"cron": "@daily", "tz": "Europe/"}, "not a time zone"),
        ({"cron": "@daily", "every": "1h"}, "not both"),
        ({"tz": "UTC"}, "either cron= or every="),
        ({"every": "1h", "tz": "UTC"}, "only with cron"),
        ({"every": 0}, "at least"),
        ({"every": "1h", "missed": "first"}, "latest, all, skip"),
        ({"every": "1h", "overlap": True}, "skip, allow"),
        ({"every": "1h", "stop_after_failures": 0}, "whole number"),
        ({"every": "1h", "stop_after_failures": 1, "on_stop": print}, "prepare"),
    ],
)
def test_bad_schedule_is_refused_where_it_is_declared(options, reason):
    with pytest.raises(ConfigurationError, match=reason):
        App().task(name="task", **options)(lambda: None)


@pytest.mark.parametrize(
    "options", [{"after": "2026-01-01T00:00"}, {"count": -1}, {"after": datetime(9998, 1, 1, tzinfo=UTC)}]
)
def test_impossible_preview_is_refused(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        next_runs("@yearly", **options)


@given(
    st.lists(st.text("0123456789*/,-LW#?sun", min_size=1, max_size=4) | st.just("*"), min_size=5, max_size=6)
)
@settings(max_examples=300)
def test_any_expression_is_refused_or_has_slots_and_words(fields):
    for kept in range(len(fields)):
        try:
            timing = read_timing(" ".join(f if n == kept else "*" for n, f in enumerate(fields)), None, None)
        except ConfigurationError:
            continue
        assert timing.is_valid()
        assert next(timing.slots(1.8e9)) > 1.8e9


CLOCK_CHANGES = [
    ("America/New_York", "03-08T07:00"),
    ("America/New_York", "11-01T06:00"),
    ("Australia/Lord_Howe", "04-04T15:00"),
    ("Australia/Lord_Howe", "10-03T15:30"),
    ("America/Santiago", "09-06T04:00"),
]


@given(
    st.sampled_from(["", "0", "15,45"]),
    st.sampled_from(["0", "30", "*/20", "10,50"]),
    st.sampled_from(["*", "0", "1", "2", "1-3", "*/2"]),
    st.sampled_from(CLOCK_CHANGES),
    st.floats(0, 0.99),
)
def test_slots_are_the_same_wherever_a_scheduler_takes_them_up(second, minute, hour, change, share):
    timing = read_timing(f"{second} {minute} {hour} * * *", None, change[0])
    slots = list(islice(timing.slots(at(change[1]).timestamp() - 3700), 16))
    for slot, following in pairwise(slots):
        assert slot < following == next(timing.slots(slot + share * (following - slot)))


@given(st.floats(0.1, 1e6), st.integers(1, 10**6))
def test_interval_does_not_drift(every, steps):
    anchor = 1.8e9 + 0.123
    assert next(Timing(every=every).slots(anchor + steps * every, anchor)) == anchor + (steps + 1) * every


def runs_of(timing, last, now, active=(), **policies):
    return due_runs(Schedule(CALL, timing, **policies), Cursor(timing, last, last, active=[*active]), now)


@pytest.mark.parametrize(
    ("missed", "outcomes"),
    [("latest", ["missed", "missed", "enqueued"]), ("all", ["enqueued"] * 3), ("skip", ["missed"] * 3)],
)
def test_policy_decides_what_follows_an_outage(missed, outcomes):
    down, up = at("05-01T11:59").timestamp(), at("05-01T14:10").timestamp()
    runs = runs_of(Timing("0 * * * *"), down, up, missed=missed)
    assert [run.slot for run in runs] == [at(f"05-01T{hour}:00").timestamp() for hour in (12, 13, 14)]
    assert [run.outcome for run in runs] == outcomes


def test_slot_is_missed_only_after_two_minutes():
    outcomes = [runs_of(Timing(every=3600), 0, 3600 + late, missed="skip")[0].outcome for late in (120, 121)]
    assert outcomes == ["enqueued", "missed"]


def test_newest_slot_runs_however_many_are_due():
    runs = runs_of(Timing(every=0.25), 0, 100)
    assert [run.slot for run in runs if run.outcome == "enqueued"] == [100]


@given(
    st.sampled_from([Timing(every=7), Timing(every=500), Timing("*/5 * * * *"), Timing("*/30 * * * * *")]),
    st.sampled_from(["latest", "all", "skip"]),
    st.sampled_from(["skip", "allow"]),
    st.lists(st.floats(0, 3000), min_size=1, max_size=4),
    st.booleans(),
)
def test_no_slot_is_early_decided_twice_or_left_behind(timing, missed, overlap, gaps, busy):
    schedule, now = Schedule(CALL, timing, missed, overlap), 1.8e9
    cursor, decided = Cursor(timing, now, now, active=[1] * busy), []
    for gap in gaps:
        now += gap
        while runs := due_runs(schedule, cursor, now):
            fired = [run.slot for run in runs if run.outcome == "enqueued"]
            late = [slot for slot in fired if slot < now - LATE]
            assert cursor.last < runs[0].slot <= runs[-1].slot <= now
            assert sum(run.outcome == "missed" for run in runs) <= HISTORY
            if missed != "all":
                assert late in ([], [runs[-1].slot] * (missed == "latest"))
                assert overlap == "allow" or len(fired) <= (not busy)
            cursor.last = runs[-1].slot
            decided += runs
        assert cursor.next_slot(schedule) > now
    slots = [run.slot for run in decided]
    assert slots == sorted(set(slots))
    if missed == "all":
        assert slots == list(takewhile(now.__ge__, timing.slots(1.8e9, 1.8e9)))
        assert overlap == "skip" or {run.outcome for run in decided} <= {"enqueued"}
