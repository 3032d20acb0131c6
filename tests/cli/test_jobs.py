import contextlib
import os
import pty
import sys

import pytest

from rig.process import Process

sqlite_only = pytest.mark.backends("sqlite")


def on_terminal(project, *arguments, columns=80):
    ours, theirs = pty.openpty()
    env = project.env({"COLUMNS": columns, "TERM": "xterm", "NO_COLOR": "1"})
    command = [sys.executable, "-m", "tenure", *arguments]
    with Process(command, os.devnull, cwd=project.folder, env=env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):  # EIO at the end
            while chunk := screen.read(65536):
                shown += chunk
        assert process.wait() == 0, shown
    return shown.decode()


def test_every_action_works_with_only_a_url(tasks, url, ok):
    job, other = tasks.add.enqueue(1), tasks.add.enqueue(2)
    env = {"TENURE_APP": None, "TENURE_DATABASE_URL": None}
    for action, state in [
        (["reschedule", "--delay", "1h"], "scheduled"),
        (["run-now"], "queued"),
        (["cancel"], "cancelled"),
        (["retry"], "queued"),
    ]:
        assert ok("jobs", *action, job.id, "--url", url, "--json", env=env) == {"changed": 1}
        assert job.get().state == state
    assert ok("jobs", "delete", job.id, "--url", url, env=env) == "Deleted 1 job.\n"
    assert [found["id"] for found in ok("jobs", "list", "--url", url, "--json", env=env)] == [other.id]


@sqlite_only
def test_filters_choose_jobs(tasks, ok):
    first = tasks.add.using(tags=["x"]).enqueue(1).id
    second = tasks.add.using(delay="1h").enqueue(2).id
    third = tasks.refuse.enqueue("no").id
    for options, expected in [
        (["--state", "Scheduled, queued", "--task", "shop.add"], [second, first]),
        (["--queue", "mail", "--arg", "text=no", "--newer-than", "1h"], [third]),
        (["--tag", "x"], [first]),
        (["--search", "no"], [third]),
        (["--older-than", "1h"], []),
        (["--parent", first], []),
        (["--past-due"], []),
        ([f"{first},#{third}"], [third, first]),
        (["--limit", 1, "--before", third], [second]),
    ]:
        assert [job["id"] for job in ok("jobs", "list", "--json", *options)] == expected


@sqlite_only
def test_a_filter_that_can_match_nothing_says_why(project, tasks, refused):
    tasks.add.enqueue(1)
    for command in "list", "cancel":
        assert "whole name" in project.cli("jobs", command, "--task", "add").stderr
    assert "dead_letter" in refused("jobs", "list", "--reason", "dead")


@sqlite_only
def test_views_say_why_a_job_was_cancelled_and_who_acted(tasks, ok):
    with tasks.app.acting_as("ada"):
        old, _ = (tasks.add.using(supersede=True).enqueue(n) for n in (1, 2))
    assert "superseded" in ok("jobs", "list")
    assert "ada  enqueue" in ok("jobs", "show", old.id)


@sqlite_only
def test_a_cut_list_says_how_to_go_on(project, tasks):
    jobs = [tasks.add.enqueue(n) for n in range(3)]
    done = project.cli("jobs", "list", "-n", 2)
    assert len(done.stdout.splitlines()) == 3
    assert f"--before {jobs[1].id}" in done.stderr


@sqlite_only
@pytest.mark.parametrize("action", ["cancel", "delete"])
def test_a_destructive_bulk_action_needs_a_yes(tasks, ok, refused, action):
    job = tasks.add.enqueue(1)
    assert "--yes" in refused("jobs", action, "--all", status=1)
    assert "1 job (1 queued)? [y/N]" in refused("jobs", action, "--all", input="n\n", status=1)
    assert ok("jobs", action, "--all", "--dry-run", "--json") == {"matched": 1}
    assert job.get().state == "queued"
    assert ok("jobs", action, "--state", "queued", "--json", input="Y\n") == {"changed": 1}


@sqlite_only
@pytest.mark.parametrize(
    ("options", "message"),
    [([], "Say which jobs"), (["--queue", ""], "--queue=''"), (["--state", "done"], "is not a state")],
)
def test_a_missing_or_bad_filter_deletes_nothing(tasks, refused, options, message):
    job = tasks.add.enqueue(1)
    assert message in refused("jobs", "delete", "--yes", *options)
    assert job.get().state == "queued"


@sqlite_only
def test_a_named_job_that_is_passed_over_is_explained(project, tasks, refused):
    job = tasks.add.enqueue(1)
    done = project.cli("jobs", "retry", job.id, 999)
    assert (done.returncode, done.stdout) == (1, "Retried 0 jobs.\n")
    for part in "failed or cancelled", "no worker is running", "There is no job 999":
        assert part in done.stderr
    assert "There is no job 999" in refused("jobs", "show", 999, status=1)


@sqlite_only
def test_long_work_shows_progress_on_a_terminal(project, tasks):
    tasks.app.enqueue_many(tasks.add.prepare(n) for n in range(1200))
    shown = on_terminal(project, "jobs", "cancel", "--all", "--yes")
    assert "1200/1200" in shown
    assert "Cancelled 1,200 jobs." in shown


@sqlite_only
def test_a_jobs_text_cannot_steer_the_terminal(project, tasks, ok):
    text = "[/bold]\x1b[2J\x9b31m\r\u202e" + "字" * 80
    job = tasks.refuse.enqueue(text)
    assert project.worker("--burst").wait() == 0
    listed, details = on_terminal(project, "jobs", "list"), on_terminal(project, "jobs", "show", job.id)
    for shown in listed, details, on_terminal(project, "jobs", "show", job.id, "--json"):
        assert shown.replace("\r\n", "").isprintable()
    assert [len(line) + line.count("字") <= 80 for line in listed.splitlines()] == [True, True]
    for part in "Attempt 1: permanent", "saw [/bold]\\x1b[2J", "raise Permanent(text)":
        assert part in details
    assert ok("jobs", "show", job.id, "--json")["arguments"] == {"text": text}
