"""A primary dies under load, and another server takes its place."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.clusters import PostgresPair, ReplicaSet
from tenure import CommitInDoubt
from tenure.store.conformance.arrange import add


@pytest.mark.parametrize("kind", [PostgresPair, ReplicaSet])
def test_failover_under_load_loses_no_acknowledged_job_and_makes_none_twice(kind, load_on):
    with kind() as cluster, load_on(cluster.url) as load:
        load.goes_on()
        cluster.fail_over()
        load.goes_on()


def test_enqueue_that_its_standby_never_confirmed_is_in_doubt(store_on, wait_until):
    with PostgresPair() as pair, pair.primary.client() as client, ThreadPoolExecutor(1) as thread:
        store = store_on(pair.url)
        add(store)
        pair.standby.process.signal_all(signal.SIGKILL)
        url = pair.primary.url("jobs")
        quiet = f"{url}?options=-cclient_min_messages%3Derror"  # the server's only word of it is a warning
        for ending, through in (
            ("pg_cancel_backend", url),
            ("pg_cancel_backend", quiet),
            ("pg_terminate_backend", url),
        ):
            enqueue = thread.submit(add, store_on(through, timeout=20))
            waiter = f"""
                select {ending}(pid) from pg_stat_activity where wait_event = 'SyncRep' and datname = 'jobs'
                and application_name = 'tenure'
            """
            wait_until(lambda: client.execute(waiter).rowcount)  # noqa: B023
            with pytest.raises(CommitInDoubt):
                enqueue.result()
