"""A worker's moves, made one at a time on a real store with the real runner, so a test picks their order."""

from functools import partial

from machine.model import RECOVERIES, RETRIES
from tenure import Flow, Outcome, Permanent, Signal, Snooze
from tenure.model.attempt import Ending, Note, Verdict
from tenure.model.job import Progress, State
from tenure.rules import attempts, children, expiry, gates, workflows
from tenure.rules.backlog import Backlog, due_records, expiring_jobs
from tenure.rules.transact import transact
from tenure.store.protocol import PAUSE, Changes, Claim, Done, Entry, Query, Record

GO = Signal[int]("go")
LONG = 3600
RAISES = {"fail": ValueError, "permanent": Permanent, "snooze": lambda _: Snooze(LONG)}


class Hands:
    def __init__(self, app):
        self.app, self.store = app, app.store
        self.runner = self._how = None

        def work() -> None:
            if self._how in RAISES:
                raise RAISES[self._how]("as told")

        @app.task(name="hook")
        def hook(outcome: Outcome) -> None: ...

        @app.workflow(name="flow", retries=RETRIES)
        def flow(flow: Flow, hold_key: bool) -> int:
            flow.call("child", child.prepare(), hold_key=hold_key)
            return flow.wait_for("go", GO, hold_key=hold_key)

        self.hooks = {"on_success": hook, "on_failure": hook, "on_cancel": hook}
        first = app.task(name="first", retries=RETRIES)(work)
        app.task(name="second", retries=RETRIES)(work)
        child = first.using(queue="q", concurrency_key="b", backoff=0, **self.hooks)

    def wipe(self):
        kinds = gates.KEY, PAUSE, workflows.ORPHANS
        records = [Record(r.kind, r.name, None, r.version) for k in kinds for r in self.store.records(k)]
        self.store.commit(Changes(1, deleted_jobs=self.store.find(Query(), 10_000), records=records))

    def claim(self, limit, queues=None):
        return self.store.exchange(
            [], Claim("hands", ["first", "second", "flow"], queues, limit, LONG)
        ).claimed

    def admit(self, leases):
        return [job for _, job in transact(self.store, partial(gates.admit, leases=leases, seconds=LONG))]

    def run(self, claimed, how):
        """Run the handler. Its ending is not recorded yet."""
        self._how, plain = how, claimed.plain
        ending, _ = self.runner.run(claimed)
        claimed.plain = plain
        return ending

    def succeed_plainly(self, lease, keep):
        return not self.store.exchange([Done(*lease, keep=keep)], None).refused

    def settle(self, endings, recoveries=RECOVERIES):
        rule = partial(attempts.settle, endings=endings, max_recoveries=recoveries)
        return [job for _, job in transact(self.store, rule)]

    def let_expire(self, lease, recoveries):
        assert self.store.renew([lease], -1) == [lease[0]]
        transact(self.store, partial(expiry.sweep, ids=[lease[0]], max_recoveries=recoveries))

    def park(self, key):
        transact(self.store, lambda tx: gates.park(tx, tx.find(Query(key=key, states=[State.QUEUED]), 100)))

    def upkeep(self):
        store = self.store
        Backlog(store, expiring_jobs(store, expiry.TIMED), expiry.advance).clear()
        Backlog(store, due_records(store, workflows.ORPHANS), children.cancel_orphans).clear()

    def try_every_write(self, lease):
        """Whether each of the writes that a worker can make was accepted."""
        note = Note(*lease, Progress(1), "[]")
        return {
            "renew": bool(self.store.renew([lease], LONG)),
            "step": self.store.append([(lease[1], Entry(lease[0], "late", "1"))])[0],
            "progress": bool(transact(self.store, partial(attempts.take_notes, notes=[note]))),
            "admit": any(self.admit([lease])),
            "success": self.succeed_plainly(lease, keep=False),
            "failure": any(self.settle([Ending(*lease, Verdict.PERMANENT, error="late")])),
        }

    def stored(self, job_id):
        return self.store.load([job_id], (), payload=True).jobs, self.store.entries([job_id])
