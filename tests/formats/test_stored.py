"""A database that any released version wrote still opens, reads the same, and finishes its work."""

import contextlib
from datetime import datetime

import pytest

from formats import sample
from formats.dumps import DATABASES, HERE
from formats.sample import APPROVAL, INVOICE, echo, pay
from tenure import App, JobFailed, Progress, State, Worker
from tenure.store.migrations import VERSION


@pytest.fixture(params=range(1, VERSION + 1), ids="format{}".format)
def app(request, backend, server, url):
    database = DATABASES[backend](server, url)
    database.restore((HERE / str(request.param) / database.file).read_text("utf-8"))
    sample.ran.clear()
    with contextlib.closing(sample.open_app(url)) as app:
        assert app.migrate() == list(range(request.param + 1, VERSION + 1))
        yield app


def tagged(app, tag):
    (job,) = app.jobs.list(tag=tag)
    return app.jobs.get(job)


def test_its_migrated_schema_is_that_of_a_new_database(app, backend, server, url):
    with server.database() as new_url, contextlib.closing(App(new_url)) as new:
        assert new.migrate() == list(range(1, VERSION + 1))
        migrated, fresh = (DATABASES[backend](server, one).schema() for one in (url, new_url))
    assert migrated == fresh, "A changed schema needs a migration, and dumps of its own: see dumps.py."


def test_its_jobs_read_as_they_were_left(app):
    assert app.jobs.counts() == dict.fromkeys(State, 1) | {"succeeded": 5, "queued": 2, "waiting": 2}
    assert all(app.jobs.explain(app.jobs.get(job)) for job in app.jobs.list())

    retried = tagged(app, "retried")
    assert (retried.result, retried.priority, retried.meta) == (INVOICE, 5, {"tenant": "north"})
    assert retried.arguments == {"invoice": {"total": "10.50", "due": "2030-01-31"}}
    assert (retried.failures, retried.progress) == (1, Progress(1, 2, "half"))
    first, second = retried.attempts
    assert (first.outcome, second.outcome, first.worker) == ("failed", "succeeded", "writer")
    assert first.error == "ConnectionError: the bank is closed"
    assert "in bill" in first.traceback
    assert [line.message for line in first.logs + second.logs] == ["Billing 10.50 €"] * 2

    with pytest.raises(JobFailed, match=r"\(permanent\).*no such account"):
        sample.refuse.job(tagged(app, "failed").id).result()
    assert [(deed.actor, deed.action) for deed in tagged(app, "cancelled").audit] == [
        ("ada", "enqueue"),
        ("ada", "cancel"),
    ]
    assert tagged(app, "scheduled").run_at == datetime.fromisoformat(sample.FAR)
    assert "lease run out" in app.jobs.explain(tagged(app, "running"))


def test_its_workflows_and_keys_read_as_they_were_left(app):
    suspended = tagged(app, "suspended")
    assert [(step.name, step.state, step.value) for step in suspended.steps] == [
        ("read", "succeeded", "READ"),
        ("sheets", "succeeded", None),
        ("first note", "succeeded", "taken"),
        ("approve", "waiting", None),
    ]
    assert [(wait.step, wait.signal) for wait in suspended.waiting_for] == [("approve", "approval")]
    assert [child.result for child in app.jobs.list(parent=suspended)] == ["b", "a"]
    assert tagged(app, "parent").children == {"succeeded": 1, "queued": 1}
    assert f"'file:1' (limit 1), held by job {suspended.id}" in app.jobs.explain(tagged(app, "blocked"))
    twin = echo.using(unique="word:{word}").enqueue("once")
    assert (twin.id, twin.created) == (tagged(app, "unique").id, False)


def test_its_schedules_pauses_and_last_tick_read_as_they_were_left(app):
    nightly, pulse = app.schedules.list()
    assert (nightly.cron, nightly.tz, nightly.paused) == ("0 5 * * *", "Europe/Berlin", True)
    assert (pulse.every, pulse.arguments, pulse.paused) == (1, {"word": "pulse"}, False)
    health = app.overview().health
    assert (health.paused, health.paused_queues, health.last_tick.node) == (False, ["held"], "writer")


def test_its_unfinished_work_runs_to_the_end(app, wait_until):
    def result(tag):
        return echo.job(tagged(app, tag).id).result(timeout=30)

    newest = app.jobs.list(limit=1)[0].id
    paying = pay.enqueue()
    assert paying.id > newest
    app.queues.resume("held")
    assert app.jobs.run_now(tag="scheduled") == app.jobs.retry(tag="cancelled") == app.sweep() == 1
    app.jobs.signal(tagged(app, "suspended"), APPROVAL, INVOICE)

    with Worker(app):
        assert result("suspended") == ["READ", "a", "b", "taken", "10.50", "c", "kept"]
        assert result("parent") == ["done", "held"]
        tags = "blocked", "running", "scheduled", "cancelled", "unique"
        assert [result(tag) for tag in tags] == ["behind", "lost", "later", "never", "once"]
        assert sample.alert.job(app.jobs.list(task="alert")[0].id).result(30) == "{'word': 'once'} succeeded"
        assert paying.result(timeout=30) == "CHARGE"
        wait_until(lambda: "succeeded" in [run.outcome for run in app.schedules.get("pulse").runs])

    assert tagged(app, "running").recoveries == 1
    assert sample.ran == []  # neither the recorded step nor the effect ran again
