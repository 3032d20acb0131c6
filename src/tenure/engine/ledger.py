"""What this worker holds, from a claim until the database has its outcome."""

import threading

from tenure.model.attempt import Ending, Note, Verdict
from tenure.store.protocol import Claimed, Done, Lease


class Ledger:
    """The engine's threads share this, and change it and the runners' links only under `lock`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.held: dict[Lease, Claimed] = {}
        """Every lease here is renewed, also while its outcome waits for the database."""
        self.done: list[Done] = []
        self.endings: list[Ending] = []
        self.notes: dict[Lease, Note] = {}

    def end(self, lease: Lease, verdict: Verdict, error: str | None = None) -> None:
        with self.lock:
            note = self.notes.get(lease) or Note(*lease, None, None)
            self.endings.append(Ending(*lease, verdict, error=error, progress=note.progress, log=note.log))

    def leases(self) -> list[Lease]:
        """This takes no lock, so a blocked log or a slow kill cannot hold up the heartbeat."""
        return list(self.held.copy())
