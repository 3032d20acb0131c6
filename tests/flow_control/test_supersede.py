import pytest

from tenure.model.attempt import Verdict
from tenure.store.protocol import Query


def test_the_newest_cancels_only_never_started_jobs_of_its_task_and_key(declare, hand):
    task, other = (declare(concurrency_key="{key}", supersede=True) for _ in range(2))
    started = task.enqueue()
    hand.start()
    blocked = task.enqueue()
    hand.start()
    hand.end(started, Verdict.FAILED, delay=3600)
    spared = [other.enqueue(), task.enqueue("apart"), task.enqueue()]
    assert (blocked.get().state, blocked.get().reason) == ("cancelled", "superseded")
    assert [job.get().state for job in (started, *spared)] == ["scheduled", "queued", "queued", "queued"]


def test_a_bulk_leaves_the_last_of_each_task_and_key(app, declare):
    task, other = (declare(concurrency_key="{key}", supersede=True) for _ in range(2))
    calls = [*[task.prepare("many")] * 600, *(one.prepare(key) for one in (task, other) for key in "abab")]
    jobs = app.enqueue_many(calls)
    left = {job.id for job in app.jobs.list(state="queued")}
    assert left == {jobs[n].id for n in (599, 602, 603, 606, 607)}


def test_a_job_from_the_callers_transaction_supersedes_only_if_it_commits(declare, hand, transaction):
    task = declare(concurrency_key="{key}", supersede=True)
    old = task.enqueue()
    with pytest.raises(ZeroDivisionError), transaction() as connection:
        task.using(connection=connection).enqueue().id / 0
    hand.upkeep()
    reserved = hand.claim()
    assert old.get().state == "blocked"
    with transaction() as connection:
        new = task.using(connection=connection).enqueue()
    assert hand.admit(reserved) == []
    assert old.get().reason == "superseded"
    assert hand.start() == [new.id]


def test_debounce_waits_for_quiet_also_in_the_callers_transaction(declare, transaction, worker):
    task = declare(concurrency_key="{key}", debounce=0.2)
    with transaction() as connection:
        *early, last = [task.using(connection=connection).enqueue(n=n) for n in range(3)]
    with worker():
        assert last.result(timeout=20) == 2
    assert [job.get().reason for job in early] == ["superseded"] * 2
    assert (last.get().started_at - last.get().created_at).total_seconds() >= 0.199


def test_a_burst_is_put_off_no_longer_than_debounce_max_beyond_its_delay(app, declare):
    for delay in 0, 7200:
        task = declare(debounce="1h", debounce_max="1h").using(delay=delay)
        ids = [task.enqueue(n=n).id for n in range(3)]
        first, _, last = app.store.find(Query(ids=ids), 3)
        assert last.state == "scheduled"
        assert last.run_at == pytest.approx(first.created_at + delay + 3600, abs=1e-4, rel=0)


def test_a_stream_that_never_goes_quiet_still_runs(app, declare, worker, wait_until):
    task = declare(debounce=0.2, debounce_max=0.3)
    with worker():
        wait_until(lambda: task.enqueue() and app.jobs.counts()["succeeded"], interval=0.03)
    assert app.jobs.counts()["cancelled"]
