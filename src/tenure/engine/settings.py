"""A worker's options, checked."""

import os
import re
import socket
from collections.abc import Iterable
from typing import Any, TypedDict

from msgspec import Struct

from tenure.api.options import flag
from tenure.errors import ConfigurationError
from tenure.model import text
from tenure.model.times import Duration, positive_seconds, seconds

LEASE = 10.0
EMBEDDED_LEASE = 60.0
"""Handlers share an embedded worker's process, and can starve its heartbeat."""


class WorkerOptions(TypedDict, total=False):
    queues: str | Iterable[str] | None
    concurrency: int | None
    processes: int | None
    scheduling: bool
    burst: bool
    lease: Duration | None
    drain_timeout: Duration | None
    max_recoveries: int | None
    heartbeat_interval: Duration | None
    poll_interval: Duration | None
    sweep_interval: Duration | None
    leader_lease: Duration | None
    stop_grace: Duration | None
    cancel_grace: Duration | None
    stall_timeout: Duration | None
    max_jobs: int | None
    max_memory: int | str | None
    node_name: str | None


class Settings(Struct, frozen=True):
    queues: list[str] | None
    concurrency: int
    processes: int
    """Zero runs handlers in this process."""
    scheduling: bool
    burst: bool
    lease: float
    drain_timeout: float
    max_recoveries: int
    heartbeat_interval: float
    poll_interval: float
    sweep_interval: float
    leader_lease: float
    stop_grace: float
    cancel_grace: float
    stall_timeout: float
    max_jobs: int | None
    max_memory: int | None
    node_name: str
    tick: bool = False


def read_settings(options: WorkerOptions) -> Settings:
    text.refuse_unknown(options, WorkerOptions.__optional_keys__)
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}

    def period(name: str, default: float) -> float:
        return positive_seconds(given.get(name, default), name)

    def number(name: str, default: int, least: int, most: int = 1_000_000_000) -> int:
        return text.whole_number(given.get(name, default), name, least, most)

    processes = number("processes", 0, 0, 1024)
    lease = period("lease", LEASE if processes else EMBEDDED_LEASE)
    heartbeat = period("heartbeat_interval", lease / 3)
    if heartbeat > lease / 2:
        raise ConfigurationError(
            "heartbeat_interval must be at most half of the lease, or live jobs would expire."
        )
    if not processes and given.keys() & {"max_jobs", "max_memory"}:
        raise ConfigurationError(
            "max_jobs and max_memory replace a child process, so they need processes=1 or more."
        )
    return Settings(
        queues=_queues(given.get("queues", ())),
        concurrency=number("concurrency", 20, 1, 100_000),
        processes=processes,
        scheduling=flag(given.get("scheduling", True), "scheduling"),
        burst=flag(given.get("burst", False), "burst"),
        lease=lease,
        drain_timeout=seconds(given.get("drain_timeout", 25), "drain_timeout"),
        max_recoveries=number("max_recoveries", 3, 0),
        heartbeat_interval=heartbeat,
        poll_interval=period("poll_interval", 0.5),
        sweep_interval=period("sweep_interval", min(1, lease / 4)),
        leader_lease=period("leader_lease", min(lease, LEASE)),
        stop_grace=period("stop_grace", 1),
        cancel_grace=period("cancel_grace", 3),
        stall_timeout=period("stall_timeout", 120),
        max_jobs=number("max_jobs", 0, 1) if "max_jobs" in given else None,
        max_memory=_bytes(given["max_memory"]) if "max_memory" in given else None,
        node_name=text.name(given.get("node_name", f"{socket.gethostname()}:{os.getpid()}"), "node_name"),
    )


def _queues(value: str | Iterable[str]) -> list[str] | None:
    texts = list(text.each(value))
    if not all(isinstance(one, str) for one in texts):
        raise ConfigurationError(f"queues={text.shown(value)} must be a queue's name, or a list of names.")
    names = {text.queue_name(name) for one in texts for name in one.split(",") if name.strip()}
    if texts and not names:
        raise ConfigurationError(
            f"queues={text.shown(value)} names no queue. Leave it out to serve all of them."
        )
    return sorted(names) or None


def _bytes(value: int | str) -> int:
    written = value.strip().lower() if isinstance(value, str) else text.shown(value)
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", written)
    size = match and float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
    if not size or size < 1_000_000:
        raise ConfigurationError(
            f"max_memory={text.shown(value)} must be a size with its unit, such as '500MB' or '2GiB'."
        )
    return int(size)
