"""The ingest example, under `tenure.testing` and, where a process matters, real workers."""

import signal

import pytest

pytestmark = pytest.mark.backends("sqlite")

CONCERTS = ["Brass, Wind and Fire", "Midsummer Choir", "Spring Overture"]
STEPS = ["analyze-duplicates", "detect-schema", "validate", "create-schema-version", "create-events"]
RARELY = "0 0 29 2 *"  # so that only the test starts runs

STALLS_AFTER_ONE_BATCH = """
    import threading
    from ingest import app, steps

    @app.task
    def stall(*batch, write=steps.write_events):
        write(*batch)
        threading.Event().wait()

    steps.write_events = stall
"""


def test_each_event_is_written_once_though_a_worker_is_killed_half_way(example, site, project, wait_until):
    titles = [f"Event {n:04}" for n in range(1200)]
    rows = [f"{title},2027-05-01,Hall" for title in titles + titles[:7]]
    site.pages["/events.csv"] = "\n".join(["title,date,place", *rows]).encode()
    example.cli("add-source", "city", f"{site.url}/events.csv", "--owner", "ops", "--every", "1s")
    example.worker("--queue", "default,maintenance")
    doomed = example.worker("--queue", "ingest", module=project.write(STALLS_AFTER_ONE_BATCH, prelude=False))
    wait_until(example.titles)
    doomed.signal_all(signal.SIGKILL)
    assert example.titles() == titles[:500]

    example.worker("--queue", "ingest")
    (job,) = example.app.jobs.list(task=example.code.pipeline.ingest_file)
    loaded = example.ended(job.id).result["city"]
    assert example.titles() == titles
    assert (loaded.created, loaded.duplicates.repeated, loaded.duplicates.known) == (1200, 7, 0)
    (sheet,) = example.app.jobs.list(task=example.code.pipeline.load_sheet)
    assert [attempt.outcome for attempt in example.app.jobs.get(sheet.id).attempts] == [
        "crashed",
        "succeeded",
    ]
    assert [step.name for step in example.app.jobs.get(sheet.id).steps] == STEPS
    wait_until(lambda: len(site.requests) > 2)
    assert example.column("select id from files") == example.column("select version from schemas") == [1]


def test_a_broken_sheet_fails_alone(example, jobs):
    job = example.cli("upload", example.samples / "festival.xlsx").split()[-1].strip(".")
    jobs.drain()
    report = example.app.jobs.get(job).result
    assert example.titles() == ["Mapping the Marsh", "Tides and Time"]
    assert report["Talks"].created == 2
    assert "Sheet 'Walks', row 3: 'to be confirmed' is not a whole date" in report["Walks"]
    assert "festival/walks  failed" in example.cli("status")


def test_a_drifted_sheet_waits_for_approval_while_the_others_finish(example, jobs, workbook):
    head = ["title", "date"]
    example.upload("fair", workbook(A=[head, ["a1", "2027-01-01"]], B=[head]))
    jobs.drain(raise_errors=True)
    drifted = workbook(A=[[*head, "fee"], ["a2", "2027-01-02", 5]], B=[head, ["b", "2027-01-03"]])
    job = example.upload("fair", drifted)
    jobs.drain(raise_errors=True)
    review = example.review()
    assert example.titles() == ["a1", "b"]
    assert example.cli("reviews") == f"{review.job}  fair/a  'fee' is new\n"
    jobs.advance("1d")
    jobs.drain(raise_errors=True)
    assert example.column("select message from notices") == ["Waiting for review: fair/a."]

    example.cli("approve", review.job)
    jobs.drain(raise_errors=True)
    assert job.result(0)["A"].schema_version == 2
    assert example.titles() == ["a1", "a2", "b"]
    assert "does not wait for a review" in example.cli("reject", review.job, fails=True)


def test_a_sheet_restarts_from_a_named_step(example, jobs):
    for file in "concerts.csv", "concerts-drifted.csv":
        example.upload("hall", file)
        jobs.drain(raise_errors=True)
    review = example.review()
    assert review.drift == ["'organiser' is new", "'price' was number and is now text"]
    before = example.app.jobs.get(review.job).steps
    assert "It has: analyze-duplicates, detect-schema" in example.cli("restart", review.job, "x", fails=True)

    example.cli("restart", review.job, "detect-schema")
    jobs.drain(raise_errors=True)
    assert example.review() == review
    after = example.app.jobs.get(review.job).steps
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, False, False]
    assert example.code.reviews.answer(review.job, False)
    jobs.drain()
    assert "rejected in review" in example.app.jobs.get(review.job).error
    assert example.titles() == CONCERTS


def test_unclear_dates_are_read_once_their_order_is_given(example, jobs):
    job = example.upload("club", b"title;date\nQuiz;01/02/2027")
    jobs.drain()
    assert "Sheet 'club', row 2: '01/02/2027' can be read two ways" in job.result(0)["club"]
    (sheet,) = example.app.jobs.list(task=example.code.pipeline.load_sheet)
    example.cli("restart", sheet.id, "analyze-duplicates", "--dates", "day-first")
    jobs.drain(raise_errors=True)
    assert example.column("select starts from events") == ["2027-02-01"]


def test_a_pending_review_does_not_stop_the_schedule(example, jobs, site):
    def an_hour_later(page):
        site.pages["/"] = page
        jobs.advance("1h")
        jobs.drain(raise_errors=True)

    example.code.sources.add("hall", f"{site.url}/", "ops", every="1h", start_within="2h")
    an_hour_later((example.samples / "concerts.csv").read_bytes())
    an_hour_later((example.samples / "concerts-drifted.csv").read_bytes())
    review = example.review()
    an_hour_later(b"title,date,place,price\nWinter Jazz,2027-12-01,Cellar,9")
    assert "Winter Jazz" in example.titles()
    assert example.review() == review


def test_a_failing_source_is_disabled_and_its_owner_is_told_once(example, jobs, site):
    app, sources = example.app, example.code.sources
    sources.add("down", f"{site.url}/", "ops", cron=RARELY)
    assert app.schedules.trigger("source:down").cancel()

    def fail_one_run():
        app.schedules.trigger("source:down")
        while jobs.drain():
            jobs.advance("1m")
        return app.schedules.get("source:down")

    assert [fail_one_run().failures, fail_one_run().stopped] == [1, False]
    assert len(site.requests) == 6
    site.pages["/"] = b"<h1>Please log in</h1>"
    assert fail_one_run().stopped
    assert fail_one_run().stopped
    assert example.cli("status").splitlines() == [
        "source:down  disabled",
        "To ops: The source 'down' is disabled, because 3 runs in a row failed.",
    ]


def test_a_run_that_stays_queued_is_cancelled_and_a_running_one_is_left_alone(example, site, wait_until):
    app = example.app
    site.pages["/"] = (example.samples / "listings.html").read_bytes()
    site.open.clear()
    for name in "slow", "stuck":
        example.code.sources.add(name, f"{site.url}/", "ops", cron=RARELY, scrape=True, start_within="2s")
    example.worker("--concurrency", 1)
    app.schedules.trigger(example.code.reviews.remind_reviewers.name).result(timeout=20)  # it is ready
    running = app.schedules.trigger("source:slow")
    wait_until(lambda: site.requests)
    queued = example.ended(app.schedules.trigger("source:stuck"))
    assert (queued.state, queued.reason, running.get().state) == ("cancelled", "not_started", "running")
    assert app.schedules.get("source:stuck").failures == 0

    site.open.set()
    example.ended(running.result(timeout=20))
    assert example.cli("events").splitlines() == [
        "slow/slow  2027-05-07 18:00  Night Market  Station Square  {}",
        "slow/slow  2027-05-15  Seeds & Cuttings    {}",
    ]
