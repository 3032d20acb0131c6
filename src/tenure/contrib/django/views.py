"""The dashboard as an ordinary view, so it sits behind the project's middleware under WSGI and ASGI alike."""

import functools
from collections.abc import MutableMapping
from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse
from django.urls import NoReverseMatch, reverse
from django.views.decorators.csrf import csrf_exempt
from starlette.applications import Starlette

from tenure import web
from tenure.contrib.django import app

PERMISSIONS = {
    web.Right.READ: "tenure.view_job",
    web.Right.MANAGE: "tenure.change_job",
    web.Right.RUN: "tenure.change_job",
}


def _dashboard(request: HttpRequest, path: str = "") -> HttpResponse:
    user, grant = request.user, None
    if user.is_authenticated:
        rights = [right for right, permission in PERMISSIONS.items() if user.has_perm(permission)]
        grant = web.Grant(rights, user.get_username())
    elif path.partition("/")[0] not in ("api", "metrics"):  # those also take a token
        return redirect_to_login(request.get_full_path(), _login_url())
    scope = {
        "type": "http",
        "method": request.method,
        "scheme": request.scheme,
        "path": request.path,
        "root_path": request.path.removesuffix(path).rstrip("/"),
        "query_string": request.META.get("QUERY_STRING", "").encode(),
        "headers": [
            (name.lower().encode(), value.encode("latin-1", "replace"))
            for name, value in {**request.headers, "Host": request.get_host()}.items()
        ],
        "tenure.grant": grant,
    }
    return async_to_sync(_forward)(scope, request.body)


async def _forward(scope: dict[str, Any], body: bytes) -> HttpResponse:
    response = HttpResponse()

    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    async def send(message: MutableMapping[str, Any]) -> None:
        if message["type"] == "http.response.start":
            response.status_code = message["status"]
            for name, value in message["headers"]:
                response[name.decode()] = value.decode("latin-1")
        else:
            response.write(message.get("body", b""))

    await _application()({**scope, "asgi": {"version": "3.0", "spec_version": "2.4"}}, receive, send)
    return response


@functools.cache
def _application() -> Starlette:
    return web.dashboard(app, authorize=lambda request: request.scope["tenure.grant"])


def _login_url() -> Any:
    """The admin's page, if the project has not named one of its own."""
    try:
        return settings.LOGIN_URL if settings.is_overridden("LOGIN_URL") else reverse("admin:login")
    except NoReverseMatch:
        return settings.LOGIN_URL


# The dashboard itself refuses a change that comes from another site, so its forms carry no token.
dashboard = login_not_required(csrf_exempt(_dashboard))
for _alias in connections:  # on SQLite, a request's transaction could hold the lock that Tenure needs
    dashboard = transaction.non_atomic_requests(_alias)(dashboard)
