"""The whole system: health, activity, queues, workers and tasks."""

from msgspec import Struct

from tenure.api.activity import Point
from tenure.api.health import Health
from tenure.api.overview import Overview
from tenure.api.queues import QueueSnapshot
from tenure.api.workers import WorkerSnapshot
from tenure.web.access import Right
from tenure.web.api.operations import operation
from tenure.web.visit import Visit


class Switch(Struct):
    paused: bool


class TaskSummary(Struct):
    name: str
    queue: str
    workflow: bool
    parameters: list[str]


@operation("GET", "/overview", Right.READ)
def get_overview(visit: Visit) -> Overview:
    """Get counts, queues and health in one. Counting stops at 10,000 jobs a state."""
    return visit.app.overview()


@operation("GET", "/health", Right.READ)
def get_health(visit: Visit) -> Health:
    """Say whether the work is getting done. The status is 200 either way: read `ok`."""
    return visit.app.health()


@operation("GET", "/activity", Right.READ, {"period": "How far back: 10m, and at most 7d."})
def get_activity(visit: Visit) -> list[Point]:
    """Get throughput, failures and waiting time, in at most 120 even steps."""
    return visit.app.activity.timeline(visit.query.get("period") or "10m")


@operation("GET", "/workers", Right.READ)
def list_workers(visit: Visit) -> list[WorkerSnapshot]:
    """List live workers."""
    return visit.app.workers.list()


@operation("GET", "/tasks", Right.READ)
def list_tasks(visit: Visit) -> list[TaskSummary]:
    """List the tasks that this server can enqueue."""
    return [
        TaskSummary(name, task.options.queue, task.declaration.is_workflow, task.declaration.parameters)
        for name, task in sorted(visit.app.tasks.items())
    ]


@operation("GET", "/queues", Right.READ)
def list_queues(visit: Visit) -> list[QueueSnapshot]:
    """List queues."""
    return visit.app.queues.list()


def _pause(visit: Visit) -> Switch:
    visit.app.queues.pause(visit.path.get("name"))
    return Switch(True)


def _resume(visit: Visit) -> Switch:
    visit.app.queues.resume(visit.path.get("name"))
    return Switch(False)


routes = [get_overview, get_health, get_activity, list_workers, list_tasks, list_queues]
routes += [
    operation("POST", path, Right.MANAGE, name=name, summary=summary)(function)
    for path, name, summary, function in [
        ("/queues/{name:path}/pause", "pause_queue", "Pause a queue.", _pause),
        ("/queues/{name:path}/resume", "resume_queue", "Resume a queue.", _resume),
        ("/pause", "pause_cluster", "Pause the whole cluster.", _pause),
        ("/resume", "resume_cluster", "Resume the cluster. Paused queues stay paused.", _resume),
    ]
]
