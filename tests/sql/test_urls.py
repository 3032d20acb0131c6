"""URLs as people have them, and what they are told when one is wrong."""

import contextlib
import socket
import sys
import traceback

import pytest

from tenure import App, ConfigurationError, StoreError, TenureError


def enqueue_on(url):
    with contextlib.closing(App(url)) as app:
        return app.task(lambda: None, name="job").enqueue()


@pytest.fixture
def dead_port():
    """A port that this test holds, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.backends("postgres")
def test_the_postgres_urls_of_other_clients_work(app, url):
    rest = url.partition("://")[2]
    spellings = [
        f"postgres://{rest}", f' "PostgreSQL+psycopg2://{rest}"\n', f"postgresql://{rest}?sslmode=disable&",
        f"postgresql+asyncpg://{rest}?ssl=False&prepared_statement_cache_size=0",
        f"postgresql://{rest}?schema=public&pgbouncer=true&connection_limit=1&application_name=shop",
    ]  # fmt: skip
    for spelling in spellings:
        enqueue_on(spelling)
    assert app.jobs.counts()["queued"] == len(spellings)
    with pytest.raises(StoreError, match="SSL"):
        enqueue_on(f"postgresql+asyncpg://{rest}?ssl=true")


def test_every_spelling_of_a_path_names_the_same_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    spellings = [
        "sqlite:///my jobs.db", "sqlite:///./my%20jobs.db", f"sqlite:///{tmp_path}/my jobs.db",
        "sqlite+aiosqlite:///my jobs.db?timeout=5", "sqlite:///~/my jobs.db",
        "sqlite:///file:my jobs.db?uri=true",
    ]  # fmt: skip
    assert [enqueue_on(url).id for url in spellings] == [1, 2, 3, 4, 5, 6]


def test_a_relative_path_keeps_its_meaning_after_a_chdir(tmp_path, monkeypatch):
    (first := tmp_path / "50%41 ?#é").mkdir()
    monkeypatch.chdir(first)
    with contextlib.closing(App("sqlite:///jobs.db")) as app:
        assert list(first.iterdir()) == []
        monkeypatch.chdir(tmp_path)
        app.migrate()
    assert list(tmp_path.rglob("*.db")) == [first / "jobs.db"]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("jobs.db", "not a database URL"), ("mysql:///shop", "cannot keep jobs in 'mysql'"),
        ("sqlite://", "in-memory"), ("sqlite:///:memory:", "in-memory"),
        ("sqlite:///absent/jobs.db", "does not exist"), ("sqlite:///notes.txt", "not a database"),
    ],
)  # fmt: skip
def test_an_unusable_url_is_explained(url, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("notes\n" * 200)
    with pytest.raises(TenureError, match=message):
        enqueue_on(url)


def test_a_missing_extra_is_named(monkeypatch, dead_port):
    for name in [name for name in sys.modules if name.startswith("tenure.store.postgres")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(ConfigurationError, match=r"pip install.*postgres"):
        App(f"postgresql://127.0.0.1:{dead_port}/shop").store.describe()


def assert_no_leak(error):
    shown = "".join(traceback.format_exception(error))
    assert "hush" not in shown
    assert "quiet" not in shown


UNREACHABLE = [
    "me:hush%40quiet@{}/shop",
    "me:hush:quiet@{}/shop",
    "me:hush#quiet@{}",
    "{}/shop?password=hush",
]
MALFORMED = [
    "me:hush@quiet@{}/shop", "me:hush/quiet@{}/shop", "me:hush%quiet@{}/shop", "me:hush%ffquiet@{}/shop",
    "me:hush quiet@{}/shop?colour=red", "me:hush/x?quiet=1@{}/shop", "me:hush/x?a&quiet@{}/shop",
    "me:hush/x?password=quiet@{}/shop", "me:hush?quiet@[{}/shop", "{}/shop?password=hush%quiet",
]  # fmt: skip


@pytest.mark.parametrize("rest", UNREACHABLE)
def test_an_unreachable_database_is_named_without_its_password(rest, dead_port):
    url = "postgresql://" + rest.format(f"127.0.0.1:{dead_port}")
    with pytest.raises(StoreError, match=f"Cannot connect to .*{dead_port}") as caught:
        enqueue_on(url)
    assert_no_leak(caught.value)


@pytest.mark.parametrize("rest", MALFORMED)
def test_a_malformed_url_is_refused_before_connecting_and_without_its_password(rest, dead_port):
    url = "postgresql://" + rest.format(f"127.0.0.1:{dead_port}")
    with pytest.raises(ConfigurationError) as caught:
        App(url).store.describe()
    assert_no_leak(caught.value)


@pytest.mark.backends("postgres")
def test_a_wrong_password_is_not_repeated(url, server):
    wrong = url.replace(server.password, "hush")
    with pytest.raises(StoreError, match="authentication failed") as caught:
        enqueue_on(wrong)
    assert_no_leak(caught.value)
