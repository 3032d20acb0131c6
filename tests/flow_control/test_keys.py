import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure import InvalidValue, StoreError
from tenure.model.attempt import Verdict
from tenure.rules import gates
from tenure.store.protocol import Query


def test_a_key_is_shared_across_tasks_and_queues_and_leaves_nothing_behind(app, declare, hand):
    one = declare(concurrency_key="x:{key}", concurrency_limit=2, queue="a")
    other = declare(concurrency_key=lambda key: f"x:{key}", concurrency_limit=2, queue="b")
    first, second, free, third = one.enqueue(), one.enqueue(), one.enqueue("free"), other.enqueue()
    assert hand.start() == [first.id, second.id, free.id]
    assert third.get().state == "blocked"
    assert f"'x:k' (limit 2), held by jobs {first.id}, {second.id}" in app.jobs.explain(third)
    hand.end(first)
    assert hand.start() == [third.id]
    assert app.jobs.get(third).attempts[0].number == 1
    for job in second, free, third:
        hand.end(job)
    assert app.store.records(gates.KEY) == []


def test_a_limit_with_no_key_is_per_task_and_is_freed_between_attempts(declare, hand):
    one, other = declare(concurrency_limit=1), declare(concurrency_limit=1)
    first, second, apart = one.enqueue("a"), one.enqueue("b"), other.enqueue("a")
    assert hand.start() == [first.id, apart.id]
    hand.end(first, Verdict.FAILED, delay=3600)
    assert hand.start() == [second.id]


def test_a_job_starts_only_if_its_own_limit_is_met_and_no_holders_is_broken(declare, hand):
    shared = declare(concurrency_key="k", concurrency_limit=3)
    reader, writer = shared.enqueue(), shared.using(concurrency_limit=1).enqueue()
    assert hand.start() == [reader.id]
    hand.end(reader)
    assert hand.start() == [writer.id]
    readers = [shared.enqueue().id for _ in range(4)]
    assert hand.start() == []
    hand.end(writer)
    assert hand.start() == readers[:3]


def test_waiters_start_by_priority_and_then_by_age(declare, hand):
    task = declare(concurrency_key="k")
    holder = task.enqueue()
    hand.start()
    old, young, urgent = task.enqueue(), task.enqueue(), task.using(priority=1).enqueue()
    assert hand.start() == []
    for before, after in (holder, urgent), (urgent, old), (old, young):
        hand.end(before)
        assert hand.start() == [after.id]


def test_ordered_jobs_keep_their_place_through_retries_and_priorities(app, declare, hand):
    task = declare(concurrency_key="{key}", ordered=True)
    first, second = task.enqueue(), task.enqueue()
    third, other = task.using(priority=9).enqueue(), task.using(priority=5).enqueue("other")
    assert hand.start() == [other.id, first.id]
    hand.end(first, Verdict.FAILED, delay=3600)
    assert hand.start() == []
    assert f"behind job {first.id}, which is scheduled" in app.jobs.explain(third)
    app.jobs.run_now(first)
    assert hand.start() == [first.id]
    hand.end(first, Verdict.FAILED, delay=3600)
    first.cancel()
    for job in second, third:
        assert hand.start() == [job.id]
        hand.end(job)
    hand.end(other)
    assert app.store.records(gates.KEY) == []


def test_a_waiter_that_nobody_will_take_holds_up_no_other(app, declare, hand):
    known, unknown = declare(concurrency_key="k"), declare(concurrency_key="k")
    holder = known.enqueue()
    hand.start()
    paused, _, last = known.using(queue="held").enqueue(), unknown.enqueue(), known.enqueue()
    assert hand.start() == []
    app.queues.pause("held")
    hand.end(holder)
    assert hand.start(tasks=[known.name]) == [last.id]
    assert "paused" in app.jobs.explain(paused)
    hand.end(last)
    app.queues.resume("held")
    assert hand.start(tasks=[known.name]) == [paused.id]


def test_a_woken_waiter_that_goes_away_passes_its_turn_on(app, declare, hand):
    task = declare(concurrency_key="k")
    holder, cancelled, deleted, moved, last = app.enqueue_many([task.prepare()] * 5)
    hand.start()
    hand.end(holder)
    cancelled.cancel()
    app.jobs.delete(deleted)
    app.jobs.reschedule(moved, delay="1h")
    assert hand.start() == [last.id]


def test_of_claims_that_race_for_a_key_only_one_starts(app, declare, hand):
    task, barrier = declare(concurrency_key="{key}"), threading.Barrier(3)

    def admit(leases):
        barrier.wait()
        return hand.admit(leases)

    with ThreadPoolExecutor(3) as pool:
        for key in "abcde":
            app.enqueue_many([task.prepare(key)] * 6)
            batches = [hand.claim(2) for _ in range(3)]
            assert sum(map(len, pool.map(admit, batches))) == 1


def test_an_admission_whose_answer_was_lost_starts_once_with_a_whole_lease(app, declare, hand):
    job = declare(concurrency_key="k").enqueue()
    leases = hand.claim()
    assert hand.admit(leases, 1) == hand.admit(leases, 600) == [job.id]
    [stored] = app.store.find(Query(), 1)
    assert stored.attempt == 1
    assert stored.expires_at > app.store.now() + 500


# SQLite has one writer, so nothing can happen to the holder while an enqueue is open.
@pytest.mark.backends("postgres", "mongodb")
def test_the_next_job_runs_if_the_holder_went_while_it_was_uncommitted(app, declare, hand, transaction):
    for ordered in False, True:
        task = declare(concurrency_key="{key}", ordered=ordered)
        for fate in "finished", "killed", "cancel", "delete":
            holder = task.enqueue(f"{fate}{ordered}")
            assert hand.start() == [holder.id]
            with transaction() as connection:
                following = task.using(connection=connection).enqueue(f"{fate}{ordered}")
                if fate in ("cancel", "delete"):
                    getattr(app.jobs, fate)(holder)
                hand.end(holder, Verdict.CRASHED if fate == "killed" else Verdict.SUCCEEDED)
            if fate == "killed":
                assert hand.start() == [holder.id]
                hand.end(holder)
            assert hand.start() == [following.id]


def test_a_cancelled_or_deleted_holder_keeps_its_key_until_its_code_has_stopped(app, declare, hand):
    jobs = app.enqueue_many([declare(concurrency_key="k").prepare()] * 3)
    hand.start()
    for action, holder, following in (app.jobs.cancel, *jobs[:2]), (app.jobs.delete, *jobs[1:]):
        action(holder)
        assert hand.start() == []
        hand.end(holder, Verdict.CANCELLED)
        assert hand.start() == [following.id]


def test_awkward_keys_stay_apart_or_are_refused_at_enqueue(app, declare, hand):
    keys = ["a\0b", "a\0c", "", " ", "$set.x", "é" * 10_000 + "1", "é" * 10_000 + "2", "'\"\\{}", "a\nb"]
    task = declare(concurrency_key="{key}", rate_limit="5/h", rate_key="{key}", unique="{key}{n}")
    firsts = app.enqueue_many(task.prepare(key, 2**53) for key in keys)
    seconds = app.enqueue_many(task.prepare(key, 2**53 + 1) for key in keys)
    assert all(job.created for job in seconds)
    assert hand.start() == [job.id for job in firsts]
    assert all("concurrency key" in app.jobs.explain(job) for job in seconds)
    with pytest.raises(InvalidValue):
        task.enqueue("\ud800")
    made = declare(concurrency_key=lambda: "\ud800")
    first, _ = made.enqueue(), made.enqueue()
    assert hand.start() == [first.id]


def test_a_flood_on_a_full_key_is_put_in_line_and_other_keys_go_by(app, declare, hand, worker, wait_until):
    task = declare(concurrency_key="{key}")
    task.enqueue("full")
    hand.start()
    app.enqueue_many([task.prepare("full")] * 1500)
    other = task.enqueue("other", 7)
    with worker():
        assert other.result(timeout=20) == 7
        wait_until(lambda: not app.jobs.list(state="queued", limit=1))
    assert app.jobs.counts()["blocked"] == 1500
    assert sum(job.worker is not None for job in app.store.find(Query(key="full"), 3000)) < 500
    later = task.enqueue("later")
    assert [job_id for job_id, _ in hand.claim()] == [later.id]


def test_waiters_on_many_full_keys_are_out_of_a_claims_way(app, declare, hand):
    task = declare(concurrency_key="{key}")
    app.enqueue_many(task.prepare(str(n % 500)) for n in range(1000))
    assert len(hand.start(limit=250)) == 500
    other = task.enqueue("other")
    assert [job_id for job_id, _ in hand.claim()] == [other.id]


def test_explain_names_a_full_key_before_any_worker_has_seen_the_job(app, declare, hand):
    task = declare(concurrency_key="k")
    holder = task.enqueue()
    hand.start()
    assert f"held by job {holder.id}" in app.jobs.explain(task.enqueue())


def test_an_ordered_job_never_waits_for_one_that_holds_no_key(declare, hand):
    task = declare(supersede=True)
    task.enqueue()
    hand.start()
    ordered = task.using(ordered=True).enqueue()
    assert hand.start() == [ordered.id]


def test_a_reservation_whose_answer_was_lost_does_not_wait_out_its_lease(app, declare, worker, monkeypatch):
    job, exchange, lost = declare(concurrency_key="k").enqueue(n=7), type(app.store).exchange, []

    def lose_the_first_answer(store, done, claim):
        exchanged = exchange(store, done, claim)
        if exchanged.claimed and not lost:
            lost.append(exchanged)
            raise StoreError("The connection broke.")
        return exchanged

    monkeypatch.setattr(type(app.store), "exchange", lose_the_first_answer)
    with worker(lease="1h"):
        assert job.result(timeout=20) == 7
    assert lost
    assert job.get().attempt == 1
