"""`App(connection=...)` is for the program's own code, which commits what it begins."""

import pytest
from starlette.testclient import TestClient

from tenure.web import dashboard

pytestmark = pytest.mark.backends("postgres")

SOURCE = """
    import os

    from sqlalchemy import create_engine, orm

    from tenure import App

    engine = create_engine(os.environ["TENURE_DATABASE_URL"].replace("://", "+psycopg://"))
    session = orm.scoped_session(orm.sessionmaker(engine))
    app = App(connection=session)

    @app.task(name="ship")
    def ship(order: int = 0) -> None: ...
"""


@pytest.fixture
def shop(project):
    module = project.module(SOURCE, name="shop", prelude=False)
    yield module
    module.session.remove()
    module.engine.dispose()


def test_a_job_can_be_made_to_outlive_a_rollback(shop, app):
    with shop.app.outside_transaction():
        shop.ship.enqueue(1)
    shop.ship.enqueue(2)
    shop.session.rollback()
    assert [job.arguments for job in app.jobs.list()] == [{"order": 1}]


def test_the_command_line_commits_what_it_stores(shop, project, app):
    for command in ["enqueue", "ship"], ["schedules", "put", "daily", "ship", "--every", "1d"]:
        process = project.start("-m", "tenure", *command, "--app", "shop:app")
        assert process.wait() == 0, process.output
    assert (len(app.jobs.list()), len(app.schedules.list())) == (1, 1)


def test_the_api_and_the_dashboard_commit_what_they_store(shop, app, monkeypatch):
    monkeypatch.setenv("TENURE_ADMIN_TOKEN", "admin")
    client = TestClient(dashboard(shop.app), headers={"authorization": "Bearer admin"})
    client.post("/api/jobs", json={"task": "ship"})
    client.post("/enqueue", data={"task": "ship"})
    client.put("/api/schedules/daily", json={"task": "ship", "every": "1d"})
    client.post("/schedule/edit", data={"name": "weekly", "task": "ship", "when": "7d"})
    assert (len(app.jobs.list()), len(app.schedules.list())) == (2, 2)
