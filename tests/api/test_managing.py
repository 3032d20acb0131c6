"""Filters, actions, pauses and retention."""

from datetime import UTC, datetime

import pytest

from tenure import ConfigurationError, JobNotFound, State, Worker


@pytest.fixture
def jobs(app, work):
    """One job in each state that needs no worker, by state."""
    invert = app.task(lambda n: 1 / n, name="invert", retries=0)
    made = {"succeeded": invert.enqueue(1), "failed": invert.enqueue(0)}
    work()
    made |= {"cancelled": invert.enqueue(2), "queued": invert.enqueue(3)}
    made["scheduled"] = invert.using(delay="1h").enqueue(4)
    made["cancelled"].cancel()
    return made


def test_list_and_counts_share_one_filter(app, echo):
    a = echo.using(queue="mail", tags=["x", "50%_"]).enqueue({"p": 1, "q": 2})
    b = echo.using(tags="x", delay="1h").enqueue(1)
    c = app.task(lambda value: None, name="other").using(tags=["xy"]).enqueue(10)
    c.cancel()
    for given, expected in [
        ({}, [c, b, a]), ({"ids": [a, f" #{b} ", 999]}, [b, a]), ({"ids": []}, []), ({"state": []}, []),
        ({"state": " Canceled"}, [c]), ({"state": [State.QUEUED, "scheduled"]}, [b, a]),
        ({"queue": "mail"}, [a]), ({"queue": "x' or '1'='1"}, []), ({"task": echo}, [b, a]),
        ({"task": ["other"]}, [c]), ({"tag": "x"}, [b, a]), ({"tag": ["x", "50%_"]}, [a]), ({"tag": "%"}, []),
        ({"arguments": {"value": 1}}, [b]), ({"arguments": {"value": {"q": 2, "p": 1}}}, [a]),
        ({"arguments": {"p": 1}}, []), ({"reason": "cancelled"}, [c]), ({"older_than": "1h"}, []),
        ({"newer_than": "1h", "queue": "default", "tag": None}, [c, b]),
    ]:  # fmt: skip
        assert [job.id for job in app.jobs.list(**given)] == [job.id for job in expected], given
        assert sum(app.jobs.counts(**given).values()) == len(expected), given
    assert app.jobs.counts() == dict.fromkeys(State, 0) | {"queued": 1, "scheduled": 1, "cancelled": 1}
    assert [job.id for job in app.jobs.list(limit=1, before=c)] == [b.id]


@pytest.mark.parametrize(
    ("action", "options", "changes"),
    [
        ("cancel", {}, {"queued": "cancelled", "scheduled": "cancelled"}),
        ("retry", {}, {"failed": "queued", "cancelled": "queued"}),
        ("run_now", {}, {"scheduled": "queued"}),
        ("reschedule", {"run_at": "2999-01-01T00:00Z"}, {"queued": "scheduled", "scheduled": "scheduled"}),
    ],
)
def test_an_action_changes_only_the_jobs_that_it_applies_to(app, jobs, action, options, changes):
    assert getattr(app.jobs, action)(task="invert", **options) == len(changes)
    assert {was: job.get().state for was, job in jobs.items()} == {was: was for was in jobs} | changes
    if options:
        assert jobs["queued"].get().run_at == datetime(2999, 1, 1, tzinfo=UTC)


def test_deleted_jobs_are_gone_and_their_ids_are_never_reused(app, other_app, jobs):
    assert app.jobs.delete(older_than=0) == 5
    with pytest.raises(JobNotFound, match=f"no job {jobs['failed']}"):
        jobs["failed"].get()
    app.close()
    assert other_app().task(lambda: None, name="new").enqueue().id > jobs["scheduled"].id


def test_an_empty_filter_never_means_every_job(app, echo):
    job = echo.enqueue()
    for given in {}, {"queue": None}, {"tag": []}, {"tag": ()}, {"tag": set()}, {"arguments": {}}:
        with pytest.raises(ConfigurationError, match="Say which jobs"):
            app.jobs.delete(**given)
    assert app.jobs.delete([]) == app.jobs.delete(state=[]) == app.jobs.delete(queue=()) == 0
    assert job.get().state == "queued"


def test_a_bad_filter_is_refused(app):
    for given, message in [
        ({"state": "done"}, "not a state"), ({"queues": "a"}, "Did you mean 'queue'"),
        ({"ids": "x"}, "job id"),
        ({"ids": b"12"}, "job id"), ({"ids": 2**63}, "job id"), ({"older_than": "old"}, "not a duration"),
        ({"arguments": [1]}, "arguments="), ({"limit": -1, "arguments": {"a": 1}}, "limit="),
    ]:  # fmt: skip
        with pytest.raises(ValueError, match=message):
            app.jobs.list(**given)
    for given in {}, {"delay": ""}, {"delay": 1, "run_at": "2999-01-01T00:00Z"}:
        with pytest.raises(ConfigurationError, match="delay"):
            app.jobs.reschedule(1, **given)


def test_the_filter_is_checked_again_at_the_write(app, other_app, echo, monkeypatch):
    moved, stayed = echo.enqueue(), echo.enqueue()
    commit, rival = app.store.commit, other_app()

    def commit_after_a_rival(changes):
        rival.jobs.reschedule(moved, state="queued", delay="1h")
        commit(changes)

    monkeypatch.setattr(app.store, "commit", commit_after_a_rival)
    assert app.jobs.cancel(state="queued") == 1
    assert (moved.get().state, stayed.get().state) == ("scheduled", "cancelled")


def test_filters_and_actions_reach_beyond_one_page(app, echo):
    ids = [job.id for job in app.enqueue_many(echo.prepare(n % 2) for n in range(1300))]
    assert [job.id for job in app.jobs.list(ids, before=ids[-2], limit=None)] == ids[-3::-1]
    assert app.jobs.counts(ids, arguments={"value": 1})["queued"] == 650
    steps = []
    assert app.jobs.cancel(ids[100:], on_progress=steps.append) == sum(steps) == 1200
    assert app.jobs.retry(arguments={"value": 0}) == 600


def test_the_two_layers_of_pause_are_separate(app, echo, work):
    mail, other = echo.using(queue="mail").enqueue(), echo.enqueue()
    app.queues.pause("mail")
    app.queues.pause()
    work()
    assert "whole cluster is paused" in app.jobs.explain(other)
    app.queues.resume()
    work()
    assert (mail.get().state, other.get().state) == ("queued", "succeeded")
    assert "queue 'mail' is paused" in app.jobs.explain(mail)
    assert [(queue.name, queue.paused) for queue in app.queues.list()] == [("default", False), ("mail", True)]
    app.queues.pause()
    app.queues.resume("mail")
    assert (app.queues.is_paused(), app.queues.is_paused("mail")) == (True, False)
    app.queues.resume()
    work()
    assert mail.get().state == "succeeded"


def test_explain_and_health_say_what_is_in_the_way(app, other_app, jobs, wait_until):
    for state, words in [
        ("succeeded", "It succeeded"), ("failed", "ZeroDivisionError"), ("cancelled", "was cancelled"),
        ("scheduled", "scheduled to run in"), ("queued", "no worker is running"),
    ]:  # fmt: skip
        assert words in app.jobs.explain(jobs[state])
    assert app.health().problems == ["No worker is running."]
    unknown = other_app().task(lambda: None, name="unknown", queue="served").enqueue()
    with Worker(app, queues="served", node_name="one"):
        assert [worker.name for worker in wait_until(app.workers.list)] == ["one"]
        assert "no worker serves its queue 'default'" in app.jobs.explain(jobs["queued"])
        assert "knows its task 'unknown'" in app.jobs.explain(unknown)
        assert (app.health().ok, app.health().unserved_queues) == (False, ["default"])
        assert "unknown" in app.health().unserved_tasks


def test_retention_is_set_for_each_state_and_spares_unfinished_jobs(app, other_app, jobs, wait_until):
    assert app.retention == {"succeeded": 3 * 86400, "cancelled": 7 * 86400, "failed": 30 * 86400}
    assert app.purge() == 0
    wait_until(other_app(retention={"succeeded": 0, "failed": None}).purge)
    assert {job.state for job in app.jobs.list()} == jobs.keys() - {"succeeded"}
    assert other_app(retention={"cancelled": 0, "failed": 0}).purge() == 2
    assert {job.state for job in app.jobs.list()} == {"queued", "scheduled"}
    assert app.store.entries([jobs["failed"].id]) == []
