"""The promises that hold only if a check and its write are one step."""

from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from tenure.model.job import Job, State
from tenure.store.conformance.arrange import (
    add,
    add_many,
    at_once,
    batch,
    commits,
    ended,
    every_job,
    get,
    ids,
    running,
    take,
)
from tenure.store.protocol import Changes, Claimed, Done, Entry, Query, Record, Store

THREADS = 6
ROUNDS = 12


class Races:
    def test_no_job_goes_to_two_claims(self, store: Store) -> None:
        made = add_many(store, 240)

        def drain(number: int) -> list[int]:
            got: list[int] = []
            while claimed := take(store, 1 + number, worker=f"w{number}"):
                assert len(claimed) <= 1 + number
                got += ids(claimed)
            return got

        shares = at_once(THREADS, drain)
        assert sorted(job for share in shares for job in share) == made
        winners = {job: (f"w{number}", 1) for number, share in enumerate(shares) for job in share}
        assert {job.id: (job.worker, job.attempt) for job in every_job(store)} == winners

    def test_racing_inserts_get_different_ids(self, store: Store) -> None:
        shares = at_once(THREADS, lambda n: [job for _ in range(5) for job in add_many(store, 1 + n % 2)])
        assert all(share == sorted(share) for share in shares)
        assert sorted(job for share in shares for job in share) == ids(every_job(store))

    def test_bulk_insert_is_seen_whole_or_not_at_all(self, store: Store) -> None:
        store.migrate()
        seen = set()
        with ThreadPoolExecutor(1) as thread:
            inserting = thread.submit(store.insert, [batch(1500), batch(1500)])
            while not inserting.done():
                seen.add(len(store.find(Query(), 1, newest_first=True)) and store.counts(Query())[0].jobs)
        assert seen <= {0, len(inserting.result().ids)}

    def test_racing_callers_share_unique_keys_in_whatever_order_they_name_them(self, store: Store) -> None:
        def race(keys: list[str]) -> None:
            def insert(number: int) -> tuple[list[int], int]:
                step = 1 if number % 2 else -1
                inserted = store.insert([batch(unique_key=key) for key in keys[::step]])
                return inserted.ids[::step], len(keys) - len(inserted.existing)

            results = at_once(THREADS, insert)
            assert all(found == results[0][0] for found, _ in results)
            assert sum(created for _, created in results) == len(keys)

        for number in range(4):
            race([f"k{number}", f"j{number}"])
            race([f"alone{number}"])
        assert len(every_job(store)) == 12

    def test_no_update_of_a_job_or_record_is_lost(self, store: Store) -> None:
        job_id = add(store)

        def count(number: int) -> None:
            for turn in range(6):
                while True:
                    loaded = store.load([job_id], [("kind", "n")])
                    old = loaded.records[0] if loaded.records else Record("kind", "n", "0")
                    changes = Changes(1 + number * 100 + turn)
                    if number % 3 != 0:
                        changes.jobs = [replace(job, attempt=job.attempt + 1) for job in loaded.jobs]
                    if number % 3 != 1:
                        changes.records = [replace(old, value=str(int(old.value or "") + 1))]
                    if commits(store, changes):
                        break

        at_once(THREADS, count)
        assert get(store, job_id).attempt == 24
        assert [found.value for found in store.records("kind")] == ["24"]

    def test_success_and_sweep_never_both_win(self, store: Store) -> None:
        def race(job: Job) -> None:
            def act(number: int) -> bool:
                if number:
                    return commits(store, Changes(1, [ended(job, 1.0)]))
                return not store.exchange([Done(job.id, job.token or 0)], None).refused

            succeeded, swept = at_once(2, act)
            assert succeeded != swept
            assert get(store, job.id).state is (State.FAILED if swept else State.SUCCEEDED)

        for _ in range(ROUNDS):
            race(get(store, running(store).id))

    def test_no_entry_is_appended_after_the_token_was_taken(self, store: Store) -> None:
        def race(job: Claimed) -> None:
            def act(number: int) -> int:
                if not number:
                    return store.append([(job.token, Entry(job.id, "step", "1"))])[0]
                while not commits(store, Changes(1, [ended(get(store, job.id), 1.0)])):
                    pass
                return len(store.entries([job.id]))

            appended, seen_after_the_end = at_once(2, act)
            assert appended == seen_after_the_end == len(store.entries([job.id]))

        for _ in range(ROUNDS):
            race(running(store))

    def test_one_of_many_writers_makes_a_new_entry(self, store: Store) -> None:
        job = running(store)

        def write(number: int) -> bool:
            entry = Entry(job.id, "receipt", str(number))
            if number % 2:
                return store.append([(job.token, entry)])[0]
            return commits(store, Changes(1, new_entries=[entry]))

        won = at_once(THREADS, write)
        assert won.count(True) == 1
        assert store.entries([job.id]) == [Entry(job.id, "receipt", str(won.index(True)))]

    def test_racing_purges_count_each_job_once(self, store: Store) -> None:
        add_many(store, 200)
        store.commit(Changes(1, [ended(job, 1.0) for job in every_job(store)]))
        assert sum(at_once(3, lambda _: sum(iter(lambda: store.purge(State.FAILED, 1, 15), 0)))) == 200
        assert every_job(store) == []
