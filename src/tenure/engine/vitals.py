"""How an engine is doing, from its own memory."""

from msgspec import Struct

from tenure.model.attempt import Verdict


class Vitals(Struct, frozen=True):
    dead: str | None = None
    """Why it should be restarted. A database that is down is no reason: a restart would not help."""
    unready: str | None = "The worker is starting."
    """Why it is not taking jobs."""
    running: int = 0
    concurrency: int = 0
    roles: dict[str, bool] = {}
    verdicts: dict[Verdict, int] = {}
