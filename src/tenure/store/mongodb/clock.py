"""The server's time."""

import time
from collections.abc import Callable

from tenure.errors import StoreError
from tenure.store.mongodb.documents import NOW
from tenure.store.mongodb.schema import GONE, MIGRATIONS, Db, Document

Clock = Callable[[], float]

PIPELINE: list[Document] = [{"$match": {"_id": 1}}, {"$project": {"now": NOW}}]
"""On the migrations, this gives one document with the time. Other reads end with it, to save a round trip."""


def now(db: Db) -> float:
    return time_in(db[MIGRATIONS].aggregate(PIPELINE).to_list())


def time_in(rows: list[Document]) -> float:
    if rows and "now" in rows[-1]:
        return float(rows[-1]["now"])
    raise StoreError(GONE)


def running_from(server_time: float) -> Clock:
    """The server's clock, carried forward so that a write which was held up still gives a whole lease."""
    read_at = time.monotonic()
    return lambda: server_time + int((time.monotonic() - read_at) * 1000) / 1000
