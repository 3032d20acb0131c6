"""Several processes on one database."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from tenure import Worker
from tenure.store import Claim, Done

PRELOADED = """
    import gc, sys, threading
    job = app.task(lambda n: None, name="job")
    job.enqueue(0)
    asyncio.run(job.aenqueue(0))
    busy = threading.Thread(target=lambda: [job.enqueue(1) for _ in range(50)])
    busy.start()
    children = []
    for _ in range(4):
        if (child := os.fork()) == 0:
            for _ in range(10):
                job.enqueue(2)
            asyncio.run(job.aenqueue(2))
            del app, job
            gc.collect()
            sys.exit()
        children.append(child)
    busy.join()
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
    job.enqueue(3)
"""


def test_a_preloaded_app_works_in_forked_children_and_in_their_parent(project, app, backend, url):
    assert project.start("-m", project.write(PRELOADED)).wait(60) == 0
    assert [app.jobs.counts(arguments={"n": n})["queued"] for n in range(4)] == [2, 50, 44, 1]
    if backend == "sqlite":
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            assert db.execute("pragma integrity_check").fetchall() == [("ok",)]


def test_two_nodes_purge_in_short_batches_while_jobs_run(app, other_app, echo, monkeypatch):
    app.enqueue_many([echo.prepare()] * 6000)
    while claimed := app.store.exchange([], Claim("old#1", ["echo"], None, 2000, 60)).claimed:
        app.store.exchange([Done(job.id, job.token) for job in claimed], None)
    waiting = echo.using(delay="1h").enqueue()
    nodes, batches = [other_app(retention={"succeeded": 0}) for _ in range(2)], []
    for node in nodes:

        def purge(*args, real=node.store.purge):
            batches.append(count := real(*args))
            return count

        monkeypatch.setattr(node.store, "purge", purge)
    ran = []
    live = app.task(lambda n: ran.append(n), name="live", keep=False)
    app.enqueue_many(map(live.prepare, range(500)))
    with ThreadPoolExecutor() as threads:
        purged = threads.map(lambda node: node.purge(), nodes)
        Worker(app, burst=True, poll_interval="10ms").run()
        assert sum(purged) == 6000
    assert max(batches) <= 1000
    assert sorted(ran) == list(range(500))
    assert [job.id for job in app.jobs.list()] == [waiting.id]
