"""Which migrations a database still needs. Each backend supplies the steps and the lock."""

from collections.abc import Sequence
from pathlib import Path

from tenure.errors import SchemaError

VERSION = 1
"""The schema that this code writes."""

Applied = Sequence[tuple[int, int]]
"""Each applied migration's version, and the oldest `VERSION` of code that can still work with it."""


def pending(applied: Applied, *, allowed: bool) -> list[int]:
    """The versions to apply. Raises if there are some and that is not `allowed`, or the schema is too new."""
    newest = max((version for version, _ in applied), default=0)
    if any(oldest_code > VERSION for _, oldest_code in applied):
        raise SchemaError(
            f"The database has Tenure's schema version {newest}, which is too new for this code "
            f"(version {VERSION}). Upgrade Tenure."
        )
    if newest < VERSION and not allowed:
        found = f"has Tenure's schema version {newest}, not {VERSION}" if newest else "has no Tenure schema"
        raise SchemaError(f"The database {found}, and the app has migrate=False. Run: tenure migrate")
    return list(range(newest + 1, VERSION + 1))


def sql(folder: Path, version: int) -> str:
    """A migration is all the files that start with its number, in the order of their names."""
    return "\n".join(path.read_text("utf-8") for path in sorted(folder.glob(f"{version:04}_*.sql")))
