import random

import pytest

from tenure.model.attempt import Verdict
from tenure.model.job import UNFINISHED, State
from tenure.rules import gates
from tenure.rules.transact import transact
from tenure.store.protocol import Query

KINDS = [{}, {"concurrency_limit": 2}, {"concurrency_limit": 3}, {"ordered": True}, {"supersede": True}]
ENDINGS = [(Verdict.SUCCEEDED, None), (Verdict.FAILED, 0), (Verdict.FAILED, 3600), (Verdict.CRASHED, None)]


@pytest.mark.backends("sqlite")
@pytest.mark.parametrize("seed", range(8))
def test_no_history_breaks_a_limit_strands_a_job_or_leaks_a_record(app, declare, hand, seed):
    chance, store = random.Random(seed), app.store
    tasks = [declare(concurrency_key="{key}", **kind) for kind in KINDS]
    jobs, reserved = [], []

    def running():
        return store.find(Query(states=[State.RUNNING]), 1000)

    for _ in range(300):
        move = chance.randrange(9) if jobs else 0
        if move < 2:
            task = chance.choice(tasks).using(queue=chance.choice("qr"), priority=chance.randrange(2))
            jobs.append(task.enqueue(chance.choice("ab")))
        elif move == 2:
            reserved.append(hand.claim(chance.randint(1, 4)))
        elif move < 5 and reserved:
            hand.admit(reserved.pop(chance.randrange(len(reserved))))
        elif move < 7 and (found := running()):
            verdict, delay = chance.choice(ENDINGS)
            hand.end(chance.choice(found), verdict, delay=delay)
        elif move == 7:
            actions = app.jobs.cancel, app.jobs.delete, app.jobs.retry, app.jobs.run_now
            chance.choice(actions)(chance.choice(jobs))
        elif move == 8:
            transact(store, lambda tx: gates.park(tx, tx.find(Query(states=[State.QUEUED]), 3)))
        for key in "ab":
            limits = [job.spec.limit for job in running() if job.key == key]
            assert len(limits) <= min(limits, default=0)

    for leases in reserved:
        hand.admit(leases)
    app.jobs.run_now(state="scheduled")
    while hand.start() or running():
        for job in running():
            hand.end(job)
    assert store.find(Query(states=UNFINISHED), 10) == []
    assert store.records(gates.KEY) == []
