"""How `tenure worker` and its runners write their logs."""

import logging
import re
import sys
from datetime import UTC, datetime
from typing import Literal

import msgspec

from tenure.api.context import current
from tenure.model.text import storable

Format = Literal["text", "json"]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def configure(style: Format, level: str) -> None:
    """Log to standard error, unless the app has set up logging for itself."""
    root = logging.root
    if root.handlers:
        logging.getLogger("tenure").setLevel(level)
        return
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if style == "json" else _Text())
    handler.setLevel(level)
    root.addHandler(handler)
    # What handlers log at INFO is kept with their attempts, even if the console shows less.
    root.setLevel(min(handler.level, logging.INFO))


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", storable(text, sys.maxsize))


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        job = current()
        source = "" if job.id is None else f"[job {job.id}] "
        message = printable(super().format(record)).replace("\n", "\n    ")
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname:<7} {source}{message}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        job = current()
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": storable(super().format(record), sys.maxsize),
            **({} if job.id is None else {"job": job.id, "task": job.task, "attempt": job.attempt}),
            **getattr(record, "tenure", {}),
        }
        return msgspec.json.encode(fields).decode()
