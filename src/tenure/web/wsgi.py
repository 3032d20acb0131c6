"""The dashboard for a WSGI server."""

import functools
import os
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from a2wsgi import ASGIMiddleware
from starlette.types import ASGIApp


def as_wsgi(application: ASGIApp) -> WSGIApplication:
    """`as_wsgi(dashboard(app))`. Its prefix is the request's SCRIPT_NAME."""

    @functools.cache
    def adapter(pid: int) -> Any:
        """One for each process, because its event loop's thread does not survive a server's fork."""
        return ASGIMiddleware(application)  # type: ignore[arg-type]

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        body: Iterable[bytes] = adapter(os.getpid())(environ, start_response)
        return body

    return serve
