"""Random histories of the public API and of workers' moves, checked against `model.py` after every step.

For a deep run, set TENURE_MACHINE_HISTORIES=1000. That draws new histories each time, and a failure prints
the shortest one that it can find.
"""

import asyncio
import contextlib
import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from machine.hands import GO, LONG, Hands
from machine.model import RECOVERIES, Job, Model
from tenure import JobFinished
from tenure.model.attempt import Ending, Verdict
from tenure.model.keys import Holders
from tenure.rules import gates
from tenure.rules.transaction import decode
from tenure.testing.inline import Inline

DEEP = int(os.environ.get("TENURE_MACHINE_HISTORIES", "0"))
HISTORIES = {"sqlite": 40, "postgres": 12, "mongodb": 8}

QUEUES = st.sampled_from(["q", "q", "r"])
PICK = st.integers(0, 30)
PICKS = st.lists(PICK, min_size=1, max_size=3)
HOWS = st.sampled_from(["succeed", "fail", "permanent", "snooze"])
CALLS = st.fixed_dictionaries(
    {
        "task": st.sampled_from(["first", "first", "second", "flow"]),
        "queue": QUEUES,
        "priority": st.integers(0, 1),
        "state": st.sampled_from(["due", "due", "due", "scheduled"]),
        "key": st.sampled_from(["a", "a", "b", None]),
        "limit": st.sampled_from([1, 2, 3, "ordered"]),
        "twins": st.sampled_from([None, None, None, "supersede", "finish", "start"]),
        **dict.fromkeys(["keep", "hooked", "backs_off", "holds_while_waiting"], st.booleans()),
    }
)


def pick(items, *numbers):
    """Counts from the newest, and gives each item once, oldest first."""
    items = list(items)
    return [items[index] for index in sorted({(-1 - number) % len(items) for number in numbers})]


class Machine(RuleBasedStateMachine):
    def __init__(self, hands):
        super().__init__()
        hands.wipe()
        self.hands, self.app, self.model = hands, hands.app, Model()
        self.reserved, self.running = {}, {}
        self.returned = {}
        """Attempts whose code has ended, and whose ending is on its way to the store."""
        self.leases, self.last_id = [], 0

    # What programs and operators do.

    @rule(calls=st.lists(CALLS, min_size=1, max_size=4))
    def enqueue(self, calls):
        jobs = [self._job(**call) for call in calls]
        for job, handle in zip(jobs, self.app.enqueue_many(map(self._call, jobs)), strict=True):
            if twin := self.model.twin(job.unique):
                assert (handle.id, handle.created) == (twin.id, False)
            else:
                assert handle.created
                self._add(job, handle.id)
        for job in jobs:
            self.model.supersede(job)

    def _job(self, key, limit, twins, **fields):
        job = Job(0, key=key and ("a" if fields["task"] == "flow" else key), **fields)  # "b" is its child's
        if key:
            job.ordered, job.limit = limit == "ordered", 1 if limit == "ordered" else limit
        job.supersede = twins == "supersede"
        if job.supersede:
            job.key = job.key or f"all of {job.task}"
        elif twins:
            job.unique, job.unique_until = "u", twins
        return job

    def _call(self, job):
        task = self.app.tasks[job.task].using(
            queue=job.queue,
            priority=job.priority,
            delay=LONG if job.state == "scheduled" else None,
            concurrency_key=job.key if job.limit else None,
            concurrency_limit=job.limit or None,
            ordered=job.ordered,
            supersede=job.supersede,
            unique=job.unique or False,
            unique_until=job.unique_until,
            keep=job.keep,
            backoff=LONG * job.backs_off,
            **(self.hands.hooks if job.hooked else {}),
        )
        return task.prepare(job.holds_while_waiting) if job.task == "flow" else task.prepare()

    def _add(self, job, job_id):
        assert job_id > self.last_id, "an id was used again"
        job.id = self.last_id = job_id
        self.model.jobs[job_id] = job
        return job

    @rule(queue=st.none() | QUEUES, pause=st.booleans())
    def switch(self, queue, pause):
        (self.app.queues.pause if pause else self.app.queues.resume)(queue)
        (self.model.paused.add if pause else self.model.paused.discard)(queue)

    @precondition(lambda self: self.model.jobs)
    @rule(action=st.sampled_from(["cancel", "retry", "delete"]), picks=PICKS)
    def act(self, action, picks):
        jobs = pick(self.model.jobs.values(), *picks)
        changed = getattr(self.app.jobs, action)([job.id for job in jobs])
        assert changed == sum(map(getattr(self.model, action), jobs))

    @rule(queue=QUEUES)
    def retry_all(self, queue):
        jobs = [job for job in self.model.jobs.values() if job.queue == queue]
        assert self.app.jobs.retry(queue=queue) == sum(map(self.model.retry, jobs))

    @rule(queue=QUEUES)
    def run_now(self, queue):
        jobs = [job for job in self.model.unfinished() if job.state == "scheduled" and job.queue == queue]
        assert self.app.jobs.run_now(queue=queue) == len(jobs)
        for job in jobs:
            job.state = "due"

    @precondition(lambda self: self.model.jobs)
    @rule(which=PICK, delay=st.sampled_from([0, LONG]))
    def reschedule(self, which, delay):
        (job,) = pick(self.model.jobs.values(), which)
        applies = self.app.jobs.get(job.id).state in ("scheduled", "queued")
        assert self.app.jobs.reschedule(job.id, delay=delay) == applies
        if applies:
            job.state = "scheduled" if delay else "due"

    def _flows(self):
        return [job for job in self.model.jobs.values() if job.task == "flow"]

    @precondition(_flows)
    @rule(which=PICK)
    def signal(self, which):
        (job,) = pick(self._flows(), which)
        with pytest.raises(JobFinished) if job.final else contextlib.nullcontext():
            self.app.jobs.signal(job.id, GO, 1)
            self.model.signal(job)

    # What workers do.

    @rule(limit=st.integers(1, 4), queues=st.none() | st.tuples(QUEUES))
    def claim(self, limit, queues):
        self._claim(limit, queues)

    def _claim(self, limit, queues=None):
        model, claims = self.model, self.hands.claim(limit, queues)
        for claimed in claims:
            job = model.jobs[claimed.id]
            assert model.may_be_claimed(job), f"{job} was claimed"
            assert job.id not in self.reserved
            assert (job.id, claimed.token) not in self.leases
            assert not any(
                other.state == "due" and other.queue == job.queue and other.priority > job.priority
                for other in model.unfinished()
                if not other.limit and other.id not in self.reserved
            ), f"{job} went before a job of a higher priority"
            self.leases.append((job.id, claimed.token))
            if claimed.gated:
                self.reserved[job.id] = claimed
            else:
                self._start(job, claimed)
        return claims

    def _start(self, job, claimed):
        assert self.model.has_room(job), f"{job} started beside {self.model.holders(job.key)}, or out of turn"
        self.model.start(job)
        self.running[job.id] = claimed

    @precondition(lambda self: self.reserved)
    @rule(picks=PICKS)
    def admit(self, picks):
        self._admit(pick(self.reserved.values(), *picks))

    def _admit(self, claims):
        admitted = self.hands.admit([(claimed.id, claimed.token) for claimed in claims])
        jobs = [self.model.jobs[self.reserved.pop(claimed.id).id] for claimed in claims]
        for job in jobs:
            self.model.supersede(job)
        for job, claimed, stored in zip(jobs, claims, admitted, strict=True):
            if stored.state == "running":
                self._start(job, claimed.start_as(stored))
            else:
                assert job.final or not self.model.has_room(job), f"{job} was turned away"

    @rule()
    def start_all_that_can(self):
        for _ in range(len(self.model.jobs) * 3 + 2):
            self._upkeep()
            if not self._claim(100) and not self.reserved:
                break
            self._admit(list(self.reserved.values()))
        else:
            pytest.fail("Jobs are claimed and turned away for ever.")
        for job in self.model.unfinished():
            assert not (self.model.may_be_claimed(job) and self.model.has_room(job)), f"{job} was never woken"

    @rule(key=st.sampled_from("ab"))
    def park_a_crowd(self, key):
        self.hands.park(key)

    @precondition(lambda self: self.running)
    @rule(picks=PICKS, how=HOWS, report=st.booleans())
    def run(self, picks, how, report):
        claims = pick(self.running.values(), *picks)
        for claimed in claims:
            self._run(claimed, how)
        if report:
            self._report([claimed.id for claimed in claims])

    def _run(self, claimed, how):
        if claimed.id not in self.returned:
            ending, job = self.hands.run(claimed, how), self.model.jobs[claimed.id]
            self.returned[job.id] = ending, self._replay(job) if job.task == "flow" else how

    def _replay(self, job):
        if not job.child_ended and not job.awaits_child:
            child = self.model.jobs.get(job.child)
            if child is None:
                (made,) = self.app.jobs.list(parent=job.id)
                child = self._add(Job(0, "first", "q", key="b", limit=1, hooked=True), made.id)
            self.model.call_child(job, child)
        job.awaits_signal = job.child_ended == "succeeded" and not job.signalled
        if job.awaits_child or job.awaits_signal:
            return "suspend"
        return "succeed" if job.child_ended == "succeeded" else "permanent"

    @precondition(lambda self: self.returned)
    @rule(picks=PICKS)
    def report(self, picks):
        self._report(pick(self.returned, *picks))

    def _report(self, ids):
        endings = []
        for job_id in ids:
            job, claimed = self.model.jobs[job_id], self.running.pop(job_id)
            ending, how = self.returned.pop(job_id)
            quick = how == "succeed" and claimed.plain
            if not (quick and self.hands.succeed_plainly((job_id, claimed.token), job.keep)):
                endings.append(ending)
            self.model.end_attempt(job, how)
        assert all(self.hands.settle(endings)), "a live attempt's ending was refused"

    @precondition(lambda self: self.running or self.reserved)
    @rule(which=PICK, by=st.sampled_from(["expiry", Verdict.CRASHED, Verdict.RELEASED]))
    def lose(self, which, by):
        """The worker freezes past its lease, or its runner dies, or it drains."""
        (claimed,) = pick([*self.reserved.values(), *self.running.values()], which)
        job, lease = self.model.jobs[claimed.id], (claimed.id, claimed.token)
        # Each record resets a workflow's count of crashes. The model leaves that out.
        recoveries = 1000 if job.task == "flow" else RECOVERIES
        if by == "expiry":
            self.hands.let_expire(lease, recoveries)
        else:
            self.hands.settle(
                [Ending(*lease, by if job.id in self.running else Verdict.UNSTARTED)], recoveries
            )
        self.reserved.pop(job.id, None)
        self.returned.pop(job.id, None)
        if self.running.pop(job.id, None):
            self.model.end_attempt(job, "release" if by is Verdict.RELEASED else "crash")

    def _stale(self):
        live = {(claimed.id, claimed.token) for claimed in (self.running | self.reserved).values()}
        return [lease for lease in self.leases if lease not in live]

    @precondition(_stale)
    @rule(which=PICK)
    def stale_worker_writes_nothing(self, which):
        stale = self._stale()
        (lease,) = pick([one for one in stale if one[0] in self.running | self.reserved] or stale, which)
        before = self.hands.stored(lease[0])
        assert [write for write, accepted in self.hands.try_every_write(lease).items() if accepted] == []
        assert self.hands.stored(lease[0]) == before

    def _upkeep(self):
        self.hands.upkeep()
        self.model.cancel_orphans()
        due = {job.id for job in self.model.unfinished()}
        self.reserved = {job_id: claimed for job_id, claimed in self.reserved.items() if job_id in due}

    # What must hold.

    @invariant()
    def store_agrees_with_model(self):
        self._upkeep()
        jobs, hooks = {}, Counter()
        for job in self.app.jobs.list(limit=None):
            if job.task == "hook":
                hooks[tuple(job.arguments["outcome"][name] for name in ("id", "state", "reason"))] += 1
            else:
                jobs[job.id] = summary(job)
        assert jobs == {job.id: summary(job) for job in self.model.jobs.values()}
        assert hooks == self.model.hooks
        records = {record.name: decode(record, Holders) for record in self.app.store.records(gates.KEY)}
        assert records.keys() <= {job.key for job in self.model.unfinished()}, "a record outlived its jobs"
        held = {job_id for record in records.values() for job_id in record.limits}
        assert held == {job.id for job in self.model.unfinished() if job.holds_key}

    @precondition(lambda self: len(self.model.unfinished()) > 8)
    @rule()
    def everything_can_finish(self):
        for queue in list(self.model.paused):
            self.switch(queue, pause=False)
        for job in self._flows():
            if not job.final:
                self.app.jobs.signal(job.id, GO, 1)
                self.model.signal(job)
        self.run_now("q")
        self.run_now("r")
        while self.start_all_that_can() or self.running:
            for claimed in self.running.values():
                self._run(claimed, "succeed")
            self._report(list(self.running))
            self.run_now("q")
            self.run_now("r")
        assert self.model.unfinished() == []
        counts = self.app.jobs.counts(task=["first", "second", "flow"])
        assert Counter(counts) == Counter(job.state for job in self.model.jobs.values())


def summary(job):
    state = "due" if job.state in ("queued", "blocked") else str(job.state)
    return state, job.reason, job.attempt, job.failures, job.task == "flow" or job.recoveries


@pytest.fixture
def hands(app):
    hands = Hands(app)
    with contextlib.closing(asyncio.new_event_loop()) as loop, Inline.on(app, loop) as hands.runner:
        yield hands


def check(hands, histories):
    run_state_machine_as_test(
        lambda: Machine(hands),
        settings=settings(
            max_examples=histories,
            stateful_step_count=50,
            derandomize=not DEEP,
            phases=[Phase.generate, Phase.shrink] if DEEP else [Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )


@pytest.mark.timeout(0 if DEEP else 300)
def test_every_history_follows_the_model(hands, backend):
    check(hands, DEEP or HISTORIES[backend])
