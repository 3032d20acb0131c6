"""What is measured, and each target. To add a row, add a line to `ROWS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks import costs, dashboard, edges, features, keys, managing, schedules, workflows
from benchmarks.measures import drain, enqueue, pickup
from benchmarks.systems.huey import Huey
from benchmarks.systems.mongodb import Baseline
from benchmarks.systems.pgqueuer import PgQueuer
from benchmarks.systems.procrastinate import Procrastinate
from benchmarks.systems.tenure import Tenure


@dataclass
class Row:
    """One line of the report.

    `tenure` and `other` take a `Trial` and return a figure or, if the runs share a set-up, yield one per run.
    With an `other`, the targets apply to Tenure's figure divided by its figure, and otherwise to Tenure's.
    """

    name: str
    """Starts with the backend."""
    unit: str
    """More is better for a rate, which ends in "/s". For any other unit, less is."""
    must: float | None
    aim: float | None
    tenure: Callable
    other: Callable | None = None
    other_name: str | None = None
    group: str = "peers"

    @property
    def backend(self):
        return self.name.partition("-")[0]

    @property
    def is_rate(self):
        return self.unit.endswith("/s")


def versus(name, peer, must, aim, measure, *, unit="jobs/s", ours=None, **sizes):
    """Tenure, opened with the options `ours`, and a peer, on the same measure with the same sizes."""
    tenure = partial(measure, system=Tenure, **sizes, **(ours or {}))
    return Row(name, unit, must, aim, tenure, partial(measure, system=peer, **sizes), peer.__name__)


def flat(backend, crowd, jobs=40_000):
    crowded = partial(costs.crowded_drain, jobs=jobs, crowd=crowd, others=1_000_000)
    clean = partial(drain, system=Tenure, jobs=jobs, concurrency=costs.CONCURRENCY)
    return Row(f"{backend}-million-{crowd}", "jobs/s", 0.8, None, crowded, clean, "clean", "flat")


def alone(backend):
    cost = partial(Row, group="costs")
    yield cost(f"{backend}-rerun-node", "s", 15, 12, costs.rerun_after_node_kill)
    yield cost(f"{backend}-rerun-runner", "s", 2, 0.5, costs.rerun_after_runner_kill)
    yield cost(f"{backend}-idle-cpu", "%", 2, None, partial(costs.idle, seconds=6, figure="cpu"))
    yield cost(f"{backend}-idle-memory", "MB", 150, None, partial(costs.idle, seconds=2, figure="memory"))


def over_keys():
    measure = partial(drain, jobs=5000, concurrency=20, keys=1000)
    ours, theirs = partial(measure, system=keys.Keyed), partial(measure, system=Procrastinate)
    return Row("postgres-keys-1000", "jobs/s", 4, 8, ours, theirs, "Procrastinate")


def behind_a_key(backend, jobs=40_000):
    crowded = partial(keys.drain_beside_blocked, jobs=jobs, blocked=100_000)
    clean = partial(drain, system=Tenure, jobs=jobs, concurrency=costs.CONCURRENCY)
    yield Row(f"{backend}-keys-blocked", "jobs/s", 0.8, None, crowded, clean, "clean", "flat")
    flood = partial(keys.start_behind_flood, flood=100_000)
    yield Row(f"{backend}-keys-flood", "s", 1, None, flood, group="flat")


def of_workflows(backend):
    row, one = partial(Row, group="flat"), workflows.one_workflow
    ours, theirs = partial(one, of="steps", count=2000), partial(workflows.dbos, workflows=1, steps=2000)
    yield Row(f"{backend}-flow-steps", "steps/s", 2, 3, ours, theirs, "DBOS")
    ours = partial(workflows.many_workflows, count=1000, steps=5)
    theirs = partial(workflows.dbos, workflows=1000, steps=5)
    yield Row(f"{backend}-flow-five-steps", "flows/s", 5, 12, ours, theirs, "DBOS")
    for of, unit in ("steps", "steps/s"), ("children", "jobs/s"):
        large, small = partial(one, of=of, count=10_000), partial(one, of=of, count=1000)
        yield row(f"{backend}-flow-10k-{of}", unit, 0.8, None, large, small, "a tenth")
    crowded = partial(workflows.beside_suspended, suspended=100_000)
    yield row(f"{backend}-flow-100k-cpu", "%", 2, None, partial(crowded, figure="cpu"))
    yield row(f"{backend}-flow-100k-resume", "s", 1, None, partial(crowded, figure="resume"))


def of_schedules(backend):
    idle = partial(schedules.idle_cpu, seconds=6)
    many, none = partial(idle, schedules=10_000), partial(idle, schedules=0)
    yield Row(f"{backend}-schedules-idle", "%", 1.25, 1, many, none, "clean", "flat")
    late = partial(schedules.lateness, schedules=10_000, samples=5)
    yield Row(f"{backend}-schedules-due", "s", 1, None, late, group="flat")


def of_the_dashboard(backend, jobs=200_000):
    slowest = partial(dashboard.slowest_view, jobs=2_000_000)
    yield Row(f"{backend}-dashboard-views", "ms", 300, None, slowest, group="flat")
    watched = partial(dashboard.watched_drain, jobs=jobs)
    clean = partial(drain, system=Tenure, jobs=jobs, concurrency=costs.CONCURRENCY)
    yield Row(f"{backend}-dashboard-drain", "jobs/s", 0.9, 0.95, watched, clean, "unwatched", "flat")


def tenfold(backend):
    """Each at ten times its usual size, against the usual. Work that grew with the square would keep 0.1."""

    def row(name, measure, usual, unit="jobs/s", /, **options):
        large, small = (partial(measure, size=size, **options) for size in (10 * usual, usual))
        return Row(f"{backend}-{name}", unit, 0.5, 0.8, large, small, f"at {usual:,}", "tenfold")

    for name, calls in ("retries", 2), ("failures", 1), ("hooks", 2), ("unique", 1), ("rated", 1):
        yield row(name, features.of_task, 1000, name=name, calls_each=calls)
    yield row("bytes-1k", features.large_arguments, 1000, "MB/s", jobs=5000)
    yield row("bytes-500k", features.large_arguments, 50_000, "MB/s", jobs=200)
    yield row("pydantic", features.pydantic_arguments, 10, "models/s", jobs=2000)
    yield row("queues", features.many_queues, 20, jobs=10_000)
    yield row("tasks", features.many_tasks, 50, jobs=10_000)
    yield row("results", features.results, 20, jobs=2000)
    for action in ("cancel", "retry", "purge"):
        yield row(f"{action}-all", managing.in_bulk, 10_000, action=action)


def at_the_edges(backend):
    def row(name, unit, measure, **options):
        return Row(f"{backend}-{name}", unit, None, None, partial(measure, **options), group="edges")

    yield row("result", "ms", edges.result, samples=100)
    yield row("tick-start", "ms", edges.command, arguments=["tick"])
    yield row("cli-enqueue", "ms", edges.command, arguments=["enqueue", "noop", "i=1"])
    yield row("http-enqueue", "jobs/s", edges.http_enqueue, jobs=1000)
    yield row("django-enqueue", "jobs/s", edges.django_enqueue, jobs=2000)
    yield row("sqlalchemy-enqueue", "jobs/s", edges.sqlalchemy_enqueue, jobs=2000)
    two, one = (partial(features.burning, processes=processes, jobs=400) for processes in (2, 1))
    yield Row(f"{backend}-two-processes", "jobs/s", 1.5, 1.8, two, one, "one", "edges")


DEF = {"task": "noop_def"}
AWAITED = {"awaited": True}
BACKENDS = ("postgres", "sqlite")

ROWS = [
    versus("postgres-drain-20", PgQueuer, 2, 3, drain, jobs=20_000, concurrency=20),
    versus("postgres-drain-100", PgQueuer, 2, 3, drain, jobs=40_000, concurrency=100),
    versus("postgres-drain-1000", PgQueuer, 2.5, 5, drain, jobs=50_000, concurrency=1000),
    versus("postgres-drain-def", PgQueuer, 1.5, 2, drain, jobs=20_000, concurrency=20, ours=DEF),
    versus("postgres-bulk-sync", PgQueuer, 2, 3, enqueue, jobs=40_000, bulk=True),
    versus("postgres-bulk-async", PgQueuer, 2, 3, enqueue, jobs=40_000, bulk=True, ours=AWAITED),
    versus("postgres-enqueue-sync", PgQueuer, 1.3, 1.7, enqueue, jobs=3000),
    versus("postgres-enqueue-async", PgQueuer, 1, 1.7, enqueue, jobs=3000, ours=AWAITED),
    versus("postgres-pickup", PgQueuer, 1, 0.5, pickup, unit="ms", samples=60, idle=0.03),
    versus("postgres-distant-100", PgQueuer, None, 2, edges.distant_drain, jobs=20_000, concurrency=100),
    over_keys(),
    versus("sqlite-drain-20", Huey, 4, 8, drain, jobs=10_000, concurrency=20),
    versus("sqlite-enqueue", Huey, 1, 1.4, enqueue, jobs=3000),
    versus("sqlite-pickup", Huey, 1 / 3, 0.1, pickup, unit="ms", samples=5, idle=2),
    versus("mongodb-drain-100", Baseline, 6, 10, drain, jobs=3000, concurrency=100),
    *(row for backend in BACKENDS for row in alone(backend)),
    Row("python-import", "ms", 100, None, costs.import_time, group="costs"),
    *(flat(backend, crowd) for backend in BACKENDS for crowd in costs.CROWDS),
    *(row for backend in BACKENDS for row in behind_a_key(backend)),
    *(row for backend in BACKENDS for row in of_workflows(backend)),
    *(row for backend in BACKENDS for row in of_schedules(backend)),
    *(row for backend in BACKENDS for row in of_the_dashboard(backend)),
    *(row for backend in (*BACKENDS, "mongodb") for row in tenfold(backend)),
    *(row for backend in BACKENDS for row in at_the_edges(backend)),
]
