"""Which workers are alive, and which of them lead.

A role is a lease. Its fence rises each time that it changes hands, so a former leader cannot
renew it. Roles only save duplicate work: what a leader does is safe even if two do it at once.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from tenure.model.schedule import Schedule
from tenure.rules.transaction import Transaction, decode
from tenure.store.protocol import Store

NODE = "node"
TICK = "tick"
"""The kind of record that holds the last tick's report, for each set of queues."""
ROLE = "role"
SCHEDULER = "scheduler"
SWEEPER = "sweeper"
ROLES = (SCHEDULER, SWEEPER)


class Node(Struct):
    id: str
    name: str
    queues: list[str] | None
    tasks: list[str]
    concurrency: int
    scheduling: bool
    started_at: float = 0.0
    seen_at: float = 0.0
    running: int = 0
    draining: bool = False
    stuck: list[int] = []
    stalled: list[str] = []
    tick: bool = False
    schedules: dict[str, Schedule] = {}
    """Those that its tasks declare, if it is scheduling."""


class Role(Struct):
    holder: str
    fence: int
    until: float


def check_in(
    tx: Transaction, node: Node, wanted: Sequence[str], fences: Mapping[str, int], lease: float
) -> dict[str, int]:
    """Show that a node is alive, renew the roles that it has `fences` for, and take free ones."""
    tx.load(records=[(NODE, node.id), *((ROLE, name) for name in wanted)])
    node.started_at, node.seen_at = node.started_at or tx.now, tx.now
    tx.put((NODE, node.id), node, due_at=tx.now + lease)
    held = {}
    for name in wanted:
        role = tx.value((ROLE, name), Role) or Role("", 0, 0)
        if role.until > tx.now and role.holder != node.id:
            continue
        renewed = role.until > tx.now and role.fence == fences.get(name)
        held[name] = role.fence if renewed else role.fence + 1
        tx.put((ROLE, name), Role(node.id, held[name], tx.now + lease))
    return held


def check_out(tx: Transaction, node_id: str) -> None:
    tx.load(records=[(NODE, node_id), *((ROLE, name) for name in ROLES)])
    tx.put((NODE, node_id), None)
    for name in ROLES:
        role = tx.value((ROLE, name), Role)
        if role and role.holder == node_id:
            tx.put((ROLE, name), Role("", role.fence, 0))


def live_nodes(store: Store, now: float) -> list[Node]:
    nodes = (decode(record, Node) for record in store.records(NODE) if (record.due_at or 0) > now)
    return sorted(filter(None, nodes), key=lambda node: node.started_at)


def live_roles(store: Store, now: float) -> dict[str, Role]:
    roles = {record.name: decode(record, Role) for record in store.records(ROLE)}
    return {name: role for name, role in roles.items() if role and role.until > now}
