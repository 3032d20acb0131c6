"""Child jobs: making them, copying their outcomes to the parent, and cancelling those that are orphaned."""

from collections.abc import Mapping, Sequence

from msgspec import Raw, structs

from tenure.errors import ConfigurationError, LeaseLost
from tenure.model import lifecycle
from tenure.model.job import UNFINISHED, Job, Pending, Reason, State, Template, Waiter, read_spec, to_json
from tenure.model.keys import Holders
from tenure.model.schedule import StoredCall
from tenure.model.steps import Mark, read_mark
from tenure.rules import actions, unique
from tenure.rules.transaction import Transaction
from tenure.rules.workflows import ORPHANS, disown
from tenure.store.protocol import Query

_PAGE = 500


def spawn(tx: Transaction, job_id: int, mark: Mark, call: StoredCall) -> Mark:
    """Make a job that nothing waits for, together with the record of it."""
    parent, earlier = _parent(tx, job_id, mark)
    if earlier:
        return earlier
    ((child, _),) = unique.add(tx, [call])
    tx.assign_ids()
    return _record(tx, parent, structs.replace(mark, jobs=[child.id]))


def begin(tx: Transaction, job_id: int, mark: Mark, calls: Mapping[int, StoredCall], hold_key: bool) -> Mark:
    """Start the children at these places of a `gather`, and have the parent wait for them.

    After a retry some places have had a child before. It goes on, so that its own steps are kept.
    """
    parent, earlier = _parent(tx, job_id, mark)
    if earlier and earlier.token == mark.token:
        return earlier
    ids = list(earlier.jobs) if earlier else [0] * len(calls)
    tx.load(ids[index] for index in calls if ids[index])
    children = {index: child for index in calls if ids[index] and (child := tx.job(ids[index]))}
    actions.retry(tx, [c for c in children.values() if c.final and c.state is not State.SUCCEEDED])
    children = {index: c for index, c in children.items() if not c.final or c.state is State.SUCCEEDED}

    held = [*parent.spec.held_above]
    if parent.spec.keeps_key and (hold_key or parent.spec.ordered):
        held.append((parent.key or "", parent.spec.limit))
    new = [index for index in calls if index not in children]
    made = unique.add(tx, [(_below(calls[index][0], held, parent), calls[index][1]) for index in new])
    tx.assign_ids()
    for index, (child, created) in zip(new, made, strict=True):
        children[index] = child
        if created:
            child.parent = parent.id
        elif child is parent:
            raise ConfigurationError(f"A child in {mark.name!r} has the same unique key as its parent.")

    parent.plain, parent.status.pending[mark.name] = False, Pending(mark.token, len(children), mark.order)
    done = {child.id for child in children.values() if child.final}
    results = {job.id: job.result for job in tx.store.load(list(done), (), payload=True).jobs} if done else {}
    for index, child in children.items():
        ids[index] = child.id
        if child.final:
            child.result = results.get(child.id)
            _deliver(tx, child, Waiter(parent.id, mark.name, mark.token, index))
        else:
            child.plain = False
            if child.status.cancel is Reason.PARENT_ENDED:  # it has not stopped yet, and is wanted again
                child.status.cancel = None
            child.status.waiters.append(Waiter(parent.id, mark.name, mark.token, index))
            tx.save(child, quietly=True)
    return _record(tx, parent, structs.replace(mark, jobs=ids))


def _parent(tx: Transaction, job_id: int, mark: Mark) -> tuple[Job, Mark | None]:
    """The job, if the attempt still holds it; and the record, if an earlier commit has made it."""
    parent = tx.held(job_id, mark.token)
    if parent is None:
        raise LeaseLost(job_id)
    found = [entry.value for entry in tx.store.entries([job_id], mark.entry) if entry.name == mark.entry]
    return parent, read_mark(found[0] or "") if found else None


def _record(tx: Transaction, parent: Job, mark: Mark) -> Mark:
    tx.put_entry(parent.id, mark.entry, to_json(mark))
    tx.save(parent, quietly=True)
    return mark


def _below(template: Template, held: list[tuple[str, int]], parent: Job) -> Template:
    """A child knows the keys that its ancestors hold. If they fill its own, it would wait for ever."""
    if not held:
        return template
    spec = read_spec(template.spec_json)
    spec.held_above = held if spec.workflow else []
    above = Holders(dict(enumerate(limit for key, limit in held if key == template.key)))
    if spec.limit and not above.room(spec.limit):
        spec.refusal = (
            f"This child needs the concurrency key {template.key!r}, which its ancestors hold while they "
            f"wait for it (its parent is job {parent.id}). Give it another key, or wait with hold_key=False."
        )
        spec.limit, spec.ordered, spec.supersede, spec.rate = 0, False, False, None
        template = Template(template.queue, template.task, template.priority, tags=template.tags)
    return structs.replace(template, spec_json=to_json(spec))


def conclude(tx: Transaction, ended: Sequence[Job]) -> None:
    """Tell those who wait for these jobs, and let go of the children that these jobs were waiting for."""
    tx.load(waiter.job for job in ended for waiter in job.status.waiters)
    for job in ended:
        if job.status.pending:
            job.status.pending = {}
            disown(tx, job)
        for waiter in job.status.waiters:
            _deliver(tx, job, waiter)
        job.status.waiters = []


def _awaited(tx: Transaction, waiter: Waiter) -> Pending | None:
    parent = tx.job(waiter.job)
    pending = parent.status.pending.get(waiter.step) if parent and not parent.final else None
    return pending if pending and pending.token == waiter.token else None


def _deliver(tx: Transaction, child: Job, waiter: Waiter) -> None:
    parent, pending = tx.job(waiter.job), _awaited(tx, waiter)
    if parent is None or pending is None:
        return
    outcome = Mark(
        *(waiter.step, "children", "child", pending.order, tx.now, waiter.index),
        value=Raw(child.result or "null"),
        error=child.error,
        jobs=[child.id],
        task=child.task,
        state=child.state,
        reason=child.reason,
    )
    tx.put_entry(parent.id, outcome.entry, to_json(outcome))
    pending.left -= 1
    if not pending.left:
        del parent.status.pending[waiter.step]
        lifecycle.wake(parent, tx.now)
    tx.save(parent, quietly=bool(pending.left))


def cancel_orphans(tx: Transaction, names: Sequence[str]) -> list[Job]:
    """Each record holds the id up to which its job's children have been looked at."""
    tx.load(records=[(ORPHANS, name) for name in names])
    orphans: list[Job] = []
    for name in names:
        after = tx.value((ORPHANS, name), int) or 0
        children = tx.find(Query(parent=int(name), states=UNFINISHED, id_above=after), _PAGE)
        tx.load(waiter.job for child in children for waiter in child.status.waiters)
        orphans += [child for child in children if not any(_awaited(tx, one) for one in child.status.waiters)]
        tx.put((ORPHANS, name), children[-1].id if len(children) == _PAGE else None, due_at=tx.now)
        if len(orphans) >= _PAGE:
            break
    actions.cancel(tx, orphans, Reason.PARENT_ENDED)
    return orphans
