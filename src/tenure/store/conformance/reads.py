"""Reads, and `purge`."""

from typing import Any

from msgspec.structs import replace

from tenure.model.job import UNFINISHED, State, Template, join_tags
from tenure.store.conformance.arrange import (
    AWKWARD,
    add,
    add_many,
    change,
    end,
    ended,
    every_job,
    get,
    ids,
    running,
)
from tenure.store.protocol import Changes, Count, Done, Entry, Query, Record, Store


class Reads:
    def test_load_gives_what_exists_and_the_payload_only_on_request(self, store: Store) -> None:
        job = running(store, args='{"a":1}')
        store.exchange([Done(job.id, job.token, "2")], None)
        queued = add(store)
        store.put_record(Record("a", "b", "1", 1))
        loaded = store.load([job.id, queued, 10**12], [("a", "b"), ("a", "c"), ("ab", "")])
        assert sorted((one.id, one.args, one.result) for one in loaded.jobs) == [
            (job.id, "", None),
            (queued, "", None),
        ]
        assert loaded.records == [Record("a", "b", "1", 1)]
        assert (get(store, job.id).args, get(store, job.id).result) == ('{"a":1}', "2")

    def test_find_and_counts_apply_every_condition(self, store: Store) -> None:
        a, b, c = store.reserve_ids(3)
        jobs = [
            Template("q", "t", key="k", unique_key="u", tags=join_tags(["x", AWKWARD])).job(
                a, '{"n":1}', 10.0
            ),
            Template("r", "t", key="k", unique_key="v", tags=join_tags(["x"])).job(b, '{"n":2,"N":1}', 20.0),
            replace(Template("r", AWKWARD, delay=5).job(c, "{}", 30.0), parent=a),
        ]
        store.commit(Changes(1, new_jobs=jobs))
        store.commit(Changes(1, [replace(ended(jobs[1], 25.0), reason="why", worker="w")]))
        for query, expected in [
            (Query(), [a, b, c]),
            (Query(ids=[c, b, 10**12]), [b, c]),
            (Query(ids=[]), []),
            (Query(states=[State.FAILED, State.SCHEDULED]), [b, c]),
            (Query(states=[]), []),
            (Query(queues=["r"]), [b, c]),
            (Query(queues=[]), []),
            (Query(tasks=[AWKWARD]), [c]),
            (Query(queues=["r"], tasks=["t"]), [b]),
            (Query(reason="why"), [b]),
            (Query(worker="w"), [b]),
            (Query(parent=a), [c]),
            (Query(key="k"), [a, b]),
            (Query(key="k", states=UNFINISHED), [a]),
            (Query(unique_keys=["u", "v"]), [a, b]),
            (Query(unique_keys=["u", "v"], states=UNFINISHED), [a]),
            (Query(tags_contain=["\nx\n"]), [a, b]),
            (Query(tags_contain=["\nx\n", AWKWARD]), [a]),
            (Query(args_contain=['"n":1']), [a]),
            (Query(args_contain=["."]), []),
            (Query(args_contain=["%"]), []),
            (Query(created_before=20.0), [a]),
            (Query(created_after=20.0), [c]),
            (Query(due_before=35.0), [a, b]),
            (Query(id_above=a, id_below=c), [b]),
        ]:
            assert ids(store.find(query, 10)) == expected, query
            assert sum(count.jobs for count in store.counts(query)) == len(expected), query

    def test_find_pages_by_id_from_either_end(self, store: Store) -> None:
        made = add_many(store, 4, args='{"a":1}')
        end(store, made[1])
        end(store, made[3])
        assert ids(store.find(Query(), 3)) == made[:3]
        assert ids(store.find(Query(), 3, newest_first=True)) == made[:0:-1]
        assert [store.find(Query(), 1, payload=flag)[0].args for flag in (False, True)] == ["", '{"a":1}']

    def test_counts_group_by_state_queue_and_task(self, store: Store) -> None:
        for run_at in 20.0, 10.0:
            add(store, run_at=run_at)
        add(store, run_at=30.0, task="u")
        end(store, add(store, run_at=5.0))
        assert sorted(store.counts(Query()), key=lambda count: count.oldest) == [
            Count(State.FAILED, "q", "t", 1, 5.0),
            Count(State.QUEUED, "q", "t", 2, 10.0),
            Count(State.QUEUED, "q", "u", 1, 30.0),
        ]

    def test_counts_stop_at_the_cap(self, store: Store) -> None:
        for task in "tuvtu":
            add(store, task=task)
        end(store, add(store))
        queued = Query(states=[State.QUEUED])
        totals = [
            sum(count.jobs for count in store.counts(query, cap))
            for query in (queued, Query())
            for cap in (3, 9)
        ]
        assert totals == [3, 5, 3, 6]

    def test_lanes_are_the_queues_and_tasks_with_queued_jobs(self, store: Store) -> None:
        assert store.lanes() == []
        for queue, task in ("a", "t"), ("a", "t"), ("a", "u"), ("b", "t"):
            add(store, queue=queue, task=task)
        add(store, queue="later", delay=60)
        assert sorted(store.lanes()) == [("a", "t"), ("a", "u"), ("b", "t")]

    def test_expiring_gives_the_first_of_each_state(self, store: Store) -> None:
        held = running(store)
        third, first, second = (add(store, delay=delay) for delay in (300, 100, 200))
        add(store)
        review = add(store, review=True)
        assert ids(store.expiring(UNFINISHED, 0, 10)) == [review]
        assert ids(store.expiring([State.SCHEDULED], 250, 10)) == [first, second]
        assert ids(store.expiring([State.SCHEDULED], 350, 10)) == [first, second, third]
        assert sorted(ids(store.expiring([State.SCHEDULED, State.RUNNING], 350, 1))) == [held.id, first]

    def test_waiters_come_by_line_in_the_order_of_a_claim(self, store: Store) -> None:
        def wait(line: str, **fields: Any) -> int:
            return change(store, add(store, **fields), state=State.BLOCKED, line=line).id

        _, early, twin, high = wait("a"), wait("a", run_at=1.0), wait("a", run_at=1.0), wait("a", priority=1)
        other = wait(AWKWARD)
        change(store, wait(AWKWARD), line=None)
        wait("unasked")
        found = store.waiters({"a": 3, AWKWARD: 5, "empty": 1})
        assert ids(job for job in found if job.line == "a") == [high, early, twin]
        assert ids(job for job in found if job.line != "a") == [other]
        assert store.waiters({}) == store.waiters({"a": 0}) == []

    def test_oldest_gives_each_key_its_first_unfinished_jobs(self, store: Store) -> None:
        done = running(store, key="a")
        store.exchange([Done(done.id, done.token)], None)
        first = add(store, key="a", delay=60)
        second = add(store, key="a", priority=9)
        add(store, key="a")
        other = add(store, key=AWKWARD)
        end(store, add(store, key="ended"))
        assert sorted(ids(store.oldest({"a": 2, AWKWARD: 5, "ended": 1, "none": 1}))) == [
            first,
            second,
            other,
        ]
        assert store.oldest({}) == []

    def test_records_come_by_name_or_by_due_time(self, store: Store) -> None:
        now = store.now()
        for name, due_at in ("c", now - 20), ("", None), ("b", now + 100), ("a", now - 10):
            store.put_record(Record("kind", name, "1", 1, due_at))
        store.put_record(Record("kinder", "z", "1", 1, now - 30))

        def names(**options: Any) -> list[str]:
            return [found.name for found in store.records("kind", **options)]

        assert names() == ["", "a", "b", "c"]
        assert names(limit=2) == ["", "a"]
        assert names(within=0) == ["c", "a"]
        assert names(within=200) == ["c", "a", "b"]
        assert names(within=200, limit=1) == ["c"]

    def test_entries_are_chosen_by_job_and_by_a_literal_prefix(self, store: Store) -> None:
        job, other = add_many(store, 2)
        names = ["a", "a.1", "ab", "A.", AWKWARD + "\U0001f600"]
        store.commit(Changes(1, entries=[Entry(one, name, "1") for one in (job, other) for name in names]))
        for prefix in "", "a", "a.", "%", AWKWARD:
            found = sorted((entry.job, entry.name) for entry in store.entries([job], prefix))
            assert found == sorted((job, name) for name in names if name.startswith(prefix))
        assert len(store.entries([job, other], "ab")) == 2
        assert store.entries([]) == []

    def test_purge_deletes_old_jobs_of_one_state_with_their_entries(self, store: Store) -> None:
        old = [end(store, job, ago=100).id for job in add_many(store, 3)]
        kept = [end(store, add(store)).id, end(store, add(store), State.CANCELLED, ago=100).id, add(store)]
        store.commit(Changes(1, entries=[Entry(job, "e", "1") for job in old + kept]))
        assert [store.purge(State.FAILED, 50, 2) for _ in range(3)] == [2, 1, 0]
        assert ids(every_job(store)) == sorted(entry.job for entry in store.entries(old + kept)) == kept
