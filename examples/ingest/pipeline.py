"""The workflows: one for a file, and one for each of its sheets."""

import sqlite3
from dataclasses import dataclass

from ingest import steps
from ingest.database import app
from ingest.steps import Duplicates, Sheet
from tenure import Flow, JobHandle, Permanent, Signal

REVIEW = Signal[bool]("review")


@dataclass(frozen=True)
class Loaded:
    created: int
    duplicates: Duplicates
    schema_version: int


def submit(db: sqlite3.Connection, collection: str, content: bytes) -> JobHandle[dict[str, Loaded | str]]:
    """Every way in ends here. The file and its job commit together, so neither exists without the other."""
    file = db.execute("insert into files values (null, ?, ?) returning id", (collection, content))
    return ingest_file.using(connection=db).enqueue(file.fetchall()[0][0])


@app.workflow(queue="ingest", concurrency_key="file:{file}")
def ingest_file(flow: Flow, file: int) -> dict[str, Loaded | str]:
    """Each sheet is a job of its own, so it fails or waits alone."""
    sheets = flow.step("find-sheets", steps.find_sheets, file)
    results = flow.gather("sheets", [load_sheet.prepare(sheet) for sheet in sheets], return_exceptions=True)
    return {
        sheet.name: result if isinstance(result, Loaded) else str(result)
        for sheet, result in zip(sheets, results, strict=True)
    }


@app.workflow(queue="ingest", concurrency_key=lambda sheet: f"dataset:{sheet.dataset}")
def load_sheet(flow: Flow, sheet: Sheet) -> Loaded:
    duplicates = flow.step("analyze-duplicates", steps.analyze_duplicates, sheet)
    schema = flow.step("detect-schema", steps.detect_schema, sheet)
    drift = flow.step("validate", steps.validate, sheet, schema)
    # A review may take days, and later files for this dataset should not wait behind it.
    if drift and not flow.wait_for("review", REVIEW, hold_key=False):
        raise Permanent(f"Sheet {sheet.name!r} was rejected in review: {'; '.join(drift)}.")
    version = flow.step("create-schema-version", steps.create_schema_version, sheet, schema)
    created = flow.step("create-events", steps.create_events, sheet, version)
    return Loaded(created, duplicates, version)
