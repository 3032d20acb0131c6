"""Claims, leases and the sweeper, when processes die or freeze."""

import os
import signal
from collections import Counter

import pytest

from rig.process import alive
from tenure import State, Worker
from tenure.model.attempt import Ending, Verdict
from tenure.rules import attempts, expiry
from tenure.rules.transact import transact
from tenure.store.protocol import Claim, Done

sqlite_only = pytest.mark.backends("sqlite")


def claim(app, task, lease, limit=1):
    """Claim as a worker would that then says nothing more."""
    return app.store.exchange([], Claim("gone#1", [task.name], None, limit, lease)).claimed


def test_eight_workers_run_each_job_exactly_once(project, tasks, app, events, wait_until):
    workers = [project.worker("--lease", "30s", "--log-level", "warning") for _ in range(8)]
    wait_until(lambda: len(app.workers.list()) == 8, timeout=60)
    jobs = tasks.app.enqueue_many(tasks.quick.prepare(n) for n in range(2000))
    wait_until(lambda: app.jobs.counts()[State.SUCCEEDED] == 2000, timeout=60, interval=0.1)
    assert Counter(event.job for event in events.read("start")) == Counter(job.id for job in jobs)
    assert not any("locked" in worker.output or "Traceback" in worker.output for worker in workers)


def test_killed_workers_job_reruns_on_a_worker_of_the_same_name(project, tasks, events, ended):
    job = tasks.gated.enqueue()
    first = project.worker("--node-name", "web-1")
    events.wait("start")
    first.signal_all(signal.SIGKILL)
    events.emit("go", tag=0)
    project.worker("--node-name", "web-1")
    job = ended(job)
    assert (job.result, job.recoveries, job.failures) == (2, 1, 0)
    assert [attempt.outcome for attempt in job.attempts] == ["crashed", "succeeded"]


def test_frozen_worker_records_nothing_and_its_handlers_stop(project, declare, events, ended, wait_until):
    tasks = declare("""
        @app.task
        def stale() -> int:
            begin(1)
            attempt = current().attempt
            events.wait("finish", attempt=attempt, timeout=100)
            current().progress(attempt)
            return attempt
    """)
    stopped, finishing = tasks.polite.enqueue(), tasks.stale.enqueue()
    frozen = project.worker()
    events.wait("start", count=2)
    frozen.signal_all(signal.SIGSTOP)
    project.worker()
    events.wait("start", count=2, attempt=2)
    events.emit("finish", attempt=1)
    frozen.signal_all(signal.SIGCONT)
    assert events.wait("stopped")[0].pid == events.read("start")[0].pid
    wait_until(lambda: frozen.output.count("no longer this worker's") == 2)
    for job in stopped.get(), finishing.get():
        assert (job.state, job.attempt, job.progress) == (State.RUNNING, 2, None)
    events.emit("finish", attempt=2)
    events.emit("go", tag=0)
    assert ended(stopped).result == ended(finishing).result == 2


@pytest.mark.parametrize("meanwhile", ["finishes", "renews", "is reclaimed"])
def test_sweep_changes_nothing_if_the_job_moved_on_after_it_was_read(tasks, app, outlast, meanwhile):
    job = tasks.quick.enqueue()
    [held] = claim(app, tasks.quick, 0.01)
    outlast(0.02)
    seen = []

    def interrupted(tx):
        swept = expiry.sweep(tx, [job.id], 3)
        if not seen:
            assert swept
            if meanwhile == "finishes":
                app.store.exchange([Done(held.id, held.token, "0")], None)
            elif meanwhile == "renews":
                app.store.renew([(held.id, held.token)], 60)
            else:
                transact(app.store, lambda other: attempts.settle(other, [released], 3))
                claim(app, tasks.quick, 60)
            seen.append(job.get())
        return swept

    released = Ending(held.id, held.token, Verdict.RELEASED)
    assert transact(app.store, interrupted) == []
    assert job.get() == seen[0]


def test_sweep_by_hand_recovers_only_expired_leases(tasks, app, outlast):
    lost, live = tasks.quick.enqueue(), tasks.quick.enqueue()
    claim(app, tasks.quick, 0.01)
    claim(app, tasks.quick, 60)
    outlast(0.02)
    assert (app.sweep(), app.sweep()) == (1, 0)
    assert (lost.get().state, live.get().state) == (State.QUEUED, State.RUNNING)


def test_batch_that_the_sweeper_chokes_on_hides_no_job_behind_it(tasks, app, monkeypatch, ended):
    monkeypatch.setattr("tenure.rules.backlog.BATCH", 5)
    bad = {job.id for job in tasks.app.enqueue_many(tasks.gated.prepare() for _ in range(6))}
    good = tasks.quick.enqueue()
    claim(app, tasks.gated, 0.01, limit=6)
    claim(app, tasks.quick, 0.05)
    sweep = expiry.sweep

    def choking(tx, ids, max_recoveries):
        if bad & set(ids):
            raise ValueError("a damaged row")
        return sweep(tx, ids, max_recoveries)

    monkeypatch.setattr(expiry, "sweep", choking)
    with Worker(tasks.app, lease=1.5):
        assert ended(good).state is State.SUCCEEDED


def test_handlers_that_block_the_loop_or_hold_the_gil_keep_their_leases(project, declare, events, ended):
    tasks = declare("""
        @app.task(queue="loop")
        async def blocks() -> None:
            begin(0)
            time.sleep(4.5)

        @app.task(queue="gil")
        def holds() -> None:
            begin(1)
            ctypes.PyDLL(None).usleep(4_500_000)
    """)
    jobs = tasks.blocks.enqueue(), tasks.holds.enqueue()
    for queue in "loop", "gil":
        project.worker("--lease", "1.5s", "--queue", queue)
    assert [(ended(job).state, job.get().attempt) for job in jobs] == [(State.SUCCEEDED, 1)] * 2
    assert len(events.read("start")) == 2


def test_leases_renew_while_the_apps_connections_are_all_taken(tasks, app, events, outlast, monkeypatch):
    job = tasks.gated.enqueue()
    with Worker(tasks.app, lease=1), monkeypatch.context() as patch:
        events.wait("start")
        # The store that handlers use gives no answer, as when they hold all of its pool.
        for method in "renew", "load", "commit", "exchange":
            patch.setattr(tasks.app.store, method, lambda *_, **__: events.wait("go"))
        outlast(2)
        assert app.sweep() == 0
        events.emit("go", tag=0)
    assert job.result(timeout=20) == 1


@pytest.mark.parametrize("crash", ["os._exit(7)", "ctypes.string_at(0)"])
def test_crashing_job_is_a_dead_letter_and_its_neighbours_succeed(project, declare, events, ended, crash):
    tasks = declare(f"""
        @app.task(timeout=60)
        def poison() -> None:
            import resource
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            begin(9)
            {crash}
    """)
    healthy = [tasks.gated.enqueue(), tasks.waiting.enqueue()]
    project.worker()
    events.wait("start", count=2)
    poison = ended(tasks.poison.enqueue())
    assert (poison.state, poison.reason, poison.failures) == (State.FAILED, "dead_letter", 0)
    assert ("status 7" if "exit" in crash else "SIGSEGV") in poison.error
    events.emit("go", tag=0)
    assert [ended(job).state for job in healthy] == [State.SUCCEEDED] * 2
    runs = events.read("start", tag=9)
    assert len(runs) == 4
    assert [event for event in events.read("start") if event.pid == runs[-1].pid] == runs[-1:]


@sqlite_only
def test_no_handler_process_outlives_a_killed_engine(project, declare, events, wait_until):
    tasks = declare("""
        @app.task
        def holds() -> None:
            begin(0)
            ctypes.PyDLL(None).sleep(100)
    """)
    tasks.holds.enqueue()
    worker = project.worker("--processes", 2)
    events.wait("start")
    children = [child.pid for child in worker.children()]
    assert len(children) == 2
    os.kill(worker.pid, signal.SIGKILL)
    wait_until(lambda: not any(map(alive, children)))


@pytest.mark.parametrize("skew", [3600, -3600])
def test_wrong_clock_on_a_worker_runs_nothing_early_and_steals_nothing(
    project, declare, proxy, events, app, outlast, ended, skew
):
    tasks = declare("""
        if skew := int(os.environ.get("SKEW", 0)):
            real = time.time
            time.time = lambda: real() + skew
            time.time_ns = lambda: int(time.time() * 1e9)
    """)
    elsewhere = tasks.quick.enqueue(1)
    claim(app, tasks.quick, 60)
    later, held = tasks.quick.using(delay="30m").enqueue(2), tasks.gated.enqueue()
    project.worker(url=proxy.url, env={"SKEW": skew})  # only a server has a clock of its own
    events.wait("start", tag=0)
    assert ended(tasks.quick.using(delay=0.2, deadline="10m").enqueue(3)).result == 3
    outlast(1)
    assert app.sweep() == 0
    assert [job.get().state for job in (elsewhere, later)] == [State.RUNNING, State.SCHEDULED]
    events.emit("go", tag=0)
    assert ended(held).result == 1


def test_new_task_waits_uncharged_for_the_deploy(project, declare, app, ended):
    old = declare()
    new = declare("""
        @app.task
        def novel() -> str:
            return "ran"
    """)
    job = new.novel.enqueue()
    project.worker(module=old)
    ended(old.quick.enqueue())
    assert (job.get().state, job.get().attempt) == (State.QUEUED, 0)
    assert app.health().unserved_tasks == [new.novel.name]
    project.worker(module=new)
    assert (ended(job).result, job.get().attempt) == ("ran", 1)


@sqlite_only
def test_code_that_changes_under_a_worker_fails_no_job(project, tasks, ended, wait_until):
    worker = project.worker("--max-jobs", 1)
    ended(tasks.quick.enqueue())
    project.write("", name=tasks.__name__)
    # The process that was started before the change may still take one.
    jobs = tasks.app.enqueue_many(tasks.quick.prepare() for _ in range(2))
    wait_until(lambda: jobs[1].get().state is State.SCHEDULED)
    assert jobs[1].get().failures == 0
    assert "has no task" in worker.output


@sqlite_only
def test_crashed_attempt_keeps_logs_that_were_not_yet_written(project, declare, ended):
    tasks = declare("""
        from tenure.engine.leases import Leases

        if "UNWATCHED" in os.environ:
            Leases.watch = lambda self: 1

        @app.task
        async def crashes() -> None:
            logging.getLogger("shop").warning("last words")
            await asyncio.sleep(0.5)
            os._exit(1)
    """)
    project.worker("--max-recoveries", 0, env={"UNWATCHED": 1})
    assert [line.message for line in ended(tasks.crashes.enqueue()).attempts[0].logs] == ["last words"]
