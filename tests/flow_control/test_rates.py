from tenure.model.attempt import Verdict
from tenure.rules import gates


def test_a_rate_counts_starts_by_key_and_retries_too(app, declare, hand):
    one, other = (declare(rate_limit="2/h", rate_key="api:{key}") for _ in range(2))
    first, apart = one.enqueue(), one.enqueue("apart")
    assert hand.start() == [first.id, apart.id]
    hand.end(first, Verdict.FAILED, delay=0)
    assert hand.start() == [first.id]
    hand.end(first)
    late = other.enqueue()
    assert hand.start() == []
    assert "rate limit 'api:k' (2 per 1h), which has room again in" in app.jobs.explain(late)


def test_a_job_that_waits_for_its_key_spends_no_start(app, declare, hand):
    task = declare(rate_limit="2/h", concurrency_key="{key}")
    jobs = app.enqueue_many(task.prepare(key) for key in "aaabc")
    assert hand.start() == [jobs[0].id, jobs[3].id]


def test_a_new_job_does_not_put_off_the_waiters_wake_up(app, declare, hand, wait_until):
    task = declare(rate_limit="2/0.5s")
    waiter = app.enqueue_many([task.prepare()] * 3)[2]
    hand.start()
    wait_until(lambda: app.store.records(gates.RATE, within=0))
    newcomer = task.enqueue()
    assert hand.start() == [newcomer.id]
    hand.upkeep()
    assert hand.start() == [waiter.id]


def test_a_backlog_does_not_cross_between_its_key_and_its_rate_in_each_period(app, declare, hand, wait_until):
    task = declare(rate_limit="2/0.5s", concurrency_limit=1)
    app.enqueue_many([task.prepare()] * 20)
    [holder] = hand.start()
    hand.end(holder)
    [holder] = hand.start()
    hand.end(holder)
    running = hand.start()
    while running:  # on a slow machine, a period may end before all are in the rate's line
        hand.end(running[0])
        running = hand.start(limit=1)
    until = app.store.now() + 0.5
    wait_until(lambda: app.store.now() > until)
    hand.upkeep()
    hand.claimed = 0
    assert len(hand.start()) <= 1
    assert hand.claimed <= 2


def test_a_worker_drains_a_rate_and_its_record_then_goes(app, declare, worker, wait_until):
    task = declare(rate_limit="20/0.1s")
    jobs = app.enqueue_many(task.prepare(n=n) for n in range(70))
    with worker():
        assert [job.result(timeout=20) for job in jobs] == list(range(70))
        wait_until(lambda: not app.store.records(gates.RATE))
