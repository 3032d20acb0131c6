"""The writes that a token guards: successes, renewals and entries."""

import pytest
from msgspec.structs import replace

from tenure.model.job import State
from tenure.store.conformance.arrange import (
    AWKWARD,
    add_many,
    change,
    commits,
    every_job,
    get,
    ids,
    requeue,
    running,
    take,
)
from tenure.store.protocol import Changes, Done, Entry, Store


class Fences:
    def test_success_ends_the_job_and_keeps_its_result_and_entry(self, store: Store) -> None:
        add_many(store, 3)
        claimed = take(store)
        entry = Entry(claimed[0].id, "log", AWKWARD)
        results = ['"$a \\\\ é"', None, "2"]
        done = [Done(job.id, job.token, result) for job, result in zip(claimed, results, strict=True)]
        done[0].entry = entry
        assert store.exchange(done, None).refused == []
        for job, held, result in zip(every_job(store), claimed, results, strict=True):
            assert (job.state, job.reason, job.result) == (State.SUCCEEDED, "completed", result)
            assert (job.token, job.expires_at) == (None, None)
            assert held.started_at <= (job.finished_at or 0) <= store.now()
            assert job.version > held.token
        assert store.entries(ids(claimed)) == [entry]

    def test_success_that_is_not_kept_deletes_the_job_and_its_entries(self, store: Store) -> None:
        job = running(store)
        store.append([(job.token, Entry(job.id, "step", "1"))])
        done = Done(job.id, job.token, keep=False, entry=Entry(job.id, "log", "x"))
        assert store.exchange([done], None).refused == []
        assert (every_job(store), store.entries([job.id])) == ([], [])
        assert store.exchange([done], None).refused == [job.id]

    def test_stale_worker_cannot_finish_a_reclaimed_job(self, store: Store) -> None:
        stale = running(store)
        requeue(store, stale.id)
        (fresh,) = take(store)
        assert fresh.token != stale.token
        before = get(store, stale.id)
        late = Done(stale.id, stale.token, "1")
        for done in late, replace(late, keep=False), replace(late, entry=Entry(stale.id, "log", "x")):
            neighbour = running(store)
            assert store.exchange([done, Done(neighbour.id, neighbour.token)], None).refused == [stale.id]
            assert get(store, neighbour.id).state is State.SUCCEEDED
        assert (get(store, stale.id), store.entries([stale.id])) == (before, [])

    def test_success_is_recorded_once(self, store: Store) -> None:
        job = running(store)
        store.exchange([Done(job.id, job.token, "1")], None)
        assert store.exchange([Done(job.id, job.token, "2")], None).refused == [job.id]
        assert get(store, job.id).result == "1"

    def test_success_of_a_job_that_is_not_plain_is_left_to_the_rules(self, store: Store) -> None:
        born, turned = running(store, plain=False), running(store)
        change(store, turned.id, plain=False)
        done = [Done(born.id, born.token), Done(turned.id, turned.token, keep=False)]
        assert sorted(store.exchange(done, None).refused) == [born.id, turned.id]
        assert [job.state for job in every_job(store)] == [State.RUNNING] * 2

    def test_renewal_moves_only_the_leases_that_stand(self, store: Store) -> None:
        held, lost = running(store), running(store)
        requeue(store, lost.id)
        take(store)
        before = get(store, lost.id)
        assert store.renew([(held.id, held.token), (lost.id, lost.token), (10**12, 1)], 500) == [held.id]
        assert get(store, held.id).expires_at == pytest.approx(store.now() + 500, abs=10)
        assert get(store, lost.id) == before
        assert ids(store.expiring([State.RUNNING], 100, 10)) == [lost.id]
        assert store.renew([], 1) == []
        assert store.exchange([Done(held.id, held.token)], None).refused == []

    def test_renewal_defeats_a_sweep_that_read_the_job_before_it(self, store: Store) -> None:
        job = running(store)
        read = get(store, job.id)
        store.renew([(job.id, job.token)], 60)
        assert not commits(store, Changes(1, [replace(read, state=State.QUEUED, token=None)]))

    def test_entry_is_appended_once_and_never_replaced(self, store: Store) -> None:
        job = running(store)
        first, other = Entry(job.id, AWKWARD, AWKWARD), Entry(job.id, AWKWARD, "other")
        assert store.append([(job.token, first), (job.token, other)]) == [True, False]
        assert store.append([(job.token, other), (job.token, first)]) == [False, True]
        assert store.entries([job.id]) == [first]
        assert store.append([]) == []

    def test_stale_worker_cannot_append(self, store: Store) -> None:
        held, lost = running(store), running(store)
        old = Entry(lost.id, "old", "1")
        store.append([(lost.token, old)])
        requeue(store, lost.id)
        take(store)
        entries = [(lost.token, Entry(lost.id, "new", "1")), (held.token, Entry(held.id, "new", "1"))]
        assert store.append([*entries, (lost.token, old)]) == [False, True, False]
        assert store.entries([lost.id]) == [old]
