"""`insert` and `reserve_ids`."""

from typing import Any

import pytest

from tenure.model.job import State, Template, join_tags
from tenure.store.conformance.arrange import (
    AWKWARD,
    add,
    add_many,
    batch,
    change,
    end,
    every_job,
    get,
    running,
    take,
)
from tenure.store.protocol import Batch, Changes, Done, Store


class Inserts:
    @pytest.mark.parametrize(
        "fields",
        [
            {},
            {"delay": 60.0, "deadline": 5.0},
            {"run_at": 4e9},
            {"run_at": 1e9, "deadline": 5.0},
            {"review": True},
            {"review": True, "delay": 60.0},
            {"priority": -7, "plain": False, "gated": True, "key": AWKWARD, "unique_key": AWKWARD},
            {"queue": AWKWARD, "task": AWKWARD, "tags": join_tags([AWKWARD]), "spec_json": '{"retries":1}'},
        ],
    )
    def test_job_is_made_as_its_template_says(self, store: Store, fields: dict[str, Any]) -> None:
        made = batch(args='{"b": 18446744073709551616, "a": "\\u0000é"}', **fields)
        inserted = store.insert([made])
        job = get(store, inserted.ids[0])
        assert job == made.template.job(job.id, made.args[0], job.created_at)
        assert job.state in (State.QUEUED, State.SCHEDULED)
        assert type(job.id) is int
        assert inserted.existing == []

    def test_ids_rise_in_the_order_of_the_calls(self, store: Store) -> None:
        arguments = [f'{{"n":{n}}}' for n in range(2100)]
        made = store.insert(
            [Batch(Template("z", "t"), arguments[:5]), Batch(Template("a", "t"), arguments[5:])]
        )
        assert [(job.id, job.args) for job in every_job(store)] == list(zip(made.ids, arguments, strict=True))

    def test_ids_are_one_series_and_are_never_reused(self, store: Store) -> None:
        first = add(store)
        store.commit(Changes(1, deleted_jobs=[get(store, first)]))
        series = [first, add(store), *store.reserve_ids(3), add(store), *store.reserve_ids(1)]
        assert series == sorted(set(series))
        assert len(series) == 7

    def test_many_of_the_largest_values_go_in_and_come_out(self, store: Store) -> None:
        large = '"' + "x" * (2**20 - 3)
        made = add_many(store, 18, args=large + 'a"')
        claimed = take(store)
        assert [job.args == large + 'a"' for job in claimed] == [True] * 18
        done = [Done(job.id, job.token, f'{large}{chr(97 + n)}"') for n, job in enumerate(claimed)]
        assert store.exchange(done, None).refused == []
        results = {job.id: job.result for job in store.load(made, [], payload=True).jobs}
        assert all(results[job.id] == job.result for job in done)

    def test_unique_key_gives_the_unfinished_job_that_has_it(self, store: Store) -> None:
        first = add(store, unique_key="k")
        calls = [batch(2), batch(unique_key="k"), batch(unique_key="j"), batch(unique_key="j", queue="other")]
        inserted = store.insert(calls)
        assert sorted(inserted.existing) == [2, 4]
        assert inserted.ids[2] == first
        assert inserted.ids[3] == inserted.ids[4]
        take(store)
        assert add(store, unique_key="k") == first
        assert len(every_job(store)) == 4

    def test_unique_key_is_free_once_its_job_ends_or_gives_it_up(self, store: Store) -> None:
        succeeded = running(store, unique_key="k")
        store.exchange([Done(succeeded.id, succeeded.token)], None)
        failed = end(store, add(store, unique_key="k"))
        released = change(store, add(store, unique_key="k"), unique_key=None)
        assert succeeded.id < failed.id < released.id < add(store, unique_key="k")
        assert failed.unique_key == "k"
