"""The actions on jobs. Each applies to one job, or to all that match a filter."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, structs
from starlette.exceptions import HTTPException

from tenure.api.jobs import APPLIES_TO
from tenure.errors import ConfigurationError
from tenure.web.access import Right
from tenure.web.api.operations import Body, Operation, operation
from tenure.web.filters import FILTERS, read_flag
from tenure.web.visit import Visit

_CHOOSING = {"id": "Only these jobs.", **FILTERS, "all": "True, to act on every job with no filter."}


class Changed(Struct):
    changed: int


class NoOptions(Body):
    pass


class Retry(Body):
    from_step: str | None = None


class Reschedule(Body):
    run_at: str | None = None
    delay: float | str | None = None


def _chosen(visit: Visit) -> dict[str, Any]:
    for name, value in visit.query.multi_items():
        if not value.strip():  # an unset shell variable must not widen the action
            raise ConfigurationError(
                f"The query parameter {name} is empty. Give it a value, or leave it out."
            )
    chosen = visit.filter()
    if ids := visit.query.getlist("id"):
        chosen["ids"] = [word for text in ids for word in text.split(",")]
    if not chosen and not read_flag(visit.query.get("all", "false"), "all"):
        raise ConfigurationError("Say which jobs in the query string, as in ?state=failed, or ?all=true.")
    return chosen or {"older_than": 0}


def _on_one(visit: Visit, action: str, options: dict[str, Any]) -> Changed:
    jobs, id = visit.app.jobs, visit.path["id"]
    if changed := getattr(jobs, action)(id, **options):
        return Changed(changed)
    job = jobs.get(id)
    if job.cancelling:
        raise HTTPException(409, f"Job {job.id} is already being stopped.")
    states = " or ".join(APPLIES_TO["retry_from_step" if options.get("from_step") else action])
    raise HTTPException(409, f"Nothing was changed: job {job.id} is {job.state}. This is for {states} jobs.")


def _action(action: str, kind: type[Body], summary: str) -> Iterator[Operation]:
    def one(visit: Visit, body: Body) -> Changed:
        return _on_one(visit, action, structs.asdict(body))

    def many(visit: Visit, body: Body) -> Changed:
        return Changed(getattr(visit.app.jobs, action)(**_chosen(visit), **structs.asdict(body)))

    one.__annotations__["body"] = many.__annotations__["body"] = kind
    word, single, bulk = action.replace("_", "-"), summary.format("a job"), summary.format("matching jobs")
    yield operation("POST", f"/jobs/{word}", Right.MANAGE, _CHOOSING, name=f"{action}_jobs", summary=bulk)(
        many
    )
    yield operation("POST", f"/jobs/{{id}}/{word}", Right.MANAGE, name=f"{action}_job", summary=single)(one)


@operation("DELETE", "/jobs/{id}", Right.MANAGE)
def remove_job(visit: Visit) -> Changed:
    """Delete a job."""
    return _on_one(visit, "delete", {})


routes = [
    *_action("retry", Retry, "Retry {}, or a workflow from one of its steps."),
    *_action("cancel", NoOptions, "Cancel {}."),
    *_action("run_now", NoOptions, "Make {} due now."),
    *_action("reschedule", Reschedule, "Move {} to `run_at`, or to `delay` from now."),
    *_action("delete", NoOptions, "Delete {}."),
    remove_job,
]
