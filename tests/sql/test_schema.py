"""Creating the schema, and living with a newer one."""

import contextlib

import pytest

from tenure import App, JobFailed, SchemaError, Worker

pytestmark = pytest.mark.backends("sqlite", "postgres")

HALF_WAY = """
    from tenure.store import migrations
    real = migrations.sql
    migrations.VERSION += 1

    def sql(folder, version):
        if version == migrations.VERSION:
            emit("half way")
            time.sleep(600)
        return real(folder, version)

    migrations.sql = sql
    app.migrate()
"""
CROWD = """
    import multiprocessing
    job = app.task(lambda: None, name="job")
    app.store

    def start():
        emit("starting")
        applied = app.migrate()
        emit("ready", applied=applied, id=job.enqueue().id)

    for _ in range(11):
        multiprocessing.get_context("fork").Process(target=start).start()
"""


def test_each_migration_runs_once_though_twelve_start_and_one_is_killed_half_way(
    project, events, app, connect, table
):
    victim = project.start("-m", project.write(HALF_WAY))
    events.wait("half way")
    project.start("-m", project.write(CROWD))
    events.wait("starting", count=11)
    victim.kill()
    applied = sorted(version for event in events.wait("ready", count=11) for version in event.applied)
    stored = connect().execute(f"select version from {table('migration')} order by 1").fetchall()
    assert applied == [version for (version,) in stored] != []
    assert app.jobs.counts()["queued"] == 11


def test_those_who_control_ddl_can_apply_the_script_themselves(url, backend, connect):
    with contextlib.closing(App(url, migrate=False)) as app:
        echo = app.task(lambda: None, name="echo")
        for connection in None, (own := connect(autocommit=True)):
            with pytest.raises(SchemaError, match="tenure migrate"):
                echo.using(connection=connection).enqueue()
        (own.executescript if backend == "sqlite" else own.execute)(app.store.migration_script())
        assert echo.enqueue().get().state == "queued"
        assert app.migrate() == []


def test_old_workers_carry_on_when_columns_are_added_under_load(app, url, echo, backend, connect, table):
    flaky = app.task(lambda: 1 / 0, name="flaky", retries=1, backoff=0)
    admin = connect(autocommit=True)
    with Worker(app, poll_interval="20ms"):
        jobs = [echo.enqueue(0)]
        jobs[0].result(20)
        for name in "job", "entry", "record", *["history"] * (backend == "postgres"):
            jobs += app.enqueue_many([echo.prepare(0)] * 100)
            admin.execute(f"alter table {table(name)} add column novelty integer default 7")
        admin.execute(f"insert into {table('migration')} values (999, 1)")
        failed = flaky.enqueue()
        assert {job.result(20) for job in [*jobs, echo.enqueue(0)]} == {0}
        with pytest.raises(JobFailed, match="ZeroDivisionError"):
            failed.result(20)
    with contextlib.closing(App(url)) as restarted:
        assert restarted.jobs.retry(failed) == 1


def test_a_schema_that_is_too_new_is_refused(app, url, connect, table):
    app.migrate()
    connect(autocommit=True).execute(f"insert into {table('migration')} values (999, 999)")
    with contextlib.closing(App(url)) as old:
        for use in old.migrate, old.task(lambda: None, name="job").enqueue, Worker(old).start:
            with pytest.raises(SchemaError, match=r"version 999.*Upgrade Tenure"):
                use()
