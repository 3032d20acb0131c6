"""How many attempts have ended, and how long they had waited, over time.

Each engine adds up its own and merges them in every few seconds, so charts never read the jobs.
A worker that is killed takes its last few seconds with it.
"""

from collections.abc import Mapping

from msgspec import Struct

from tenure.rules.transaction import Transaction
from tenure.store.protocol import RecordKey

ACTIVITY = "activity"
TOTALS = ACTIVITY, "totals"
"""By queue, since the database was made."""
_BUCKETS_A_RECORD = 60


class Tally(Struct, array_like=True):
    attempts: int = 0
    succeeded: int = 0
    failed: int = 0
    """Attempts that raised, timed out or crashed, whether or not they were retried."""
    waited: float = 0.0
    """The seconds from due to started, of all the attempts together."""

    def add(self, other: "Tally") -> None:
        self.attempts += other.attempts
        self.succeeded += other.succeeded
        self.failed += other.failed
        self.waited += other.waited


class Scale(Struct, frozen=True):
    bucket: int
    """Seconds."""
    kept_for: float

    def record(self, bucket: int) -> RecordKey:
        return ACTIVITY, f"{self.bucket}:{bucket // _BUCKETS_A_RECORD}"


SCALES = (Scale(5, 3600), Scale(300, 8 * 86400))


def merge(tx: Transaction, tallies: Mapping[str, Tally]) -> None:
    buckets = {scale: int(tx.now // scale.bucket) for scale in SCALES}
    tx.load(records=[TOTALS, *(scale.record(bucket) for scale, bucket in buckets.items())])
    totals = tx.value(TOTALS, dict[str, Tally]) or {}
    for queue, tally in tallies.items():
        totals.setdefault(queue, Tally()).add(tally)
    tx.put(TOTALS, totals)
    for scale, bucket in buckets.items():
        series = tx.value(scale.record(bucket), dict[int, Tally]) or {}
        for tally in tallies.values():
            series.setdefault(bucket, Tally()).add(tally)
        tx.put(scale.record(bucket), series, due_at=tx.now + scale.kept_for)
