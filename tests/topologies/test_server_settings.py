"""PostgreSQL databases and roles whose defaults are not the usual ones."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure import ConfigurationError, StoreError
from tenure.store import Done
from tenure.store.conformance.arrange import AWKWARD, add, add_many, at_once, every_job, get, ids, take
from tenure.store.postgres.database import _MIGRATION_LOCK

pytestmark = pytest.mark.backends("postgres")


@pytest.fixture
def default(admin):
    return lambda setting: admin.execute(f"alter database {admin.info.dbname} set {setting}")


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_racing_writers_never_fail_under_a_stricter_isolation_level(url, store_on, default, level):
    default(f"default_transaction_isolation = '{level}'")
    store = store_on(url)
    made = add_many(store, 200)

    def work(_):
        mine = []
        while claimed := take(store, 2):
            add(store, task="twin", unique_key=str(claimed[0].id // 20))
            assert store.exchange([Done(job.id, job.token) for job in claimed], None).refused == []
            mine += ids(claimed)
        return mine

    assert sorted(job for mine in at_once(6, work) for job in mine) == made


def test_commit_is_flushed_though_the_default_says_not_to(url, store_on, admin, default):
    default("synchronous_commit = off")
    store = store_on(url)
    store.migrate()
    admin.execute("alter table tenure.job add column mode text default current_setting('synchronous_commit')")
    add(store)
    assert admin.execute("select mode from tenure.job").fetchall() == [("on",)]


def test_text_and_times_come_back_exactly_under_old_fashioned_defaults(url, store_on, default):
    default("standard_conforming_strings = off")
    default("extra_float_digits = 0")
    store, text, at = store_on(url), f"{AWKWARD} $1 $2 \\' '); --", 1_700_000_000.1234567
    job = add(store, text, tags=text, run_at=at)
    for found in get(store, job), *every_job(store):
        assert (found.args, found.tags, found.run_at) == (text, text, at)


def test_time_limits_end_a_request_cleanly_but_not_the_wait_for_a_migration(
    url, store_on, admin, default, wait_until
):
    default("statement_timeout = '500ms'")
    store = store_on(url)
    waited = "select from pg_locks where not granted and waitstart < clock_timestamp() - interval '700ms'"
    with ThreadPoolExecutor(1) as thread, admin.transaction():
        admin.execute("select pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
        migration = thread.submit(store.migrate)
        wait_until(lambda: migration.done() or admin.execute(waited).rowcount)
    assert migration.result() == [1]
    with admin.transaction():
        admin.execute("lock tenure.job")
        with pytest.raises(StoreError, match="statement timeout") as caught:
            add(store)
    assert caught.type is StoreError
    assert [add(store)] == ids(every_job(store))


def test_database_that_cannot_hold_all_text_is_refused(server, admin, store_on):
    name = f"{admin.info.dbname}_latin"
    admin.execute(f"create database {name} encoding 'LATIN1' template template0")
    try:
        with pytest.raises(ConfigurationError, match=r"LATIN1.*--encoding UTF8"):
            store_on(server.url(name)).now()
    finally:
        server.drop(name)
