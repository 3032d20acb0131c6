"""Lost answers, failovers, and clients that freeze inside a transaction."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from tenure.errors import CommitInDoubt, Conflict, StoreError
from tenure.store import Changes, Done, Record, State
from tenure.store.conformance.arrange import (
    add,
    add_many,
    batch,
    commits,
    ended,
    every_job,
    get,
    ids,
    running,
    take,
)
from tenure.store.mongodb import contention
from tenure.store.urls import open_store

pytestmark = pytest.mark.backends("mongodb")

NOT_PRIMARY = {"errorCode": 10107, "errorLabels": ["RetryableWriteError"]}
UNREPLICATED = {
    "writeConcernError": {"code": 89, "errmsg": "no answer from a secondary"},
    "errorLabels": ["RetryableWriteError"],
}


@pytest.mark.parametrize(
    ("command", "count", "how"),
    [
        ("insert", 1, UNREPLICATED),
        ("insert", 1, NOT_PRIMARY),
        ("insert", 3, {"closeConnection": True}),
        ("commitTransaction", 3, UNREPLICATED),
        ("commitTransaction", 3, {"closeConnection": True}),
    ],
)
def test_enqueue_rides_out_one_fault_and_makes_each_job_once(store, fail, command, count, how):
    fail(command, 1, **how)
    assert add_many(store, count) == ids(every_job(store))


@pytest.mark.parametrize(("command", "count"), [("insert", 1), ("commitTransaction", 3)])
def test_enqueue_whose_outcome_stays_unknown_says_so(store, fail, command, count):
    fail(command, 20, writeConcernError={"code": 64, "errmsg": "waiting for replication timed out"})
    with pytest.raises(CommitInDoubt):
        add_many(store, count)


def test_bulk_enqueue_that_fails_half_way_leaves_nothing(store, db):
    db.command("collMod", "tenure_job", validator={"task": {"$ne": "refused"}})
    with pytest.raises(StoreError, match="refused a request") as caught:
        store.insert([batch(1500), batch(args='{"private":1}', task="refused")])
    assert "private" not in str(caught.value)
    assert every_job(store) == []


def test_writes_that_replicate_slowly_count_once(store, fail):
    slow = {"writeConcernError": {"code": 50, "errmsg": "operation exceeded time limit"}}
    first, second = running(store), add(store)
    fail("update", 1, **slow)
    assert store.exchange([Done(first.id, first.token)], None).refused == []
    fail("update", 1, **slow)
    assert [(job.id, job.attempt) for job in take(store)] == [(second, 1)]
    fail("findAndModify", 1, **slow)
    store.commit(Changes(1, [ended(get(store, second), 1.0)]))
    assert [job.state for job in every_job(store)] == [State.SUCCEEDED, State.FAILED]


def test_silent_server_is_given_up_on(proxy):
    with contextlib.closing(open_store(proxy.url + "&retryReads=false", timeout=1)) as store:
        store.now()
        proxy.stall()
        with pytest.raises(StoreError, match="timed out"):
            store.now()
        proxy.restore()
        assert [add(store)] == ids(take(store))


@pytest.mark.parametrize("victim", ["claim", "renewal", "sweep"])
def test_frozen_transaction_is_aborted_by_whoever_it_holds_up(store, monkeypatch, wait_until, victim):
    held, queued = get(store, running(store).id), get(store, add(store))
    frozen, thawed, commit = threading.Event(), threading.Event(), contention._commit

    def freeze(session):
        frozen.set()
        thawed.wait()
        commit(session)

    monkeypatch.setattr(contention, "_commit", freeze)
    with ThreadPoolExecutor(1) as thread:
        stuck = thread.submit(
            store.commit, Changes(1, [replace(job, reason="late") for job in (held, queued)])
        )
        try:
            assert frozen.wait(20)
            if victim == "claim":
                assert ids(take(store)) == [queued.id]
            elif victim == "renewal":
                assert store.renew([(held.id, held.token)], 60) == [held.id]
            else:
                wait_until(lambda: commits(store, Changes(1, [ended(held, 1.0)])))
        finally:
            thawed.set()
        with pytest.raises(Conflict):
            stuck.result()
    assert [job.reason for job in every_job(store)] == [None, None]


def test_applications_own_idle_transaction_is_left_alone(store, db):
    with db.client.start_session() as session, session.start_transaction():
        store.put_record(Record("kind", "n", "mine", 1), session)
        until = time.monotonic() + 1.6
        while time.monotonic() < until:  # longer than one of Tenure's own may be idle
            assert not commits(store, Changes(2, records=[Record("kind", "n", "theirs")]))
    assert [record.value for record in store.records("kind")] == ["mine"]
