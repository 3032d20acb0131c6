"""Databases as text. To store the present format, on every backend:

    PYTHONPATH=tests python -m formats.dumps

The dumps of a released format never change: a new schema gets a new version, and a folder beside them.
"""

import contextlib
import re
import sqlite3
import subprocess
from pathlib import Path

import psycopg
import pymongo
from bson import json_util

from formats import sample
from rig.servers import SERVERS
from tenure.store.migrations import VERSION

HERE = Path(__file__).parent


class Sqlite:
    file = "sqlite.sql"

    def __init__(self, server, url):
        self.connect = lambda: contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///")))

    def dump(self):
        with self.connect() as connection:
            return "\n".join(connection.iterdump()) + "\n"

    def restore(self, text):
        with self.connect() as connection:
            connection.executescript(text)

    def schema(self):
        with self.connect() as connection:
            return connection.execute("select name, sql from sqlite_master order by name").fetchall()


class Postgres:
    file = "postgres.sql"

    def __init__(self, server, url):
        self.command, self.url = [server.bin / "pg_dump", "--no-owner", url], url

    def dump(self, option="--inserts"):
        text = subprocess.run([*self.command, option], capture_output=True, text=True, check=True).stdout
        # These depend on the server's version: names of NOT NULLs, comments, psql's commands and settings.
        text = re.sub(r"CONSTRAINT \w+ (?=NOT NULL)", "", text)
        return re.sub(r"^(--.*|\\(un)?restrict .*|SET .*|)\n", "", text, flags=re.MULTILINE)

    def restore(self, text):
        with psycopg.connect(self.url) as connection:
            connection.execute(f"set check_function_bodies = off; {text}")

    def schema(self):
        return self.dump("--schema-only").splitlines()


class Mongodb:
    """One command a line."""

    file = "mongodb.jsonl"

    def __init__(self, server, url):
        self.url = url

    @contextlib.contextmanager
    def connect(self):
        with pymongo.MongoClient(self.url) as client:
            yield client.get_default_database()

    def dump(self):
        with self.connect() as db:
            names = sorted(db.list_collection_names())
            inserts = [{"insert": name, "documents": [one]} for name in names for one in db[name].find()]
        options = json_util.CANONICAL_JSON_OPTIONS  # which keeps each number's type
        return "".join(json_util.dumps(one, json_options=options) + "\n" for one in self.schema() + inserts)

    def restore(self, text):
        with self.connect() as db:
            for line in text.splitlines():
                reply = db.command(json_util.loads(line, json_options=json_util.CANONICAL_JSON_OPTIONS))
                assert "writeErrors" not in reply

    def schema(self):
        with self.connect() as db:
            return [
                {"createIndexes": name, "indexes": sorted(db[name].list_indexes(), key=lambda i: i["name"])}
                for name in sorted(db.list_collection_names())
            ]


DATABASES = {"sqlite": Sqlite, "postgres": Postgres, "mongodb": Mongodb}


def main():
    folder = HERE / str(VERSION)
    folder.mkdir(exist_ok=True)
    for backend, kind in DATABASES.items():
        with SERVERS[backend]() as server, server.database() as url:
            with contextlib.closing(sample.open_app(url)) as app:
                sample.fill(app)
            text = kind(server, url).dump().replace(f"{HERE.parents[1]}/", "")  # as in tracebacks
            (folder / kind.file).write_text(text, "utf-8")
            print(f"Wrote {folder / kind.file}")


if __name__ == "__main__":
    main()
