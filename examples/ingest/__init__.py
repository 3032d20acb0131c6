"""Turns spreadsheets of events into rows in a database. Start reading at `pipeline.py`."""

from ingest import pipeline, reviews, sources
from ingest.database import app

__all__ = ["app", "pipeline", "reviews", "sources"]
