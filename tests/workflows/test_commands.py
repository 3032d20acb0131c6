"""Workflows from the command line."""

import json

import pytest

pytestmark = pytest.mark.backends("sqlite")


@pytest.fixture
def tasks(project):
    return project.module("""
        from tenure import Signal
        CODE, LIMITS = Signal[str]("code"), Signal[list[int]]("limits")

        @app.task(name="load")
        def load(n: int) -> int:
            if n == 13:
                raise Permanent("broken \\x1b[2J sheet")
            return n

        @app.workflow(name="ingest", concurrency_key="file:{n}", unique=True)
        def ingest(flow, n: int) -> list:
            flow.step("detect", lambda: emit("detect") or n)
            flow.gather("sheets", [load.prepare(i) for i in range(n)], return_exceptions=True)
            return [flow.wait_for("review", CODE, timeout="7d"), flow.wait_for("limits", LIMITS)]
    """)


def test_show_draws_steps_children_keys_and_waits(project, tasks):
    job = tasks.ingest.enqueue(15)
    tasks.app.tick()
    shown = project.cli("jobs", "show", job).stdout
    words = " ".join(shown.split())
    for part in (
        "Concurrency key file:15",
        "Unique key",
        "Children 14 succeeded, 1 failed",
        "Waits for the signal 'code' at 'review'",
        "detect step succeeded",
        "15 jobs, 1 unsuccessful",
        "failed load(n=13): Permanent: broken \\x1b[2J sheet",
        "5 more",
        "review signal waiting",
    ):
        assert part in words, shown
    assert len(json.loads(project.cli("jobs", "show", job, "--json").stdout)["steps"][1]["jobs"]) == 15


def test_signal_reads_its_value_as_the_declared_type(project, tasks):
    job = tasks.ingest.enqueue(0)
    tasks.app.tick()

    def send(*arguments):
        done = project.cli("jobs", "signal", job, *arguments)
        return done.returncode, done.stdout + done.stderr

    for arguments, status, text in [
        (["limits", "[1,"], 2, "not valid JSON"),
        (["limits", "many"], 2, "list[int]"),
        (["limits", "[1, 2]"], 0, "now waits for 'code'"),
        (["code", "-12", "--step", "review"], 0, "Sent the signal 'code'"),
        (["code", "13", "--step", "review"], 1, "already had its signal"),
    ]:
        answer = send(*arguments)
        assert (answer[0], text in answer[1]) == (status, True), answer
    tasks.app.tick()
    assert job.result(0) == ["-12", [1, 2]]
    assert send("code", "x") == (1, f"Error: Job {job} has already succeeded.\n")


def test_retry_from_a_step_restarts_a_waiting_workflow(project, tasks, events):
    job = tasks.ingest.enqueue(1)
    tasks.app.tick()
    assert "It has: detect, sheets, review" in project.cli("jobs", "retry", job, "--from-step", "x").stderr
    assert project.cli("jobs", "retry", "--all", "--from-step", "detect").returncode == 1  # it asks first
    assert project.cli("jobs", "retry", job, "--from-step", "detect").stdout == "Retried 1 job.\n"
    tasks.app.tick()
    assert len(events.read("detect")) == 2


def test_forgotten_effect_runs_again(project, events):
    tasks = project.module("""
        @app.task
        def mail() -> None:
            current().once("mail:7", emit, "sent")
    """)
    for _ in range(2):
        tasks.mail.enqueue()
        tasks.app.tick()
        assert project.cli("effects", "forget", "mail:7").returncode == 0
    assert len(events.read("sent")) == 2
    assert project.cli("effects", "forget", "mail:7").returncode == 1
