"""`tenure worker`."""

import gc
from typing import Annotated

import typer

from tenure.api.loading import load_app
from tenure.runner import console


def worker(
    app: Annotated[str, typer.Option(envvar="TENURE_APP")],
    queue: list[str] | None = None,
    concurrency: int = 20,
    processes: int = 1,
    scheduling: bool = True,
    burst: bool = False,
    lease: str | None = None,
    drain_timeout: str | None = None,
    max_recoveries: int | None = None,
    heartbeat_interval: str | None = None,
    poll_interval: str | None = None,
    sweep_interval: str | None = None,
    leader_lease: str | None = None,
    stop_grace: str | None = None,
    cancel_grace: str | None = None,
    stall_timeout: str | None = None,
    max_jobs: int | None = None,
    max_memory: str | None = None,
    node_name: str | None = None,
    log_level: str = "INFO",
) -> None:
    options = {name: value for name, value in locals().items() if name not in ("app", "queue", "log_level")}
    from tenure.worker import Worker

    loaded = load_app(app)
    console.configure("text", log_level.upper())
    gc.freeze()
    Worker(loaded, queues=queue, logs=("text", log_level.upper()), **options).run()
