"""One worker's engine, from its first claim to the end of its drain."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable
from functools import partial

from tenure import wire
from tenure.api.app import App
from tenure.engine.budget import Budget
from tenure.engine.burst import Burst
from tenure.engine.dispatch import Dispatch
from tenure.engine.duties import LISTEN, Duties
from tenure.engine.journal import Journal
from tenure.engine.leadership import Leadership
from tenure.engine.leases import Leases
from tenure.engine.ledger import Ledger
from tenure.engine.link import Launch
from tenure.engine.runners import Runners
from tenure.engine.settings import Settings
from tenure.engine.supervisor import Supervisor
from tenure.engine.upkeep import Upkeep
from tenure.engine.vitals import Vitals
from tenure.errors import Locked, TenureError
from tenure.model.attempt import Verdict
from tenure.model.times import describe
from tenure.rules.presence import ROLES, Node
from tenure.store.protocol import Claim

log = logging.getLogger("tenure")

_STORE_TIMEOUT = 15.0
_GLANCE = 0.1
_QUICK_GLANCE = 0.005
_SLOW_START = 2.0
_TASKS_NAMED = 30
_LAST_WRITES = 1.0
"""How long a stopping worker waits for a database that does not answer, for each of its last two writes."""


class Engine:
    """Each duty has a thread, so that none waits for another. `run` supervises them and the runners."""

    def __init__(self, app: App, settings: Settings, launch: Launch, budget: Budget | None = None) -> None:
        self.settings = settings
        self._budget = budget = budget or Budget()
        for task in app.tasks.values():
            _ = task.declaration.signature  # an annotation that cannot be resolved is refused now
        self.store = store = app.open_store(_STORE_TIMEOUT)
        self.ready = threading.Event()
        """Set once a runner takes jobs."""
        self.drained = threading.Event()
        """Set when the drain is over. Only stuck threads, with their leases, outlast it."""
        self.clean = True
        self.journal = Journal()
        self._drain_at: float | None = None
        self._abandoned = False
        self._stop = threading.Event()
        self._arrival = threading.Thread(target=self._check_in, name="tenure-arrival", daemon=True)
        self._refusal: Exception | None = None
        self._node = Node(
            id=f"{settings.node_name}#{uuid.uuid4().hex[:12]}",
            name=settings.node_name,
            queues=settings.queues,
            tasks=sorted(app.tasks),
            concurrency=settings.concurrency,
            scheduling=settings.scheduling,
            tick=settings.tick,
            schedules=app.schedules.declared() if settings.scheduling else {},
        )
        self._declared_queues = {task.options.queue for task in app.tasks.values()}
        self._ledger = ledger = Ledger()
        self._runners = runners = Runners(settings, ledger, launch)
        self._supervisor = Supervisor(settings, ledger, runners)
        self.leadership = Leadership(store, settings, self._describe)
        claim = Claim(self._node.id, self._node.tasks, settings.queues, 0, settings.lease)
        self._dispatch = Dispatch(store, settings, budget, ledger, runners, self.journal, claim, self._poke)
        self.upkeep = Upkeep(
            store, settings, self.leadership, self.journal, app.retention, self._dispatch.wake
        )
        self._leases = leases = Leases(store, settings, ledger, runners)
        steps: dict[str, Callable[[], float]] = {
            "dispatch": self._dispatch.step,
            "watch": leases.watch,
            "activity": partial(self.journal.publish, store),
            "leader": self.leadership.check_in,
            "crowds": partial(self._dispatch.admission.park_crowds, self._dispatch.wake),
            **self.upkeep.duties,
        }
        if budget.killed_at is None:
            steps["heartbeat"] = leases.renew
        if not settings.tick:
            steps[LISTEN] = self._listen
        if self._dispatch.threads > 1:
            steps["second dispatch"] = self._dispatch.step
        self._duties = Duties(steps, self._stop)
        self.burst = Burst(budget, ledger, self._dispatch, self.upkeep, self._poke)

    def drain(self) -> None:
        """Stop claiming, and let `run` end. This takes no lock, so a signal handler may call it."""
        self._dispatch.claiming = False
        if self._drain_at is None:
            self._drain_at = time.monotonic() + self.settings.drain_timeout

    def hurry(self) -> None:
        """Drain, without waiting for jobs to finish."""
        self.drain()
        self._drain_at = time.monotonic()

    def abandon(self) -> None:
        """The process is about to exit, and its stuck threads with it, so their jobs can be given back."""
        self._abandoned = True

    def vitals(self) -> Vitals:
        dead = self._duties.trouble(self.settings.stall_timeout)
        hindrances = {
            "The worker is draining.": self._drain_at is not None,
            "The worker is starting.": not self.ready.is_set(),
            "The database is not answering.": not self.leadership.in_touch(),
        }
        return Vitals(
            dead=dead,
            unready=dead or next((why for why, holds in hindrances.items() if holds), None),
            running=len(self._ledger.held),
            concurrency=self.settings.concurrency,
            roles={role: self.leadership.leads(role) for role in ROLES},
            verdicts=dict(self.journal.verdicts),
        )

    def run(self) -> None:
        """The caller sets `drained` afterwards."""
        try:
            if not self._arrive():
                return
            if not self.settings.tick:
                self._introduce()
            self._supervisor.step(claiming=True)
            self._duties.start()
            self._supervise_until(
                lambda: self._drain_at is not None or (self.settings.burst and self.burst.is_over())
            )
            self._drain()
        finally:
            self._close()

    def _arrive(self) -> bool:
        """Wait for the first check-in, unless told to drain. A database that cannot be used raises."""
        self._arrival.start()
        tell_at = time.monotonic() + _SLOW_START
        while self._arrival.is_alive():
            if self._drain_at is not None:
                return False
            if time.monotonic() >= tell_at:
                log.warning("Waiting for %s, which is locked or slow to answer.", self.store.describe())
                tell_at += 60
            self._arrival.join(_GLANCE)
        if self._refusal:
            raise self._refusal
        return True

    def _check_in(self) -> None:
        while not self._stop.is_set():
            try:
                self.leadership.check_in()
            except Exception as error:
                if isinstance(error, Locked) and not self._budget.is_spent():
                    continue
                self._refusal = error
            return

    def _introduce(self) -> None:
        node = self._node
        log.info("Worker %s on %s, with concurrency %d.", node.name, self.store.describe(), node.concurrency)
        tasks = node.tasks[:_TASKS_NAMED] + [f"{len(node.tasks)} in all"] * (len(node.tasks) > _TASKS_NAMED)
        log.info("Queues: %s. Tasks: %s.", ", ".join(node.queues or ["all"]), ", ".join(tasks) or "none")
        for queue in set(node.queues or ()) - self._declared_queues:
            log.warning("No task is declared with the queue %r. Is it spelled as you meant?", queue)

    def _drain(self) -> None:
        ledger = self._ledger

        def empty() -> bool:
            if ledger.set_aside:
                self._dispatch.admission.give_back()
            return not self._dispatch.busy and not ledger.held and not ledger.set_aside

        self.drain()
        if ledger.held and not self.settings.tick:
            wait = describe(self.settings.drain_timeout)
            log.info("Draining: waiting up to %s for %d running jobs.", wait, len(ledger.held))
        self._supervise_until(lambda: empty() or time.monotonic() >= (self._drain_at or 0))
        released = self.journal.verdicts[Verdict.RELEASED] + self.journal.verdicts[Verdict.EVICTED]
        give_up_at = time.monotonic() + self.settings.stop_grace + _LAST_WRITES

        def stop_all() -> bool:
            for lease in ledger.leases():
                self._runners.stop(lease, Verdict.RELEASED, self.settings.stop_grace)
            return empty() or time.monotonic() >= give_up_at

        self._supervise_until(stop_all)
        released -= self.journal.verdicts[Verdict.RELEASED] + self.journal.verdicts[Verdict.EVICTED]
        self.clean &= not released and not ledger.held
        if self._supervisor.stuck:
            self._outlast_stuck_threads()
        if ledger.held:
            log.error(
                "The outcomes of %d jobs could not be written. A sweep will recover them.", len(ledger.held)
            )

    def _outlast_stuck_threads(self) -> None:
        """Their leases are renewed for as long as their code may run, so that no retry overlaps it."""
        self.leadership.resign()
        self._poke("leader")
        self.drained.set()
        self._supervise_until(lambda: not self._ledger.held or self._abandoned)
        with self._ledger.lock:
            for link in self._runners.links:
                for lease in link.jobs:
                    self._ledger.end(lease, Verdict.RELEASED)
                link.jobs.clear()
        self._runners.ring()
        give_up_at = time.monotonic() + _LAST_WRITES
        self._supervise_until(lambda: not self._ledger.held or time.monotonic() >= give_up_at)

    def _supervise_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            ending_soon = self.settings.burst and not self._ledger.held
            self._runners.attention.wait(
                _QUICK_GLANCE if ending_soon else min(_GLANCE, self.settings.lease / 20)
            )
            self._runners.attention.clear()
            self._leases.protect_keys()
            if time.monotonic() >= self._budget.ends_at:
                self._runners.tell(self._runners.links, wire.WindDown())
            self._supervisor.step(claiming=self._dispatch.claiming)
            if self._supervisor.has_started and not self.ready.is_set():
                self.ready.set()
                self._dispatch.wake()
            if self._duties.any_stalled(self.settings.stall_timeout):
                self.clean = False
                self.drain()

    def _close(self) -> None:
        self._duties.stop()
        self._runners.ring()
        self.journal.flush()

        def leave() -> None:
            if self._arrival.is_alive():
                self._arrival.join()
            self._duties.join(self._runners.ring)  # one ring wakes only one dispatch thread
            with contextlib.suppress(TenureError):
                self.leadership.check_out()
                self.journal.publish(self.store)
            self.store.close()

        leaving = threading.Thread(target=leave, name="tenure-leave", daemon=True)
        try:
            leaving.start()
        except RuntimeError:  # Python 3.12 starts no thread once the program is exiting
            leave()
        give_up_at = time.monotonic() + _LAST_WRITES
        self._supervisor.close(patience=3.0)
        if leaving.is_alive():
            leaving.join(max(give_up_at - time.monotonic(), 0.05))
        self._runners.close()

    def _describe(self) -> Node:
        node = self._node
        node.running, node.draining = len(self._ledger.held), not self._dispatch.claiming
        node.stuck, node.stalled = self._supervisor.stuck, self._duties.stalled
        return node

    def _poke(self, loop: str) -> None:
        self._duties.poke(loop)

    def _listen(self) -> float:
        self.store.listen(self._dispatch.wake, self._stop)
        return 1.0
