"""Writes that are part of the caller's own transaction."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager

import pytest
from msgspec.structs import replace

from tenure.errors import ConfigurationError
from tenure.store.conformance.arrange import (
    add,
    batch,
    commits,
    every_job,
    ids,
    running,
    take,
)
from tenure.store.protocol import (
    Changes,
    Entry,
    Record,
    Store,
)

Begin = Callable[[], AbstractContextManager[object]]


class _RollBack(Exception):
    pass


class ConnectionConformance:
    """Subclass this with a `store` fixture and a `begin` fixture.

    `with begin() as connection` opens a transaction, commits it at the end, and rolls back on an error.
    """

    @pytest.fixture(autouse=True)
    def _migrated(self, store: Store) -> None:
        store.migrate()

    def test_writes_are_invisible_until_the_caller_commits(self, store: Store, begin: Begin) -> None:
        job = running(store)
        entry, written = Entry(job.id, "receipt", "1"), Record("kind", "n", "1", 1)
        with begin() as connection:
            made = store.insert([batch(2)], connection).ids
            assert store.append([(job.token, entry)], connection) == [True]
            store.put_record(written, connection)
            assert (ids(every_job(store)), store.entries([job.id]), store.records("kind")) == (
                [job.id],
                [],
                [],
            )
        assert (ids(take(store)), store.entries([job.id]), store.records("kind")) == (
            made,
            [entry],
            [written],
        )

    def test_writes_are_gone_when_the_caller_rolls_back(self, store: Store, begin: Begin) -> None:
        job = running(store)
        with contextlib.suppress(_RollBack), begin() as connection:
            store.insert([batch(), batch(unique_key="u")], connection)
            store.append([(job.token, Entry(job.id, "receipt", "1"))], connection)
            store.put_record(Record("kind", "n", "1", 1), connection)
            raise _RollBack
        assert (ids(every_job(store)), store.entries([job.id]), store.records("kind")) == ([job.id], [], [])
        assert store.insert([batch(unique_key="u")]).existing == []

    def test_duplicate_unique_key_does_not_abort_the_transaction(self, store: Store, begin: Begin) -> None:
        old = add(store, unique_key="old")
        with begin() as connection:
            (new,) = store.insert([batch(unique_key="new")], connection).ids
            again = store.insert([batch(unique_key="old"), batch(unique_key="new"), batch()], connection)
        assert (again.ids[:2], sorted(again.existing)) == ([old, new], [0, 1])
        assert ids(every_job(store)) == again.ids

    def test_racing_transactions_share_a_unique_key(self, store: Store, begin: Begin) -> None:
        def second() -> list[int]:
            with begin() as connection:
                return store.insert([batch(unique_key="u")], connection).ids

        with ThreadPoolExecutor(1) as thread:
            with begin() as connection:
                made = store.insert([batch(unique_key="u")], connection).ids
                waiting = thread.submit(second)
                assert not wait([waiting], 0.2).done
            assert waiting.result(20) == made == ids(every_job(store))

    def test_refused_entry_does_not_abort_the_transaction(self, store: Store, begin: Begin) -> None:
        job = running(store)
        taken, free = Entry(job.id, "taken", "1"), Entry(job.id, "free", "1")
        store.append([(job.token, taken)])
        with begin() as connection:
            entries = [(job.token + 1, free), (job.token, replace(taken, value="2")), (job.token, taken)]
            assert store.append(entries, connection) == [False, False, True]
            made = store.insert([batch()], connection).ids
        assert (store.entries([job.id]), ids(take(store))) == ([taken], made)

    def test_entry_in_an_open_transaction_blocks_its_twin_but_not_its_job(
        self, store: Store, begin: Begin
    ) -> None:
        job = running(store)
        receipt = Entry(job.id, "receipt", "mine")
        tombstone = Changes(1, new_entries=[replace(receipt, value="theirs")])
        with ThreadPoolExecutor(1) as thread:
            with begin() as connection:
                assert store.append([(job.token, receipt)], connection) == [True]
                rival = thread.submit(commits, store, tombstone)
                if store.concurrent_writes:
                    assert not rival.result(10)
                    assert thread.submit(store.renew, [(job.id, job.token)], 60).result(10) == [job.id]
            assert not rival.result(10)
        assert store.entries([job.id]) == [receipt]

    def test_object_that_cannot_carry_a_write_is_refused(self, store: Store) -> None:
        with pytest.raises(ConfigurationError, match="connection="):
            store.insert([batch()], "not a connection")
        assert every_job(store) == []
