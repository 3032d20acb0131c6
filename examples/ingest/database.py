"""The app and its tables. They share one SQLite file, so rows and jobs can commit together."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from tenure import App

PATH = Path(os.environ.get("INGEST_DB", "ingest.db")).resolve()

app = App(f"sqlite:///{quote(str(PATH))}")

TABLES = """
create table if not exists collections (name text collate nocase primary key, dates text);
create table if not exists files (id integer primary key, collection text, content blob);
create table if not exists schemas (
    dataset text, version integer, columns text, primary key (dataset, version)
);
create table if not exists events (
    dataset text, identity text, title text, starts text, place text, details text,
    schema_version integer, file integer, primary key (dataset, identity)
);
create table if not exists notices (id integer primary key, recipient text, message text);
"""


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(PATH, timeout=30, isolation_level="IMMEDIATE")) as db:
        db.executescript(TABLES)
        with db:
            yield db


def set_dates(db: sqlite3.Connection, collection: str, dates: str | None) -> None:
    if dates:
        db.execute("replace into collections values (?, ?)", (collection, dates))
