"""`tenure schedules` and `tenure tick`."""

import json

import pytest

pytestmark = pytest.mark.backends("sqlite")


@pytest.fixture(autouse=True)
def tasks(project):
    return project.module("""
        @app.task(name="shop.fetch")
        def fetch(source: int) -> int:
            print("fetching")
            return source

        @app.task(name="shop.clean_up", cron="0 5 1 1 *", tz="Europe/Berlin")
        def clean_up() -> None: ...

        @app.task(name="shop.hold")
        def hold() -> None:
            emit("holding")
            events.wait("go")
    """)


@pytest.fixture
def run(project):
    def run(*arguments, status=0):
        done = project.cli(*arguments)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if status else json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def test_schedule_is_managed_from_the_shell(run):
    saved = run("schedules", "put", "s:7", "fetch", "7", "--every", "1 hour", "--missed", "ALL", "--json")
    assert (saved["arguments"], saved["every"], saved["missed"]) == ({"source": 7}, 3600, "all")
    assert run("schedules", "pause", "s:7").startswith("Paused the schedule s:7")
    assert run("schedules", "trigger", "s:7") == "Enqueued job 1 for the schedule s:7.\n"
    assert "in progress (job 1)" in run("schedules", "trigger", "s:7", status=1)
    assert run("tick", "--json")["succeeded"] == 1
    assert "Last tick" in run("status")
    shown = run("schedules", "show", "s:7")
    assert all(part in shown for part in ("paused", "source=7", "succeeded", "triggered"))
    assert [line.split()[:2] for line in run("schedules", "list").splitlines()[1:]] == [
        ["s:7", "paused"],
        ["shop.clean_up", "dormant"],
    ]
    assert "Next run" in run("schedules", "resume", "clean_up")
    assert run("schedules", "delete", "s:7", "--json") == {"deleted": "s:7"}
    assert "no schedule 's:7'" in run("schedules", "delete", "s:7", status=1)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("schedules put s fetch 7", "--cron"),
        ("schedules put s fetch 7 --cron @daily --tz Berlin", "--tz='Berlin' is not a time zone"),
        ("schedules put s fetch seven --every 1h", "'source'"),
        ("schedules delete shop.clean_up", "declared in code"),
        ("tick --max-duration soon", "--max-duration"),
    ],
)
def test_bad_input_names_its_cause(run, words, reason):
    assert reason in run(*words.split(), status=2)


def test_sigterm_lets_a_ticks_running_job_finish_and_starts_no_other(project, tasks, events):
    held, left = tasks.hold.enqueue(), tasks.fetch.enqueue(1)
    tick = project.start("-m", "tenure", "tick", "--concurrency", 1)
    events.wait("holding")
    tick.terminate()
    events.emit("go")
    assert tick.wait() == 0
    assert "A signal ended it." in tick.output
    assert [job.get().state for job in (held, left)] == ["succeeded", "queued"]
