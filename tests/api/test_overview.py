import uuid
from dataclasses import dataclass

import pytest

from tenure import App, ConfigurationError, InvalidValue, Permanent, State, Worker
from tenure.api import census, search


@pytest.fixture
def echo(app):
    @app.task(name="echo")
    def echo(n: int, word: str = "") -> int:
        if n < 0:
            raise Permanent(f"order {n} is unknown" if n > -10 else "the bank is closed")
        return n

    return echo


def work(app):
    Worker(app, burst=True).run()


def test_counts_stop_at_a_cap_and_say_so_but_hide_no_queue_or_task(app, echo, monkeypatch):
    monkeypatch.setattr(census, "CAP", 10)
    app.enqueue_many(echo.using(queue="big").prepare(n) for n in range(30))
    app.remote("rare").using(queue="big").enqueue()
    echo.using(queue="small").enqueue(1)

    overview = app.overview()
    queues = {queue.name: (queue.counts[State.QUEUED], queue.capped) for queue in overview.queues}
    assert queues == {"big": (10, [State.QUEUED]), "small": (1, []), "default": (0, [])}
    assert overview.capped == [State.QUEUED]
    assert overview.health.unserved_tasks == ["echo", "rare"]
    exact = app.overview(exact=True)
    assert (exact.counts[State.QUEUED], exact.capped) == (32, [])


@pytest.mark.parametrize("given", [{}, {"state": "queued"}, {"task": "echo"}, {"search": 'a "b'}])
def test_pages_give_every_match_once_newest_first(app, echo, monkeypatch, given):
    monkeypatch.setattr(search, "_FIRST_WINDOW", 4)
    monkeypatch.setattr(search, "_PATIENCE", 0.0005)
    app.enqueue_many(echo.prepare(n, 'a "b"' if n % 3 else "") for n in range(40))

    seen, page = [], app.jobs.page(limit=7, **given)
    while page.before:
        seen += page.jobs
        page = app.jobs.page(limit=7, before=page.before, **given)
    assert seen + page.jobs == app.jobs.list(**given)
    assert len(seen + page.jobs) == (26 if "search" in given else 40)


def test_failures_are_grouped_by_their_error_without_its_numbers(app, echo):
    jobs = app.enqueue_many(echo.prepare(n) for n in (-1, -2, -3, -20, 5))
    work(app)
    orders, bank = app.jobs.failures()
    assert (orders.count, orders.ids) == (3, [job.id for job in jobs[2::-1]])
    assert (bank.count, bank.error) == (1, "Permanent: the bank is closed")


def test_activity_counts_each_attempt_once(app, echo):
    app.enqueue_many([*map(echo.prepare, (1, 2, -1)), echo.using(queue="other").prepare(3)])
    work(app)
    for period in "1m", "1h", "7d":
        points = app.activity.timeline(period)
        assert len(points) <= 120
        assert [sum(p.succeeded for p in points), sum(p.failed for p in points)] == [3, 1]
    assert all(point.mean_wait > 0 for point in points if point.attempts)
    assert {queue: tally.attempts for queue, tally in app.activity.totals().items()} == {
        "default": 3,
        "other": 1,
    }
    with pytest.raises(ConfigurationError, match="7 days"):
        app.activity.timeline("8d")


def test_a_job_says_who_did_what_to_it(app, echo):
    with app.acting_as("admin"):
        job = echo.using(delay="1h", tags="t").enqueue(1)
        job.cancel()
        job.cancel()
    app.jobs.retry(job)
    with app.acting_as("support"):
        copy = app.jobs.duplicate(job)

    assert [(one.actor, one.action) for one in job.get().audit] == [("admin", "enqueue"), ("admin", "cancel")]
    assert [one.action for one in copy.get().audit] == [f"duplicate of job {job.id}"]
    assert (copy.get().state, copy.get().tags) == (State.QUEUED, ["t"])
    work(app)
    assert copy.result(0) == 1


@dataclass
class Order:
    id: uuid.UUID


def test_a_service_without_the_code_enqueues_by_name(app, url):
    @app.task(name="ship")
    def ship(order: Order) -> str:
        return order.id.hex

    order, sender = Order(uuid.uuid4()), App(url)
    remote = sender.remote("ship").using(unique="ship:{order[id]}")
    job, twin = remote.enqueue(order=order), remote.enqueue(order=order)
    with pytest.raises(InvalidValue, match="by name"):
        remote.enqueue(order)
    with pytest.raises(InvalidValue, match="NaN"):
        remote.enqueue(order=float("nan"))
    work(app)
    assert (job.result(0), twin.created) == (order.id.hex, False)
    sender.close()


@pytest.mark.backends("sqlite")
def test_a_call_is_prepared_from_json_with_the_same_checks(app, echo):
    assert echo.prepare_json('{"n": 9007199254740993}').arguments == {"n": 2**53 + 1}
    for bad in '{"n": "1"}', '{"m": 1}', "[1]", "{", "[" * 100_000:
        with pytest.raises(InvalidValue):
            echo.prepare_json(bad)
