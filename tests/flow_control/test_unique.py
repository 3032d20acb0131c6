import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from tenure.model.attempt import Verdict


def test_an_unfinished_twin_is_returned_singly_and_in_bulk(app, declare, hand):
    task = declare(unique=True)
    k, twin, j = app.enqueue_many([task.prepare("k"), task.prepare(n=0), task.prepare("j")])
    assert (k.created, twin.created, j.created, twin.id) == (True, False, True, k.id)
    assert declare(unique=True).enqueue("k").created
    hand.claim()
    assert task.enqueue("k").id == k.id
    hand.end(k)
    assert task.enqueue("k").created


def test_racing_callers_get_one_real_job_when_the_first_rolls_back(app, declare, transaction):
    task, arrived = declare(unique="{key}"), threading.Barrier(20)

    def race(n):
        arrived.wait()
        return task.enqueue("k", n)

    with ThreadPoolExecutor(19) as pool:
        with contextlib.suppress(ZeroDivisionError), transaction() as connection:
            assert task.using(connection=connection).enqueue("k").created
            racing = pool.map(race, range(19))
            arrived.wait()
            raise ZeroDivisionError
        jobs = list(racing)
    assert {job.id for job in jobs} == {job.id for job in app.jobs.list()} == {jobs[0].id}
    assert sum(job.created for job in jobs) == 1


def test_bulks_in_opposite_orders_do_not_deadlock(app, declare):
    task, barrier = declare(unique="{key}"), threading.Barrier(2)

    def enqueue(keys):
        barrier.wait()
        return [job.id for job in app.enqueue_many(task.prepare(key) for key in keys)]

    with ThreadPoolExecutor(2) as pool:
        for n in range(10):
            forward, backward = pool.map(enqueue, [(f"k{n}", f"j{n}"), (f"j{n}", f"k{n}")])
            assert forward == backward[::-1]
    assert app.jobs.counts()["queued"] == 20


def test_a_twin_does_not_spoil_the_callers_transaction(app, declare, transaction):
    task = declare(unique=True)
    first = task.enqueue("k")
    with transaction() as connection:
        jobs = [task.using(connection=connection).enqueue(key) for key in "kjj"]
    assert [job.created for job in jobs] == [False, True, False]
    assert [job.id for job in jobs] == [first.id, jobs[1].id, jobs[1].id]
    assert app.jobs.counts()["queued"] == 2


def test_a_key_freed_at_the_start_stays_free_however_the_job_comes_back(app, declare, hand):
    task = declare(unique="{key}", unique_until="start")
    for verdict, delay in (
        (Verdict.FAILED, 0),
        (Verdict.CRASHED, None),
        (Verdict.RELEASED, None),
        (Verdict.SNOOZED, 0),
        (Verdict.PERMANENT, None),
    ):
        first = task.enqueue(verdict.name)
        assert not task.enqueue(verdict.name).created
        assert hand.start() == [first.id]
        twin = task.enqueue(verdict.name)
        assert twin.created
        if hand.end(first, verdict, delay=delay).final:
            assert app.jobs.retry(first) == 1
        assert task.enqueue(verdict.name).id == twin.id
        assert sorted(hand.start()) == [first.id, twin.id]


def test_a_failed_job_is_not_retried_beside_its_twin_but_others_are(app, declare, hand):
    task = declare(unique=True)
    failed = [task.enqueue("k"), task.enqueue("j")]
    hand.claim()
    for job in failed:
        hand.end(job, Verdict.PERMANENT)
    task.enqueue("k")
    assert app.jobs.retry(state="failed") == 1
    assert [job.get().state for job in failed] == ["failed", "queued"]
