"""The work of a request does not grow with the number of jobs. The server's profiler counts it."""

import pytest

from tenure.store import PAUSE, UNFINISHED, Done, Query, Record, State
from tenure.store.conformance.arrange import add, add_many, claim, end, ids, take

pytestmark = pytest.mark.backends("mongodb")

CROWD = 5_000


def profile(db, request):
    db.command("profile", 2)
    result = request()
    db.command("profile", 0)
    operations = db.system.profile.find().to_list()
    db.system.profile.drop()
    assert operations
    examined = max(sum(one.get(count, 0) for one in operations) for count in ("docsExamined", "keysExamined"))
    return result, examined, operations


def test_requests_examine_few_documents_in_a_crowded_database(store, db):
    assert take(store) == []  # so that any plan is cached while the database is empty
    store.put_record(Record(PAUSE, "paused", "{}", 1))
    for fields in {"delay": 3600}, {"queue": "paused"}, {"task": "other", "priority": 9}:
        add_many(store, CROWD, **fields)
    ready = add_many(store, CROWD, key="k")
    add_many(store, CROWD, task="u")
    end(store, add(store), ago=100)

    (job,), examined, _ = profile(db, lambda: take(store, 1, tasks=["t", "u"]))
    assert job.id == ready[0]
    assert examined < 20

    claimed = take(store, 50)
    done = [Done(job.id, job.token) for job in claimed]
    exchanged, examined, operations = profile(db, lambda: store.exchange(done, claim(50)))
    assert (exchanged.refused, ids(exchanged.claimed)) == ([], ready[51:101])
    assert examined < 4 * 50
    assert not any("startTransaction" in one["command"] for one in operations)

    for name, request in {
        "renew": lambda: store.renew([(job.id, job.token)], 60),
        "load": lambda: store.load([job.id], [(PAUSE, "")]),
        "expiring": lambda: store.expiring(UNFINISHED, 7200, 3),
        "waiters": lambda: store.waiters({"a": 1, "b": 1}),
        "oldest": lambda: store.oldest({"k": 1, "j": 1}),
        "unique": lambda: add(store, unique_key="u"),
        "children": lambda: store.find(Query(parent=job.id), 10),
        "running": lambda: store.counts(Query(states=[State.RUNNING])),
        "purge": lambda: store.purge(State.FAILED, 50, 10),
    }.items():
        assert profile(db, request)[1] < 120, name
