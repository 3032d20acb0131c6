"""Who did what to a job. It is noted in the same commit as the deed, when someone is named."""

from collections.abc import Iterable
from contextvars import ContextVar

from msgspec import Struct

from tenure.model.job import to_json
from tenure.rules.transaction import Transaction, new_version

PREFIX = "audit:"

actor: ContextVar[str | None] = ContextVar("tenure_actor", default=None)


class Deed(Struct):
    at: float
    actor: str
    action: str


def note(tx: Transaction, job_ids: Iterable[int], action: str) -> None:
    if (who := actor.get()) is not None:
        name, deed = f"{PREFIX}{new_version()}", to_json(Deed(tx.now, who, action))
        for job_id in job_ids:
            tx.put_entry(job_id, name, deed)
