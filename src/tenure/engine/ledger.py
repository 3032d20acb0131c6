"""What this worker holds, from a claim until the database has its outcome."""

import threading

from tenure.engine.link import Link
from tenure.model.attempt import Ending, Note, Verdict
from tenure.store.protocol import Claimed, Done, Entry, Lease


class Ledger:
    """The engine's threads share this, and change it and the runners' links only under `lock`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.held: dict[Lease, Claimed] = {}
        """Every lease here is renewed, also while its outcome waits for the database."""
        self.reserved: list[Claimed] = []
        """Gated jobs that wait to be admitted."""
        self.keyed: dict[Lease, float] = {}
        """For jobs that hold a concurrency key, how long their leases are sure to last."""
        self.set_aside: dict[Lease, Claimed] = {}
        """Jobs that a tick has no time for."""
        self.done: list[Done] = []
        self.endings: list[Ending] = []
        self.steps: list[tuple[Link, int, Entry]] = []
        """Each with the runner that waits for it, and its token."""
        self.notes: dict[Lease, Note] = {}

    def end(self, lease: Lease, verdict: Verdict, error: str | None = None) -> None:
        with self.lock:
            note = self.notes.get(lease) or Note(*lease, None, None)
            ending = Ending(*lease, verdict, error=error, progress=note.progress, log=note.log)
            ending.may_have_receipt = verdict is not Verdict.UNSTARTED
            self.endings.append(ending)

    def leases(self) -> list[Lease]:
        """This takes no lock, so a blocked log or a slow kill cannot hold up the heartbeat."""
        return list(self.held.copy())
