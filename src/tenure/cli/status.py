"""`tenure status` and `tenure workers`."""

from typing import Annotated

import msgspec
import typer

from tenure.api.app import App
from tenure.api.overview import Overview
from tenure.api.queues import QueueSnapshot
from tenure.api.workers import WorkerSnapshot
from tenure.cli import output
from tenure.cli.options import Json, any_app, takes
from tenure.cli.tick import summary
from tenure.model.job import State

_ONLY_IF_USED = (State.BLOCKED, State.WAITING, State.CANCELLED)


@takes(app=any_app)
def status(
    app: App,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if there is a problem.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="Count past 10,000 jobs a state, however long it takes.")
    ] = False,
    json: Json = False,
) -> None:
    """Show what each queue holds, and what is in the way."""
    overview, database = app.overview(exact=exact), app.store.describe()
    queues, health = overview.queues, overview.health
    if json:
        output.json(
            {"database": database, "counts": overview.counts, "capped": overview.capped, "queues": queues}
            | msgspec.structs.asdict(health)
        )
    else:
        running, room = sum(n.running for n in health.nodes), sum(n.concurrency for n in health.nodes)
        load = f"{len(health.nodes)}, running {running:,} of at most {output.count(room)}"
        tick = health.last_tick
        ticked = tick and f"{output.relative(tick.started_at)}, on {tick.node}. {summary(tick)}"
        output.fields(
            {"Database": database, "Workers": load if health.nodes else "none", "Last tick": ticked}
        )
        output.say()
        _queue_table(overview)
        output.say()
        if health.paused:
            output.say("The whole cluster is paused. To go on, run: tenure resume", colour="yellow")
        for problem in health.problems:
            output.say(problem, colour="red")
        if health.ok and not health.paused:
            output.say("No problems.", colour="green")
    if check and not health.ok:
        raise typer.Exit(1)


def _queue_table(overview: Overview) -> None:
    queues, totals = overview.queues, overview.counts
    if not queues:
        output.say("There are no jobs.")
        return
    states = [state for state in State if totals[state] or state not in _ONLY_IF_USED]
    rows = [
        [
            queue.name,
            "paused" if queue.paused else "",
            *(_count(queue, state) for state in states),
            output.relative(queue.oldest_queued_at),
        ]
        for queue in queues
    ]
    if len(rows) > 1:
        rows.append(["(all)", "", *(_count(overview, state) for state in states), ""])
    output.table(["QUEUE", "STATE", *(state.upper() for state in states), "OLDEST"], rows)


def _count(counted: Overview | QueueSnapshot, state: State) -> str:
    return f"{counted.counts[state]:,}{'+' * (state in counted.capped)}"


@takes(app=any_app)
def workers(app: App, json: Json = False) -> None:
    """List the workers that are alive."""
    nodes = app.workers.list()
    if json:
        output.json(nodes)
    elif not nodes:
        output.say("No worker is running.")
    else:
        rows = [
            (
                node.name,
                _state(node),
                f"{node.running}/{node.concurrency}",
                ", ".join(node.queues or ["(all)"]),
                ", ".join(sorted(node.roles)),
                output.relative(node.started_at),
                output.relative(node.seen_at),
            )
            for node in nodes
        ]
        output.table(["NAME", "STATE", "JOBS", "QUEUES", "LEADS", "STARTED", "SEEN"], rows, loose=["QUEUES"])


def _state(node: WorkerSnapshot) -> str:
    states = {
        "stalled": node.stalled,
        "stuck": node.stuck,
        "draining": node.draining,
        "running": node.running,
    }
    return next((word for word, applies in states.items() if applies), "idle")
