"""`/metrics`, for Prometheus. Every figure is the cluster's, so one server is enough to scrape."""

from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from tenure.api.app import App
from tenure.model.job import State
from tenure.web.access import Right
from tenure.web.routing import route
from tenure.web.visit import Visit


class Cluster(Collector):
    def __init__(self, app: App) -> None:
        self._app = app

    def collect(self) -> Iterator[Metric]:
        overview, totals, now = self._app.overview(), self._app.activity.totals(), self._app.store.now()
        health, queues, nodes = overview.health, overview.queues, overview.health.nodes
        cells = [(queue, state) for queue in queues for state in State]
        yield _family(
            "jobs",
            "Jobs that are stored. Counting stops at 10,000.",
            [(queue.name, state.value, queue.counts[state]) for queue, state in cells],
            ["queue", "state"],
        )
        yield _family(
            "jobs_capped",
            "1 where tenure_jobs stopped counting, and so is a lower bound.",
            [(queue.name, state.value, state in queue.capped) for queue, state in cells],
            ["queue", "state"],
        )
        oldest = {q.name: q.oldest_queued_at.timestamp() if q.oldest_queued_at else now for q in queues}
        ages = [(name, max(now - at, 0)) for name, at in oldest.items()]
        yield _family("queue_oldest_seconds", "How long the oldest queued job has been due.", ages, ["queue"])
        yield _family("queue_paused", "1 if paused.", [(q.name, q.paused) for q in queues], ["queue"])
        for name, field, meaning in (
            ("attempts", "attempts", "Attempts that have ended."),
            ("attempts_succeeded", "succeeded", "Attempts that succeeded."),
            ("attempts_failed", "failed", "Attempts that raised, timed out or crashed."),
            ("wait_seconds", "waited", "Time from due to started, of all ended attempts together."),
        ):
            # A counter that first appears above zero hides its first rise from rate().
            rows = dict.fromkeys(oldest, 0) | {queue: getattr(t, field) for queue, t in totals.items()}
            yield _family(name, meaning, rows.items(), ["queue"], "counter")
        for name, value, meaning in (
            ("healthy", health.ok, "1 if the health check finds no problem."),
            ("paused", health.paused, "1 if the whole cluster is paused."),
            ("past_due_jobs", health.past_due, "Jobs that have been due for over five minutes."),
            ("unserved_queues", len(health.unserved_queues), "Queues with jobs that no worker serves."),
            ("unserved_tasks", len(health.unserved_tasks), "Tasks with jobs that no worker knows."),
            ("stopped_schedules", len(health.stopped_schedules), "Schedules stopped by their failures."),
            ("workers", len(nodes), "Live workers."),
            ("concurrency", sum(node.concurrency for node in nodes), "Jobs that they can run at once."),
        ):
            yield _family(name, meaning, [(value,)])
        ticks = [(health.last_tick.started_at.timestamp(),)] if health.last_tick else []
        yield _family("last_tick_timestamp_seconds", "When the latest tick started.", ticks)


def _family(
    name: str,
    meaning: str,
    rows: Iterable[Sequence[str | float]],
    labels: Sequence[str] = (),
    kind: str = "gauge",
) -> Metric:
    """A row is the values of its labels, and then its figure."""
    metric = Metric(f"tenure_{name}", meaning, kind)
    for *values, figure in rows:
        sample = metric.name + "_total" * (kind == "counter")
        metric.add_sample(sample, dict(zip(labels, map(str, values), strict=True)), float(figure))
    return metric


@route("GET", "/metrics", Right.READ)
def scrape(visit: Visit) -> Response:
    return Response(generate_latest(Cluster(visit.app)), headers={"content-type": CONTENT_TYPE_LATEST})
