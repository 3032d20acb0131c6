"""`commit` and `put_record`."""

from typing import Any

import pytest
from msgspec.structs import replace

from tenure.errors import Conflict
from tenure.model.job import State, Template
from tenure.store.conformance.arrange import (
    AWKWARD,
    add,
    add_many,
    commits,
    end,
    ended,
    every_job,
    get,
    ids,
    record,
    requeue,
    take,
)
from tenure.store.protocol import MUTABLE, Changes, Entry, Record, Store

STAMP = 2**62 - 1


class Commits:
    def test_commit_writes_every_mutable_field_and_no_other(self, store: Store) -> None:
        before = get(store, add(store, '{"a":1}', key="k", unique_key="u"))
        fields: dict[str, Any] = {
            "state": State.BLOCKED,
            "run_at": 1.5,
            "expires_at": 2.5,
            "started_at": 3.5,
            "finished_at": None,
            "attempt": 4,
            "token": 5,
            "worker": "w",
            "plain": False,
            "unique_key": "v",
            "line": AWKWARD,
            "reason": "why",
            "status_json": '{"failures":1}',
            "result": '"$r"',
        }
        assert set(fields) == set(MUTABLE)
        store.commit(Changes(1, [replace(before, **fields, args="", queue="other", priority=9, tags="x")]))
        assert get(store, before.id) == replace(before, **fields, version=before.version + 1)
        store.commit(Changes(1, [replace(before, version=before.version + 1)]))
        assert get(store, before.id) == replace(before, version=before.version + 2)

    def test_final_job_can_be_revived_and_claimed(self, store: Store) -> None:
        failed = end(store, add(store, '{"a":1}'))
        assert (failed.state, take(store)) == (State.FAILED, [])
        assert requeue(store, failed.id).version == failed.version + 1
        assert [(job.id, job.args) for job in take(store)] == [(failed.id, '{"a":1}')]

    def test_new_jobs_are_stored_as_given(self, store: Store) -> None:
        (job_id,) = store.reserve_ids(1)
        job = replace(Template("q", "t", key="k").job(job_id, '{"a":1}', store.now()), parent=2**40)
        store.commit(Changes(1, new_jobs=[job]))
        assert get(store, job_id) == job
        assert ids(take(store)) == [job_id]

    def test_deleted_jobs_take_their_entries_along(self, store: Store) -> None:
        final, queued, kept = add_many(store, 3)
        store.commit(Changes(1, entries=[Entry(job, "e", "1") for job in (final, queued, kept)]))
        store.commit(Changes(1, deleted_jobs=[end(store, final), get(store, queued)]))
        assert ids(every_job(store)) == [kept]
        assert store.entries([final, queued, kept]) == [Entry(kept, "e", "1")]

    def test_entries_are_written_or_deleted_whatever_is_there(self, store: Store) -> None:
        job = add(store)
        store.commit(Changes(1, entries=[Entry(job, "a", "1")], new_entries=[Entry(job, "b", "1")]))
        store.commit(Changes(1, entries=[Entry(job, "a", "2"), Entry(job, "b", None), Entry(job, "c", None)]))
        assert store.entries([job]) == [Entry(job, "a", "2")]

    def test_record_is_made_changed_and_deleted_by_version(self, store: Store) -> None:
        def write(value: str | None, version: int, stamp: int, due_at: float | None = None) -> bool:
            return commits(store, Changes(stamp, records=[Record("kind", AWKWARD, value, version, due_at)]))

        assert not write("1", 5, 6)
        assert write(None, 0, 6)
        assert write("1", 0, STAMP, 1.5)
        assert record(store, "kind", AWKWARD) == Record("kind", AWKWARD, "1", STAMP, 1.5)
        assert not any(write(value, version, 7) for value in ("2", None) for version in (0, STAMP - 1))
        assert write("$2", STAMP, 7)
        assert record(store, "kind", AWKWARD) == Record("kind", AWKWARD, "$2", 7)
        assert write(None, 7, 8)
        assert record(store, "kind", AWKWARD) is None

    def test_put_record_writes_whatever_is_there(self, store: Store) -> None:
        for written in Record("kind", "n", "1", STAMP, 1.5), Record("kind", "n", "2", 3):
            store.put_record(written)
            assert store.records("kind") == [written]

    @pytest.mark.parametrize(
        "cause", ["job", "gone", "deleted", "record", "absent", "entry", "unique", "revived"]
    )
    def test_one_conflict_undoes_the_whole_commit(self, store: Store, cause: str) -> None:
        twin = end(store, add(store, unique_key="u"))
        good, doomed, other = (get(store, job) for job in (*add_many(store, 2), add(store, unique_key="u")))
        store.commit(Changes(5, records=[Record("kind", "there", "1")], entries=[Entry(other.id, "e", "1")]))
        fresh, spare = (Template("q", "t").job(job, "{}", 1.0) for job in store.reserve_ids(2))
        stale = replace(other, version=other.version + 1)
        changes = Changes(
            6,
            [replace(good, attempt=1)],
            [fresh],
            [doomed],
            [Record("kind", "new", "1")],
            [Entry(good.id, "a", "1")],
            [Entry(good.id, "b", "1")],
        )
        causes: dict[str, tuple[list[Any], object]] = {
            "job": (changes.jobs, stale),
            "gone": (changes.jobs, spare),
            "deleted": (changes.deleted_jobs, stale),
            "record": (changes.records, Record("kind", "there", "2", 4)),
            "absent": (changes.records, Record("kind", "there", None, 0)),
            "entry": (changes.new_entries, Entry(other.id, "e", "1")),
            "unique": (changes.new_jobs, replace(spare, unique_key="u")),
            "revived": (changes.jobs, replace(twin, state=State.QUEUED, finished_at=None)),
        }

        def contents() -> object:
            return every_job(store), store.records("kind"), store.entries([good.id])

        before, (part, spoiler) = contents(), causes[cause]
        part.append(spoiler)
        with pytest.raises(Conflict):
            store.commit(changes)
        assert contents() == before
        part.pop()
        store.commit(changes)
        assert ids(every_job(store)) == [twin.id, good.id, other.id, fresh.id]

    def test_lone_job_cannot_be_revived_beside_its_twin(self, store: Store) -> None:
        failed = end(store, add(store, unique_key="u"))
        add(store, unique_key="u")
        with pytest.raises(Conflict):
            requeue(store, failed.id)

    def test_unique_key_can_change_hands_within_one_commit(self, store: Store) -> None:
        failed = end(store, add(store, unique_key="u"))
        holder = get(store, add(store, unique_key="u"))
        store.commit(Changes(1, [replace(failed, state=State.QUEUED, finished_at=None), ended(holder, 1.0)]))
        assert add(store, unique_key="u") == failed.id
        heir = Template("q", "t", unique_key="u").job(store.reserve_ids(1)[0], "{}", 1.0)
        store.commit(Changes(1, [ended(get(store, failed.id), 1.0)], [heir]))
        assert add(store, unique_key="u") == heir.id
