"""The form that enqueues any task."""

from typing import Any

from starlette.responses import Response

from tenure.errors import ConfigurationError, InvalidValue
from tenure.web.access import Right
from tenure.web.filters import Fields
from tenure.web.pages.fields import find_task, read_when, read_whole, task_choices
from tenure.web.pages.rendering import done, page
from tenure.web.routing import route
from tenure.web.visit import Visit


@route("GET", "/enqueue", Right.READ)
def enqueue_form(visit: Visit) -> Response:
    return page(visit, "enqueue.html", "enqueue", tasks=task_choices(visit.app), form=visit.query)


@route("POST", "/enqueue", Right.MANAGE)
def enqueue(visit: Visit) -> Response:
    app, form = visit.app, visit.form
    try:
        task = find_task(app, form.get("task", "")).using(**_options(form))
        with app.outside_transaction():
            (job,) = app.enqueue_many([task.prepare_json(form.get("arguments", "").strip() or "{}")])
    except (ConfigurationError, InvalidValue) as error:
        return page(visit, "enqueue.html", "enqueue", tasks=task_choices(app), form=form, problem=str(error))
    message = f"Enqueued job {job.id}." if job.created else "No job was added: this one has the unique key."
    return done(visit, message, visit.url(f"/jobs/{job.id}"), changed=job.created)


def _options(form: Fields) -> dict[str, Any]:
    typed = {name: value.strip() for name, value in form.items() if value.strip()}
    options = read_when(typed["when"]) if "when" in typed else {}
    if "queue" in typed:
        options["queue"] = typed["queue"]
    if "priority" in typed:
        options["priority"] = read_whole(typed["priority"], "priority")
    if "tags" in typed:
        options["tags"] = [tag for tag in typed["tags"].split(",") if tag.strip()]
    return options


routes = [enqueue_form, enqueue]
