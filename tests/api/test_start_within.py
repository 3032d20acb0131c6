import pytest

from tenure import Snooze, current


def wait_past(app, wait_until, job, seconds):
    due = job.get().run_at.timestamp()
    wait_until(lambda: app.store.now() > due + seconds)


@pytest.mark.parametrize("options", [{}, {"concurrency_key": "k"}, {"unique": True}, {"queue": "unserved"}])
def test_a_job_that_did_not_start_in_time_is_cancelled_and_never_runs(app, work, wait_until, options):
    job = app.task(lambda: 1, name="late", start_within="1ms", deadline="1h", **options).enqueue()
    wait_past(app, wait_until, job, 0.001)
    work(queues="default")
    assert (job.get().state, job.get().reason, job.get().attempt) == ("cancelled", "not_started", 0)


def test_a_duplicate_that_nobody_serves_is_cancelled_in_time_too(app, work, wait_until):
    copy = app.jobs.duplicate(
        app.task(lambda: 1, name="late", start_within="1ms", queue="unserved").enqueue()
    )
    wait_past(app, wait_until, copy, 0.001)
    work(queues="default")
    assert copy.get().reason == "not_started"


def test_a_job_that_has_started_is_left_alone_between_its_attempts(app, work, wait_until):
    @app.task(name="slow", start_within="1s")
    def slow():
        if current().attempt == 1:
            wait_past(app, wait_until, job, 1)
            raise Snooze(0)

    job = slow.using(delay="1h").enqueue()
    app.jobs.run_now(job)
    work()
    assert (job.get().state, job.get().attempt) == ("succeeded", 2)


def test_an_earlier_deadline_still_fails_the_job(app, work, wait_until):
    job = app.task(lambda: 1, name="late", start_within="2ms", deadline="1ms").enqueue()
    wait_past(app, wait_until, job, 0.002)
    work()
    assert (job.get().state, job.get().reason) == ("failed", "deadline")
