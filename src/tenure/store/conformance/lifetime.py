"""Migrations, the clock, closing, forks and wake-ups."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from msgspec.structs import replace

from tenure.model.job import State
from tenure.store.conformance.arrange import (
    add,
    at_once,
    eventually,
    every_job,
    get,
    ids,
    take,
)
from tenure.store.protocol import (
    Changes,
    Store,
)


class Lifetime:
    def test_store_has_the_whole_protocol(self, store: Store) -> None:
        assert isinstance(store, Store)
        assert isinstance(store.concurrent_writes, bool)
        assert store.describe().strip()
        assert store.migration_script().strip()

    def test_store_in_good_order_has_no_warnings(self, store: Store) -> None:
        assert store.warnings() == []
        add(store)
        take(store)
        assert store.warnings() == []

    def test_racing_migrators_apply_each_version_once(self, store: Store) -> None:
        applied = [version for versions in at_once(4, lambda _: store.migrate()) for version in versions]
        assert len(applied) == len(set(applied))
        job = add(store)
        assert store.migrate() == []
        assert ids(every_job(store)) == [job]

    def test_one_clock_in_epoch_seconds_stamps_everything(self, store: Store) -> None:
        before = store.now()
        job = get(store, add(store))
        assert 1e9 < before <= job.created_at <= store.load([], []).now <= store.now() < 1e10
        assert eventually(lambda: store.now() > before)

    def test_closed_store_stays_usable(self, store: Store) -> None:
        first = add(store)
        store.close()
        store.close()
        assert [first, add(store)] == ids(every_job(store))

    def test_forked_children_and_their_parent_all_write(self, store: Store) -> None:
        add(store)
        children = []
        for _ in range(2):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # about threads, which is the point
                child = os.fork()
            if not child:
                status = 1
                try:
                    add(store)
                    store.close()
                    status = 0
                finally:
                    os._exit(status)
            children.append(child)
        add(store)
        assert [os.waitpid(child, 0)[1] for child in children] == [0, 0]
        assert len(take(store)) == 4

    def test_listener_wakes_at_first_and_for_ready_jobs_and_then_stops(self, store: Store) -> None:
        later = add(store, delay=60)
        woken, stop = Event(), Event()

        def wakes(action: Callable[[], object]) -> bool:
            while woken.wait(0.1):
                woken.clear()
            action()
            return woken.wait(10)

        def promote() -> None:
            store.commit(Changes(1, [replace(get(store, later), state=State.QUEUED)], wake=True))

        with ThreadPoolExecutor(1) as thread:
            listening = thread.submit(store.listen, woken.set, stop)
            try:
                assert woken.wait(10)
                assert wakes(lambda: add(store))
                assert wakes(promote)
            finally:
                stop.set()
            listening.result(10)
