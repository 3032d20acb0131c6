"""A call of a task, as a request describes it."""

from typing import Any

import msgspec

from tenure.api.app import App
from tenure.api.task import Call
from tenure.errors import ConfigurationError
from tenure.model.text import refuse_unknown
from tenure.web.api.operations import Body


class TaskCall(Body):
    task: str
    arguments: dict[str, msgspec.Raw] = {}  # noqa: RUF012
    queue: str | None = None
    priority: int | None = None
    retries: int | None = None
    timeout: float | str | None = None
    deadline: float | str | None = None
    tags: list[str] | None = None

    def prepare(self, app: App, **more: Any) -> Call[Any]:
        if not app.tasks:
            raise ConfigurationError("This server has no tasks. Start it with --app myapp:app.")
        name = self.task.strip()
        refuse_unknown([name], app.tasks, "task")
        options = given(self, "queue", "priority", "retries", "timeout", "deadline", "tags") | more
        return app.tasks[name].using(**options).prepare_json(msgspec.json.encode(self.arguments))


def given(body: Body, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(body, name)) is not None}
