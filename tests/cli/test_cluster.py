"""`status`, `workers`, `pause`, `resume` and `migrate`, and what all commands share."""

import contextlib
import importlib.metadata
import sqlite3

import pytest

from rig.servers import free_port

sqlite_only = pytest.mark.backends("sqlite")


def test_status_and_workers_show_the_cluster(project, tasks, ok):
    tasks.refuse.enqueue("later")
    assert project.cli("status", "--check").returncode == 1
    project.worker("--queue", "default", "--node-name", "north")
    assert tasks.add.enqueue(1).result(timeout=20) == 1
    status = ok("status", "--json")
    assert (status["counts"]["succeeded"], status["counts"]["queued"]) == (1, 1)
    assert status["unserved_queues"] == ["mail"]
    assert "No worker serves the queue 'mail'" in ok("status")
    assert "north" in ok("workers")
    assert [node["queues"] for node in ok("workers", "--json")] == [["default"]]


@sqlite_only
def test_the_clusters_switch_is_separate_from_a_queues(tasks, ok):
    assert ok("pause", "mail,default") == "Paused the queue mail.\nPaused the queue default.\n"
    assert ok("pause", "--json") == {"paused": True, "paused_queues": ["default", "mail"]}
    assert "cluster is still paused" in ok("resume", "default")
    assert "Still paused by name: mail." in ok("resume")
    assert [tasks.app.queues.is_paused(name) for name in (None, "default", "mail")] == [False, False, True]


def test_migrate_makes_the_schema_that_an_app_may_not(project, ok, refused):
    project.write("app = App(migrate=False)")
    assert "tenure migrate" in refused("status")
    assert ok("migrate", "--json")["applied"][0] == 1
    assert "up to date" in ok("migrate")
    assert ok("jobs", "list", "--json") == []


@sqlite_only
def test_the_printed_script_makes_a_whole_schema_without_connecting(project, ok):
    script = ok("migrate", "--sql", "--url", "sqlite:///by_hand.db")
    assert not (project.folder / "by_hand.db").exists()
    with contextlib.closing(sqlite3.connect(project.folder / "by_hand.db")) as connection:
        connection.executescript(script)
    assert ok("migrate", "--json", "--url", "sqlite:///by_hand.db") == {"applied": []}


@sqlite_only
def test_a_missing_or_bad_database_gets_one_line(refused):
    assert "--url" in refused("status", env={"TENURE_DATABASE_URL": None})
    assert "--url is empty" in refused("status", "--url", "")
    assert "is not a database URL" in refused("status", "--url", "jobs.db")
    (line,) = refused("status", "--url", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db").splitlines()
    assert "Cannot connect" in line
    assert "hunter2" not in line


@sqlite_only
def test_a_url_never_silently_loses_to_the_apps_own(project, refused):
    project.write("app = App('sqlite:///own.db')")
    assert "names its own database" in refused("worker", "--burst", "--url", "sqlite:///other.db")


@sqlite_only
def test_status_imports_nothing_heavy(project):
    done = project.cli("status", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tenure.cli.status" in imported
    assert not imported & {"asyncio", "rich.console", "psycopg", "pymongo", "watchfiles", "tenure.engine"}


@sqlite_only
def test_the_version_is_the_packages(ok):
    assert ok("--version") == f"tenure {importlib.metadata.version('tenure')}\n"


@sqlite_only
def test_the_demo_retries_one_job_recovers_another_and_leaves_nothing(project, app, ok):
    scratch = project.folder / "100% scratch"
    scratch.mkdir()
    shown = ok("demo", env={"TMPDIR": scratch})
    for part in "on attempt 2: Order 1042", "SIGKILL", "was recovered", "on attempt 2: Wrote 8 pages":
        assert part in shown
    assert list(scratch.iterdir()) == []
    assert app.jobs.list() == []
