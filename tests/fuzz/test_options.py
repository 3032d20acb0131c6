"""Whatever is given as an option or a filter is read, or refused in a sentence."""

from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fuzz.inputs import ANYTHING, EXTREMES, REFUSED, fuzz, made_of, read
from tenure import App, StoreError, next_runs
from tenure.api.filters import Filter
from tenure.api.options import CallOptions
from tenure.engine.settings import WorkerOptions, read_settings
from tenure.model import times
from tenure.model.rates import read_rate
from tenure.model.text import LONGEST_NAME

DURATIONS = made_of(["1", "0", "30", ".", ",", ":", "-", "e", "s", "ms", "h", "days", "and", "P", "T", "inf"])
TIMES = st.tuples(
    st.sampled_from(["2030-01-31", "0001-01-01", "1970-01-01", "9998-12-31", "9999-12-31", "2030-W53-7"]),
    st.sampled_from(["T00:00", " 23:59:59.999999", "T24:00", "\ud80000:00", ""]),
    st.sampled_from(["Z", "+23:59", "-23:59"]) | made_of(["+", "-", "01", ":", "Z"], 4),
).map("".join)
RATES = st.tuples(made_of(["1", "0", "000", ","], 3), st.sampled_from(["/", " per ", " a "]), DURATIONS)
FIELD = made_of(["n", "text", "items", ".", "[", "]", "0", "real", "!", "r", ":", ">", "{n}", "999", "f"], 5)
TEMPLATES = st.lists(FIELD.map("{{{}}}".format) | made_of(["{", "}", "k"], 2), max_size=3).map("".join)
CRON_FIELD = st.sampled_from(["*", "*", "1", "*/2"]) | made_of(
    ["*", "0", "1", "5", "29", "31", "60", "-", "/", ",", "L", "W", "#", "?", "mon", "February"], 4
)
CRONS = st.lists(CRON_FIELD, min_size=5, max_size=6).map(" ".join)
TEXT = DURATIONS | TIMES | made_of(["q", ",", "failed", "#", "1", "MB", "%", "'", '"', "\\", "$", "(", "."])

CALL_OPTIONS = sorted(CallOptions.__optional_keys__ - {"connection"})
WORKER_OPTIONS = sorted(WorkerOptions.__optional_keys__)
FILTERS = sorted(Filter.__optional_keys__ - {"redact"} | {"ids", "before", "limit"})


def work(n: int = 1, text: str = "x", items: tuple[int, ...] = (1,)) -> None: ...


TASK = App().task(work)


@fuzz
@given(RATES.map("".join))
def test_a_rate_is_sane_or_refused(written):
    if (rate := read(read_rate, written)) is not REFUSED:
        assert rate[0] >= 1
        assert 0 < rate[1] <= times.LONGEST


@fuzz
@given(TIMES)
def test_a_time_that_is_accepted_can_be_shown_again(written):
    if (at := read(times.timestamp, written)) is not REFUSED:
        assert abs(times.moment(at) - datetime.fromisoformat(written.strip())).total_seconds() < 0.001


@fuzz
@given(TEMPLATES, st.integers() | st.just(500_000_000), made_of(["x", ">"], 3))
@example("{text:>{n}}", 500_000_000, "x")
@example("{n:{text}}", 1, ">500000000")
@example("{n:٥٠٠٠٠٠٠٠٠}", 1, "x")
def test_a_key_template_makes_a_key_that_can_be_stored_or_is_refused(template, n, text):
    call = read(lambda: TASK.using(concurrency_key=template).prepare(n, text))
    if call is not REFUSED:
        assert 0 < len(call.template.key) <= LONGEST_NAME
        assert call.template.key.isprintable()


@fuzz
@given(CRONS, st.timezone_keys(), st.just("2030-01-01T00:00Z") | TIMES)
def test_a_cron_expression_gives_rising_times_or_is_refused(cron, tz, after):
    if (runs := read(next_runs, cron, tz=tz, after=after, count=3)) is not REFUSED:
        moments = [times.timestamp(after), *(run.timestamp() for run in runs)]
        assert moments == sorted(set(moments))


@pytest.mark.parametrize(
    "tz", ["Europe/", "/", "../UTC", "Europe/\0", "a/\ud800", "a/" * 3000, "a/" + "x" * 5000, "tzdata.zi"],
    ids=lambda tz: ascii(tz[:12]),
)  # fmt: skip
def test_what_only_looks_like_a_zone_is_refused(tz):
    assert read(next_runs, "@daily", tz=tz) is REFUSED


@fuzz
@given(st.dictionaries(st.sampled_from(CALL_OPTIONS), TEXT | ANYTHING, min_size=1, max_size=2))
def test_call_options_make_a_call_or_are_refused(options):
    if (call := read(lambda: TASK.using(**options).prepare())) is not REFUSED:
        job = call.template.job(1, call.args, datetime.now(UTC).timestamp())
        assert job.spec.refusal is None
        assert times.moment(job.run_at).year >= 1969


@fuzz
@given(st.dictionaries(st.sampled_from(WORKER_OPTIONS), TEXT | ANYTHING, min_size=1, max_size=2))
def test_worker_options_make_workable_settings_or_are_refused(options):
    if (settings := read(read_settings, {"processes": 1} | options)) is not REFUSED:
        assert 0 < settings.heartbeat_interval <= settings.lease / 2
        assert settings.concurrency >= 1
        assert settings.queues is None or all(queue.isprintable() for queue in settings.queues)


@pytest.fixture
def one_job(app):
    return app.task(work).enqueue(1, "100% 'text'").id


@fuzz
@given(given=st.dictionaries(st.sampled_from(FILTERS), TEXT | ANYTHING, min_size=1, max_size=2))
def test_a_filter_selects_jobs_or_is_refused_before_it_reaches_the_database(app, one_job, given):
    def listed():
        try:
            return app.jobs.list(**given)
        except StoreError as error:
            raise AssertionError("the database choked on it") from error

    if (jobs := read(listed)) is not REFUSED:
        assert [job.id for job in jobs] in ([], [one_job])


@pytest.mark.backends("sqlite")
@pytest.mark.parametrize("extreme", EXTREMES)
def test_no_option_or_filter_chokes_on_an_extreme_value(app, one_job, extreme):
    value, choked = EXTREMES[extreme](), {}
    readers = [
        (CALL_OPTIONS, lambda **given: TASK.using(**given).prepare()),
        (WORKER_OPTIONS, lambda **given: read_settings({"processes": 1} | given)),
        (FILTERS, app.jobs.list),
        (["cron", "tz", "after", "count"], lambda **given: next_runs(**{"cron": "@daily"} | given)),
    ]
    for names, reader in readers:
        for name in names:
            try:
                read(reader, **{name: value})
            except Exception as error:
                choked[name] = f"{type(error).__name__}: {error}"[:60]
    assert not choked
