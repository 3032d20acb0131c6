"""The promises, checked against the record and against what the store holds at the end."""

import itertools
import re
from collections import Counter, defaultdict

import msgspec

from lab import CHILDREN, DELAY, FLAKY_RETRIES, LEASE, SLOT
from lab.faults import FREEZES
from tenure.store import State

_CLOCK_STEP = 0.002
"""MongoDB's clock counts whole milliseconds."""
_PAUSES = FREEZES | {"starved"}
_HARMLESS = {"drop"}
"""A worker just connects again, so this excuses nothing."""
_INTERNAL_ERROR = re.compile(r".*(?:loop failed, and starts again|Could not process|Exception in thread).*")


class Checks:
    def __init__(self, history):
        self.history = history
        self.violations = defaultdict(list)
        """By the name of the promise."""
        self.jobs, self.seen = Counter(), Counter()
        self._results = {}
        self._batches = defaultdict(list)
        """The index and id of each job that a batch made."""
        self._made = defaultdict(list)
        """The same for the children of a workflow, and the hook of a job."""
        self._slots = defaultdict(list)
        self._of_task = defaultdict(list)

    def expect(self, holds, promise, message):
        if not holds:
            self.violations[promise].append(message)

    def run(self, jobs, keys, payments, logs):
        """`jobs`, the records of `keys` and the rows of `payments` are what the database holds at the end."""
        for job in jobs:
            self._index(job)
            self._outcome(job, self.history.attempts.get(job.id, []))
        self._enqueues()
        self._keys()
        self._order()
        self._unique()
        self._schedule()
        self._workflows()
        self._effects()
        self._payments(payments)
        self._leftovers(keys, logs)

    def _index(self, job):
        self.jobs[job.task] += 1
        self._results[job.id] = job.result and int(job.result)
        self._of_task[job.task].append(job.id)
        arguments = msgspec.json.decode(job.args)
        if job.task == "scheduled":
            self._slots[job.spec.scheduled_for].append(job.id)
        elif job.task == "hook":
            self._made[arguments["outcome"]["id"]].append((0, job.id))
        elif job.task == "child":
            self._made[arguments["parent"]].append((arguments["index"], job.id))
        else:
            self._batches[arguments["batch"]].append((arguments["index"], job.id))

    def _winner(self, job):
        """The attempt whose result the store has."""
        attempts = self.history.attempts.get(job, ())
        return next((one for one in attempts if one.number == self._results.get(job)), None)

    def _outcome(self, job, attempts):
        name = f"Job {job.id} ({job.task})"
        if job.state is not State.SUCCEEDED:
            promise = "success" if job.final else "stuck"
            self.expect(False, promise, f"{name} is {job.state}: {job.error}")
            return
        numbers, result = [one.number for one in attempts], self._results[job.id]
        self.expect(result in numbers, "ran", f"{name} succeeded in attempt {result}, which never ran.")
        self.expect(len(set(numbers)) == len(numbers), "one claim", f"{name} ran as attempts {numbers}.")
        last = max([job.attempt, *numbers])
        self.expect(result == last, "fence", f"{name} has the result of attempt {result} of {last}.")
        if last > 1 or job.status_json:
            self._reruns(name, job, sorted(attempts, key=lambda one: one.number))

    def _reruns(self, name, job, attempts):
        """Every attempt but the last needs a reason, and only the right reasons are counted against a job."""
        crashes = job.attempt - len(attempts)  # claimed by a worker that never got to start them
        for attempt, successor in itertools.pairwise(attempts):
            causes = {fault.kind for fault in self.history.faults_on(attempt, successor.start)} - _HARMLESS
            crashes += bool(causes - {"drain"})
            # A worker stops a key's holder by itself when a renewal is late, and a workflow suspends.
            if attempt.how != "raised" and not (attempt.how == "left" and (job.key or job.spec.workflow)):
                self.expect(causes, "live job", f"{name} lost attempt {attempt.number} for no reason.")
                self.seen["attempts cut short or not recorded"] += 1
                self.seen["stale attempts that ran on"] += (attempt.end or 0) > successor.start
        failures, recoveries = job.status.failures, job.status.recoveries
        raised = sum(one.how == "raised" for one in attempts)
        right = failures == FLAKY_RETRIES if job.task == "flaky" else failures <= raised
        self.expect(right, "counts", f"{name} has {failures} failures, and raised {raised} times.")
        self.expect(
            recoveries <= crashes, "counts", f"{name} has {recoveries} recoveries of {crashes} crashes."
        )
        self.seen["recoveries"] += recoveries

    def _enqueues(self):
        for job in self.history.attempts.keys() - self._results.keys():
            self.expect(False, "lost", f"Job {job} ran, and is not in the store.")
        for name, batch in self.history.batches.items():
            made = sorted(self._batches[name])
            if batch.answered is None:
                self.seen["enqueues in doubt"] += 1
                whole = list(range(1 if batch.task == "unique" else batch.count))
                indexes = [index for index, _ in made]
                self.expect(indexes in ([], whole), "enqueue", f"Batch {name} made the jobs {indexes}.")
                continue
            self.seen["enqueues refused or rolled back"] += not batch.ids
            for job in batch.ids:
                self.expect(job in self._results, "lost", f"Job {job} was acknowledged, and is gone.")
            told = [(index, job) for index, job in enumerate(batch.ids) if batch.created[index]]
            self.expect(made == told, "enqueue", f"Batch {name} made {made[:3]}, and was told {told[:3]}.")
            for _, job in made if batch.task == "delayed" else ():
                self._not_before(job, batch.sent + DELAY)

    def _not_before(self, job, due):
        for attempt in self.history.attempts.get(job, ()):
            early = due - attempt.start
            self.expect(early < _CLOCK_STEP, "clock", f"Job {job} started {early:.3f} s before it was due.")

    def _by_key(self, *tasks):
        keys = defaultdict(list)
        for name, batch in self.history.batches.items():
            if batch.task in tasks:
                keys[batch.key, batch.limit] += [(batch, job) for _, job in sorted(self._batches[name])]
        return keys.items()

    def _spans(self, job, attempt):
        """When an attempt surely ran and counted against its key.

        One that lost its lease in a freeze is let off from then until a lease after the thaw, by which
        time it must have been stopped. Of one whose process died, only the start is sure.
        """
        start, end = attempt.start, attempt.end or attempt.start
        if attempt is not self._winner(job):
            pauses = (fault for fault in self.history.faults_on(attempt, end) if fault.kind in _PAUSES)
            for pause in sorted(pauses, key=lambda fault: fault.begin):
                if start < pause.begin:
                    yield start, pause.begin
                start = max(start, pause.end + LEASE)
        if start <= end:
            yield start, end

    def _crowded(self, spans, limit, promise, key):
        edges = sorted(edge for start, end, job in spans for edge in ((start, 0, job), (end, 1, job)))
        inside = []
        for _, leaves, job in edges:
            if leaves:
                inside.remove(job)
            else:
                inside.append(job)
                self.expect(len(inside) <= limit, promise, f"The jobs {inside} had the key {key} at once.")

    def _keys(self):
        for (key, limit), jobs in self._by_key("keyed", "holder", "ordered"):
            attempts = [(job, one) for _, job in jobs for one in self.history.attempts.get(job, ())]
            spans = [(*span, job) for job, one in attempts for span in self._spans(job, one)]
            self._crowded(spans, limit, "key limit", key)

    def _order(self):
        """An enqueue in doubt may commit after later ones, so it has no place in the order."""
        for _, jobs in self._by_key("ordered"):
            for first, second in itertools.pairwise(job for batch, job in jobs if batch.ids):
                done = self._winner(first)
                for attempt in self.history.attempts.get(second, ()):
                    in_turn = done and done.end and done.end <= attempt.start
                    self.expect(in_turn, "order", f"Job {second} started before job {first} had succeeded.")

    def _unique(self):
        """A job is surely unfinished from its acknowledgement until its last attempt returns."""
        for (key, _), jobs in self._by_key("unique"):
            won = [
                (batch, job, winner) for batch, job in jobs if (winner := self._winner(job)) and winner.end
            ]
            spans = [
                (min(batch.answered if batch.ids else one.start, one.start), one.end, job)
                for batch, job, one in won
            ]
            self._crowded(spans, 1, "unique", key)
        keys = {job: key for (key, _), jobs in self._by_key("unique") for _, job in jobs}
        for name, batch in self.history.batches.items():
            for job in batch.ids if batch.task == "unique" else ():
                self.expect(keys.get(job) == batch.key, "unique", f"Batch {name} got job {job} as its twin.")

    def _schedule(self):
        for slot, jobs in self._slots.items():
            self.expect(len(jobs) == 1, "slot", f"The slot {slot:.3f} made the jobs {jobs}.")
            self._not_before(jobs[0], slot)
        for first, second in itertools.pairwise(sorted(self._slots)):
            apart = second - first
            self.expect(
                abs(apart - SLOT) < _CLOCK_STEP, "slot", f"The slot after {first:.3f} is {second:.3f}."
            )

    def _workflows(self):
        for job in filter(self._results.get, self._of_task["flaky"]):
            self.expect(len(self._made[job]) == 1, "hook", f"Job {job} made the hooks {self._made[job]}.")
        for job in filter(self._results.get, self._of_task["workflow"]):
            made, value = sorted(self._made[job]), {}
            for step in "first", "children", "approval", "last":
                values = self.history.values[job, step]
                value[step] = values[0] if values else None
                same = values and all(one == values[0] for one in values)
                self.expect(same, "step", f"Job {job} got {values} from the step {step}.")
            for step in "first", "last":
                # A step returns its attempt's number, so a higher one ran after the record, or beside it.
                ran = self.history.steps[job, step]
                once = len(set(ran)) == len(ran) and max(ran, default=0) == value[step]
                self.expect(once, "step", f"Job {job} recorded {step} in attempt {value[step]} of {ran}.")
            whole = [index for index, _ in made] == list(range(CHILDREN + 1))
            results = [self._results[child] for _, child in made[:CHILDREN]]
            self.expect(whole and results == value["children"], "children", f"Job {job} made {made}.")
            signals = self.history.signals[job]
            taken = [one for one, answer in signals.items() if answer]
            possible = taken or [None, *(one for one, answer in signals.items() if answer is None)]
            right = len(taken) <= 1 and value["approval"] in possible
            self.expect(right, "signal", f"Job {job} got {value['approval']} of the signals {signals}.")

    def _effects(self):
        history = self.history
        for key in history.effects.keys() | history.receipts.keys():
            effects, receipts = history.effects[key], set(history.receipts[key])
            right = len(effects) <= 1 and receipts <= {None, *effects}
            self.expect(right, "once", f"The effect {key} happened as {effects}, and gave {receipts}.")
            if None in receipts:
                self.seen["effects reported as unknown"] += 1
                reran = any(self._results[job] != 1 for _, job in self._batches[key])
                self.expect(reran, "once", f"The effect {key} is unknown, though no attempt was lost.")

    def _payments(self, rows):
        paid = defaultdict(list)
        for job, attempt in rows:
            paid[job].append(attempt)
        for job in {*self._of_task["complete"], *paid}:
            result = self._results.get(job)
            right = paid[job] == ([result] if result else [])
            self.expect(
                right, "complete", f"Job {job} succeeded in attempt {result}, and paid in {paid[job]}."
            )

    def _leftovers(self, keys, logs):
        for message in self.history.stuck:
            self.expect(False, "stuck", message)
        for left in keys:
            self.expect(False, "stuck", f"The key {left.name} still has the record {left.value}.")
        for name, pid, status in self.history.exits:
            self.expect(pid in self.history.doomed, "survival", f"{name} exited by itself with {status}.")
        for log in logs:
            for line in _INTERNAL_ERROR.findall(log.read_text(errors="replace")):
                self.expect(False, "survival", f"{log.name}: {line}")
        starved = sum(one.end - one.begin for one in self.history.faults if one.kind == "starved")
        self.seen["seconds of an overloaded machine"] += round(starved)
