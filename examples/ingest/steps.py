"""The five steps of a sheet. A crash repeats the step that it interrupted, so each is safe to run twice."""

import json
import sqlite3
from dataclasses import dataclass

from ingest import events, sheets
from ingest.database import transaction
from ingest.events import Event, Schema
from ingest.sheets import Grid, Row, Unreadable
from tenure import current

BATCH = 500


@dataclass(frozen=True)
class Sheet:
    file: int
    collection: str
    name: str

    @property
    def dataset(self) -> str:
        """Sheets of one name in one collection share their schema and their events."""
        return f"{self.collection}/{self.name}".casefold()


@dataclass(frozen=True)
class Duplicates:
    repeated: int
    """Rows that repeat an earlier row of the sheet."""
    known: int
    """Events that the dataset already has."""


def find_sheets(file: int) -> list[Sheet]:
    collection, grids = _open(file)
    return [Sheet(file, collection, name) for name in grids]


def analyze_duplicates(sheet: Sheet) -> Duplicates:
    identities = [event.identity for event in _events(sheet)[0]]
    with transaction() as db:
        stored = db.execute("select identity from events where dataset = ?", (sheet.dataset,))
        known = set(identities).intersection(identity for (identity,) in stored)
    return Duplicates(len(identities) - len(set(identities)), len(known))


def detect_schema(sheet: Sheet) -> Schema:
    with transaction() as db:
        _, latest = _latest_schema(db, sheet)
    return events.detect(_rows(sheet).values(), latest)


def validate(sheet: Sheet, schema: Schema) -> list[str]:
    """Fail if any row is not an event. Return how the schema has drifted."""
    _valid_events(sheet)
    with transaction() as db:
        _, latest = _latest_schema(db, sheet)
    return events.drift(latest, schema) if latest else []


def create_schema_version(sheet: Sheet, schema: Schema) -> int:
    with transaction() as db:
        version, latest = _latest_schema(db, sheet)
        if schema != latest:
            version += 1
            db.execute("insert into schemas values (?, ?, ?)", (sheet.dataset, version, json.dumps(schema)))
    return version


def create_events(sheet: Sheet, version: int) -> int:
    """Short transactions leave the write lock free for the workers. A second run fills in what is missing."""
    found = _valid_events(sheet)
    for start in range(0, len(found), BATCH):
        current().check()
        current().progress(start, len(found))
        write_events(sheet, version, found[start : start + BATCH])
    with transaction() as db:
        query = "select count(*) from events where dataset = ? and file = ?"
        return int(db.execute(query, (sheet.dataset, sheet.file)).fetchone()[0])


def write_events(sheet: Sheet, version: int, batch: list[Event]) -> None:
    rows = [
        (sheet.dataset, e.identity, e.title, e.starts, e.place, json.dumps(e.details), version, sheet.file)
        for e in batch
    ]
    with transaction() as db:
        db.executemany("insert into events values (?, ?, ?, ?, ?, ?, ?, ?) on conflict do nothing", rows)


def _open(file: int) -> tuple[str, dict[str, Grid]]:
    with transaction() as db:
        query = "select collection, content from files where id = ?"
        collection, content = db.execute(query, (file,)).fetchone()
    return collection, sheets.read(content, collection)


def _rows(sheet: Sheet) -> dict[int, Row]:
    return sheets.rows(sheet.name, _open(sheet.file)[1][sheet.name])


def _events(sheet: Sheet) -> tuple[list[Event], list[str]]:
    """The rows that are events, and what is wrong with the others."""
    with transaction() as db:
        setting = db.execute("select dates from collections where name = ?", (sheet.collection,)).fetchone()
    found, problems = [], []
    for number, row in _rows(sheet).items():
        try:
            found.append(events.event(row, setting and setting[0]))
        except ValueError as problem:
            problems.append(f"row {number}: {problem}.")
    return found, problems


def _valid_events(sheet: Sheet) -> list[Event]:
    found, problems = _events(sheet)
    if problems:
        more = f" {len(problems):,} rows have a problem." if len(problems) > 1 else ""
        raise Unreadable(f"Sheet {sheet.name!r}, {problems[0]}{more}")
    return found


def _latest_schema(db: sqlite3.Connection, sheet: Sheet) -> tuple[int, Schema]:
    query = "select version, columns from schemas where dataset = ? order by version desc"
    version, columns = db.execute(query, (sheet.dataset,)).fetchone() or (0, "{}")
    return version, json.loads(columns)
