"""`tenure dashboard`."""

import os
from collections.abc import Sequence
from typing import Annotated

import typer

from tenure.api.app import App
from tenure.cli import output
from tenure.cli.options import Target, Url, any_app, app_with_tasks

PORT = 8080
_LAST_REQUESTS = 25
"""Seconds for requests to finish at exit, which fits inside Kubernetes' default grace."""


def dashboard(
    target: Target = None,
    url: Url = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = PORT,
    redact: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also hide arguments with this in their name.")
    ] = None,
) -> None:
    """Serve the dashboard, the HTTP API and metrics.

    Access takes TENURE_READ_TOKEN or TENURE_ADMIN_TOKEN. If neither is set, a sign-in link is printed.
    CRON_SECRET opens only /api/run. Without --app, no job can be enqueued or run from here.
    """
    app = app_with_tasks(target, url) if target else any_app(None, url)
    if not target:
        app.retention = {}  # only the app knows how long to keep jobs, so a tick from here purges none
    serve(app, host, port, [name for names in redact or () for name in names.split(",")])


def serve(app: App, host: str = "127.0.0.1", port: int = PORT, redact: Sequence[str] = ()) -> None:
    """Until SIGTERM or Ctrl-C."""
    import secrets
    import signal

    from tenure import web
    from tenure.runner import console
    from tenure.worker.probes import listen

    try:
        import uvicorn
    except ImportError:
        raise web.missing("uvicorn") from None
    has_token = any(os.environ.get(f"TENURE_{kind}_TOKEN", "").strip() for kind in ("READ", "ADMIN"))
    token = None if has_token else secrets.token_urlsafe(24)
    application = web.dashboard(app, admin_token=token, redact=[*web.SECRET_NAMES, *redact])
    app.queues.is_paused()  # a database that cannot be used is told now, and not on every page
    console.configure("text", "WARNING")
    # The access log would hold the sign-in link.
    config = uvicorn.Config(
        application, log_config=None, access_log=False, timeout_graceful_shutdown=_LAST_REQUESTS
    )
    server = uvicorn.Server(config)
    for number in signal.SIGTERM, signal.SIGINT:  # uvicorn raises a signal again once it has stopped
        signal.signal(number, server.handle_exit)
    with listen(host, port, "--port") as socket:
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"http://{f'[{shown}]' if ':' in shown else shown}:{socket.getsockname()[1]}"
        output.say(f"The dashboard of {app.store.describe()} is at {address}/")
        if token:
            output.say(
                f"Sign in with this link, which works until you stop it: {address}/sign-in?token={token}"
            )
        server.run([socket])
