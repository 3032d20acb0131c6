"""Tenure in a real Django project. The project's own tests, which this runs, hold the finer promises."""

import re

import psycopg
import pytest

pytestmark = [pytest.mark.backends("sqlite", "postgres"), pytest.mark.timeout(300)]

ASKERS = ["backend_pid_in_an_async_step", "backend_pid", "backend_pid_async", "backend_pid_in_a_step"]


def asker(app, name):
    """A task that returns the server's id for the connection that it used."""
    return app.remote(f"shop.tasks.{name}", workflow=name.endswith("step")).using(retries=0)


@pytest.mark.parametrize("django", ["5.2", "6"])
def test_the_projects_tests_pass_and_leave_the_real_database_alone(site, app, django):
    output = site.manage("test", "shop", *["letters"] * (django == "6"), "--noinput")
    assert int(re.search(r"Ran (\d+) tests", output)[1]) >= (20 if django == "6" else 12)
    assert "Destroying test database" in output
    assert app.jobs.list() == []


def test_a_run_that_makes_no_test_database_leaves_the_real_one_alone(site, app):
    assert "Creating test database" not in site.manage("test", "shop.tests.WithNoDatabase")
    assert app.jobs.list() == []


def test_parallel_tests_each_have_their_own_jobs(site):
    site.manage("test", "shop.tests.InTestCase", "shop.tests.Transactions", "--parallel=2", "--noinput")


@pytest.mark.parametrize("django", ["6"])
def test_a_worker_runs_both_kinds_of_task_with_django_set_up(site, app):
    site.manage("migrate", "--run-syncdb")
    site.manage("shell", "-c", "from letters import tasks; tasks.write.enqueue('Dear all')")
    order = app.remote("shop.tasks.place").enqueue(item="tea")
    site.manage("tenure", "worker", "--burst", "--settings=settings", "-c", "1")
    assert order.result(0) == 2  # the letter's order, and its own
    assert app.jobs.get(1).result == ["Dear all", 1]


@pytest.mark.backends("postgres")
def test_a_connection_that_breaks_between_jobs_fails_none_and_leaks_none(site, app, url):
    worker = site.start("tenure", "worker", "-c", "1", "--poll-interval=20ms", CONN_MAX_AGE=None)
    ours = "from pg_stat_activity where datname = current_database() and application_name = 'shop site'"
    with psycopg.connect(url, autocommit=True) as admin:
        for name in ASKERS:
            task, pids = asker(app, name), []
            for _ in range(4):
                pids.append(task.enqueue().result(30))
                assert admin.execute("select pg_terminate_backend(%s, 5000)", pids[-1:]).fetchone()[0]
            assert len(set(pids)) == 4
            # A job that starts while the last one's thread is still leaving gets a second thread.
            assert len({task.enqueue().result(30) for _ in range(10)}) <= 3
        assert (
            1 <= admin.execute(f"select count(*) {ours} and query like '%backend_pid()'").fetchone()[0] <= 4
        )
    assert worker.stop() == 0


@pytest.mark.backends("postgres")
def test_by_default_a_job_leaves_no_connection_open(site, app, url, wait_until):
    worker = site.start("tenure", "worker", "--poll-interval=20ms")
    jobs = [asker(app, name).enqueue() for name in ASKERS * 2]
    pids = [job.result(30) for job in jobs]
    with psycopg.connect(url, autocommit=True) as admin:
        wait_until(
            lambda: not admin.execute("select from pg_stat_activity where pid = any(%s)", [pids]).rowcount
        )
    assert worker.stop() == 0


@pytest.mark.backends("sqlite")
def test_a_test_database_in_a_file_works_too(site):
    test = {"ENGINE": "django.db.backends.sqlite3", "NAME": "real.db", "TEST": {"NAME": "test 100%.db"}}
    site.manage("test", "shop.tests.InTestCase", "shop.tests.Transactions", DATABASES={"default": test})
    assert list(site.folder.parent.glob("test 100*")) == []


@pytest.mark.backends("sqlite")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"TENURE": {"DATABSE": "default"}}, "Did you mean 'DATABASE'?"),
        ({"TENURE": {"DATABASE": "jobs"}}, "DATABASES has only default"),
        ({"DATABASES": {}}, "cannot keep jobs in DATABASES['default']"),
    ],
)
def test_a_wrong_setting_is_named(site, settings, message):
    process = site.start("tenure", "status", **settings)
    assert process.wait() != 0
    assert message in process.output


@pytest.mark.backends("mongodb")
def test_jobs_can_be_kept_at_a_url_of_their_own(site, app, url):
    site.env["DATABASE_URL"] = f"sqlite:///{site.folder}/shop.db"
    site.manage("tenure", "enqueue", "shop.tasks.place", "item=tea", TENURE={"URL": url})
    assert [job.arguments for job in app.jobs.list()] == [{"item": "tea"}]
