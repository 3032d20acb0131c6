"""`on_success`, `on_failure` and `on_cancel`: a new job, made by the commit that ends another."""

from collections.abc import Sequence

from msgspec import Raw

from tenure.model.job import Job, to_json
from tenure.rules.transaction import Transaction


def fire(tx: Transaction, ended: Sequence[Job]) -> None:
    hooked = [job for job in ended if job.state in job.spec.hooks]
    if not hooked:
        return
    arguments = {job.id: job.args for job in tx.store.load([job.id for job in hooked], (), payload=True).jobs}
    for job in hooked:
        hook = job.spec.hooks[job.state]
        outcome = {
            "id": job.id,
            "task": job.task,
            "state": job.state,
            "reason": job.reason,
            "arguments": Raw(arguments.get(job.id, "{}")),
            "result": Raw(job.result or "null"),
            "error": job.error,
        }
        tx.add(hook.template, to_json({hook.parameter: outcome}))
