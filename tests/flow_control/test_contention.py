import contextlib
import signal
import sqlite3
from itertools import accumulate

from rig.waiting import wait_until
from tenure.rules import gates
from tenure.store.protocol import Query

HOLD = """
@app.task(concurrency_key="k")
async def hold(tag: int) -> int:
    emit("start", tag=tag, attempt=current().attempt)
    try:
        while not events.read("go", tag=tag):
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        emit("stopped", tag=tag)
        raise
    return current().attempt
"""


def test_no_limit_order_or_rate_is_broken_by_several_processes(project, events):
    tasks = project.module("""
        async def busy(key, n):
            emit("move", key=key, n=n, by=1)
            await asyncio.sleep(0.005)
            emit("move", key=key, n=n, by=-1)
            if n % 7 == 0 and current().attempt == 1:
                raise ValueError

        def declare(name, **options):
            async def work(key: str, n: int) -> None:
                await busy(key, n)
            return app.task(name=name, backoff=0.01, **options)(work)

        limited = declare("limited", concurrency_key="{key}", concurrency_limit=3)
        ordered = declare("ordered", concurrency_key="{key}", ordered=True)
        rated = declare("rated", rate_limit="3/0.2s", concurrency_limit=4)

        @app.task
        def meet() -> None:
            emit("here")
            events.wait("go")
    """)
    app = tasks.app
    workers = [project.worker("--concurrency", 4, "--lease", "20s", quick=False) for _ in range(3)]
    app.enqueue_many([tasks.meet.prepare()] * 12)
    events.wait("here", count=12)
    app.enqueue_many(
        call
        for n in range(15)
        for call in (
            *(tasks.limited.using(queue=queue).prepare("limited", n) for queue in "ab"),
            tasks.ordered.using(priority=n % 3).prepare("ordered", n),
            tasks.rated.prepare("rated", 7 * n + 1),
        )
    )
    events.emit("go")
    wait_until(lambda: app.jobs.counts()["succeeded"] == 72, timeout=60, interval=0.1)

    for key, limit in {"limited": 3, "ordered": 1, "rated": 4}.items():
        assert max(accumulate(event.by for event in events.read("move", key=key))) <= limit
    order = [event.n for event in events.read("move", key="ordered", by=1)]
    assert order == sorted([*range(15), *range(0, 15, 7)])
    starts = sorted(job.started_at for job in app.store.find(Query(tasks=["rated"]), 100))
    assert min(late - early for early, late in zip(starts, starts[3:], strict=False)) >= 0.1999
    assert len({event.pid for event in events.read("move")}) > 1
    assert app.store.records(gates.KEY) == []
    assert not any("Could not process" in worker.output for worker in workers)


def test_a_frozen_holder_that_comes_back_does_not_free_its_successors_key(project, events, backend):
    tasks = project.module(HOLD)
    first = tasks.hold.enqueue(1)
    frozen = project.worker("--lease", "1s")
    [start] = events.wait("start")
    project.worker("--lease", "2s")
    if backend == "sqlite":  # frozen while it writes, it would hold the whole file
        with contextlib.closing(sqlite3.connect(project.url.removeprefix("sqlite:///"), 20)) as connection:
            connection.execute("begin immediate")
            frozen.signal_all(signal.SIGSTOP)
    else:
        frozen.signal_all(signal.SIGSTOP)
    events.wait("start", attempt=2)
    third = tasks.hold.enqueue(3)
    frozen.signal_all(signal.SIGCONT)
    events.wait("stopped", pid=start.pid)
    frozen.stop()
    wait_until(lambda: f"held by job {first.id}" in tasks.app.jobs.explain(third))
    assert not events.read("start", tag=3)
    events.emit("go", tag=1)
    assert first.result(timeout=20) == 2
    events.wait("start", tag=3)


def test_a_holder_that_is_cut_off_stops_before_its_lease_runs_out(project, proxy, events):
    tasks = project.module(HOLD)
    job = tasks.hold.enqueue(1)
    project.worker(url=proxy.url)
    events.wait("start")
    proxy.stall()
    [stopped] = events.wait("stopped")
    [stored] = tasks.app.store.find(Query(), 1)
    assert stopped.time < stored.expires_at
    events.emit("go", tag=1)
    proxy.restore()
    assert job.result(timeout=20) == 2
    assert job.get().failures == 0
