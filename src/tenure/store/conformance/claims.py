"""What a claim takes, in which order, and what it does to a job."""

import pytest

from tenure.model.job import State
from tenure.store.conformance.arrange import (
    AWKWARD,
    add,
    add_many,
    batch,
    change,
    claim,
    end,
    get,
    ids,
    requeue,
    running,
    take,
)
from tenure.store.protocol import PAUSE, Changes, Claimed, Done, Record, Store


class Claims:
    def test_claim_starts_an_attempt_under_a_lease(self, store: Store) -> None:
        before = get(store, add(store, '{"a":1}', priority=3, plain=False, spec_json='{"retries":1}'))
        before = change(store, before.id, status_json='{"failures":1}', attempt=1)
        (claimed,) = take(store, worker=AWKWARD, lease=30.0)
        job = get(store, before.id)
        assert job.started_at is not None
        assert before.created_at <= job.started_at <= store.now()
        assert job.expires_at == pytest.approx(job.started_at + 30, abs=0.5)
        assert job.token == job.version > before.version
        assert (job.state, job.attempt, job.worker) == (State.RUNNING, 2, AWKWARD)
        assert claimed == Claimed(*(getattr(job, name) for name in Claimed.__struct_fields__))
        assert take(store) == []

    def test_gated_job_is_only_reserved(self, store: Store) -> None:
        gated, free = add(store, gated=True), add(store)
        claimed = take(store)
        assert [(job.id, job.gated, job.attempt) for job in claimed] == [(gated, True, 0), (free, False, 1)]
        job = get(store, gated)
        assert (job.state, job.attempt, job.started_at, job.worker) == (State.BLOCKED, 0, None, "w")
        assert job.token == job.version == claimed[0].token
        assert job.expires_at == pytest.approx(store.now() + 60, abs=10)

    def test_order_is_priority_then_due_time_then_id_across_tasks(self, store: Store) -> None:
        low = add(store, priority=-1, run_at=1e9)
        late = add(store, run_at=1e9 + 1)
        early = [add(store, task=task, run_at=1e9) for task in "utu"]
        high = add(store, task="u", priority=5)
        assert ids(take(store, 3, tasks=["t", "u"])) == [high, *early[:2]]
        assert ids(take(store, 1, tasks=["t", "u"])) == early[2:]
        assert ids(take(store, tasks=["t", "u"])) == [late, low]

    def test_order_holds_when_one_task_has_most_of_the_oldest_jobs(self, store: Store) -> None:
        tasks = [f"t{number}" for number in range(20)]
        order = ["t0"] * 25 + ["t1"] + ["t0"] * 40 + tasks * 3
        added = store.insert([batch(task=task) for task in order]).ids
        for start in range(0, len(order), 30):
            assert ids(take(store, 30, tasks=tasks)) == added[start : start + 30]

    def test_order_holds_among_hundreds_of_tasks(self, store: Store) -> None:
        tasks = [f"t{n}" for n in range(250)]
        made = store.insert([batch(task=task) for task in tasks]).ids
        assert ids(take(store, 120, tasks=tasks)) == made[:120]

    @pytest.mark.parametrize("queues", [None, ["c", "a", "b", "empty"]])
    def test_queues_take_turns_by_name(self, store: Store, queues: list[str] | None) -> None:
        a, b, c = (add_many(store, 2, queue=queue) for queue in "abc")
        assert ids(take(store, 1, queues=queues, after="a")) == b[:1]
        assert ids(take(store, 3, queues=queues, after="b")) == [*c, a[0]]
        assert ids(take(store, queues=queues, after="a")) == [b[1], a[1]]

    def test_claim_takes_only_queued_jobs_of_its_own_queues_and_tasks(self, store: Store) -> None:
        add(store, task="unknown")
        add(store, queue="other")
        add(store, delay=60)
        end(store, add(store))
        for state in State.BLOCKED, State.WAITING:
            change(store, add(store), state=state)
        mine = add(store, queue=AWKWARD, task=AWKWARD)
        assert take(store, queues=[]) == take(store, tasks=[]) == take(store, 0) == []
        assert ids(take(store, queues=["q", AWKWARD], tasks=["t", AWKWARD])) == [mine]

    def test_paused_queues_are_passed_over(self, store: Store) -> None:
        paused, other = add(store, queue="a"), add(store, queue="b")
        store.put_record(Record(PAUSE, "a", "{}", 1))
        store.put_record(Record(PAUSE, "", "{}", 1))
        assert take(store) == []
        store.commit(Changes(2, records=[Record(PAUSE, "", None, 1)]))
        assert take(store, queues=["a"]) == []
        assert ids(take(store)) == [other]
        store.commit(Changes(2, records=[Record(PAUSE, "a", None, 1)]))
        assert ids(take(store)) == [paused]

    def test_skipped_keys_hide_nothing_behind_them(self, store: Store) -> None:
        skipped = add_many(store, 3, key=AWKWARD)
        others = [add(store, key="other"), add(store)]
        assert ids(take(store, 2, skip_keys=[AWKWARD])) == others
        assert ids(take(store)) == skipped

    @pytest.mark.parametrize("order", [1, -1])
    def test_two_attempts_in_one_exchange_record_only_the_live_one(self, store: Store, order: int) -> None:
        stale = running(store)
        requeue(store, stale.id)
        (live,) = take(store)
        done = [Done(job.id, job.token, text) for job, text in [(stale, '"stale"'), (live, '"live"')]]
        store.exchange(done[::order], None)
        assert get(store, live.id).result == '"live"'

    def test_one_exchange_records_and_claims(self, store: Store) -> None:
        first = running(store)
        second = add(store)
        exchanged = store.exchange([Done(first.id, first.token)], claim())
        assert (exchanged.refused, ids(exchanged.claimed)) == ([], [second])
        assert get(store, first.id).state is State.SUCCEEDED
