import contextlib
import dataclasses
from types import SimpleNamespace
from typing import Any

import pytest
from starlette.testclient import TestClient

from tenure import App, Permanent, Signal
from tenure.web import dashboard

TOKENS = {"read_token": "reader", "admin_token": "admin", "cron_secret": "cron"}


@dataclasses.dataclass
class Login:
    user: str
    password: str


@pytest.fixture(autouse=True)
def _no_ambient_tokens(monkeypatch):
    for name in ("TENURE_READ_TOKEN", "TENURE_ADMIN_TOKEN", "CRON_SECRET", "TENURE_CLOCK_WEBHOOK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def shop(request, tmp_path):
    """An app and its tasks. It is on SQLite, unless the test also uses `url`."""
    url = request.getfixturevalue("url") if "url" in request.fixturenames else f"sqlite:///{tmp_path}/shop.db"
    app = App(url)

    @app.task(name="add")
    def add(a: int, b: int = 0) -> int:
        return a + b

    @app.task(name="refuse", queue="mail")
    def refuse(text: str = "no") -> None:
        raise Permanent(text)

    @app.task(name="echo")
    async def echo(data: Any = None, api_key: str = "") -> Any:
        return data

    @app.task(name="log_in")
    def log_in(user: str, password: str) -> Login:
        return Login(user, password)

    @app.workflow(name="approve")
    def approve(flow) -> int:
        return flow.step("first", lambda: 1) + flow.wait_for("ask", Signal[int]("amount"), timeout="1h")

    with contextlib.closing(app):
        yield SimpleNamespace(app=app, **app.tasks)


@pytest.fixture
def site(shop):
    return dashboard(shop.app, **TOKENS)


@pytest.fixture
def api(site):
    """A client with the admin token."""
    with TestClient(site, headers={"Authorization": "Bearer admin"}) as client:
        yield client
