"""Leaders, the registry, health and retention."""

import signal

from tenure import App, State, Worker


def fences(app):
    return {(node.name, role): fence for node in app.workers.list() for role, fence in node.roles.items()}


def test_roles_pass_on_with_rising_fences_and_a_thawed_leader_steps_down(project, tasks, app, wait_until):
    first = project.worker("--node-name", "one")
    before = wait_until(lambda: fences(app))
    assert set(before) == {("one", "scheduler"), ("one", "sweeper")}
    with Worker(tasks.app, node_name="two", lease="30s", sweep_interval=0.1) as second:
        assert not second.is_leader("sweeper")
        first.signal_all(signal.SIGSTOP)
        wait_until(lambda: second.is_leader("sweeper") and second.is_leader("scheduler"))
        after = fences(app)
        assert all(after["two", role] > fence for (_, role), fence in before.items())
        first.signal_all(signal.SIGCONT)
        wait_until(lambda: len(app.workers.list()) == 2)
        assert fences(app) == after
    assert not second.is_leader("sweeper")
    assert "two" not in app.health().leaders.values()
    assert wait_until(lambda: fences(app))["one", "sweeper"] > after["two", "sweeper"]


def test_nodes_with_one_name_do_not_share_a_role(tasks, app):
    with Worker(tasks.app, node_name="web") as first, Worker(tasks.app, node_name="web") as second:
        assert (first.is_leader("scheduler"), second.is_leader("scheduler")) == (True, False)
        assert len({node.id for node in app.workers.list()}) == 2


def test_worker_without_scheduling_runs_and_sweeps(tasks, app, ended):
    with Worker(tasks.app, scheduling=False) as worker:
        assert ended(tasks.quick.enqueue(1)).result == 1
        assert (worker.is_leader("sweeper"), worker.is_leader("scheduler")) == (True, False)
        assert list(app.health().leaders) == ["sweeper"]


def test_registry_and_health_show_what_is_served(tasks, app, events, wait_until):
    assert not app.health().ok
    with Worker(tasks.app, queues="default, mail", concurrency=3, node_name="web", sweep_interval=0.1):
        tasks.gated.enqueue()
        [node] = wait_until(lambda: [node for node in app.workers.list() if node.running == 1])
        events.emit("go", tag=0)
        assert (node.name, node.queues, node.concurrency) == ("web", ["default", "mail"], 3)
        assert node.tasks == sorted(tasks.app.tasks)
        assert app.health().ok
        tasks.quick.using(queue="video").enqueue()
        assert (app.health().ok, app.health().unserved_queues) == (False, ["video"])


def test_both_layers_of_pause_hold_jobs_back_from_a_live_worker(tasks, app, ended, outlast):
    with Worker(tasks.app, poll_interval=0.05):
        app.queues.pause("mail")
        app.queues.pause()
        mail, other = tasks.quick.using(queue="mail").enqueue(), tasks.quick.enqueue()
        outlast(0.2)
        assert other.get().state is State.QUEUED
        app.queues.resume()
        ended(other)
        assert mail.get().state is State.QUEUED
        app.queues.resume("mail")
        ended(mail)


def test_worker_purges_only_what_is_past_its_retention(url, wait_until):
    app = App(url, retention={"succeeded": 0.2, "failed": None})

    @app.task(retries=0)
    def divide(n: int) -> float:
        return 1 / n

    failed, _, later = divide.enqueue(0), divide.enqueue(1), divide.using(delay="1h").enqueue(1)
    with Worker(app, sweep_interval=0.1):
        wait_until(lambda: len(app.jobs.list()) == 2)
    assert (failed.get().state, later.get().state) == (State.FAILED, State.SCHEDULED)
    app.close()
