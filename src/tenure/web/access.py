"""Who is asking, and what they may do. Everything is closed until a token or `authorize` opens it."""

import hmac
import inspect
import re
import time
from collections.abc import Awaitable, Callable, Iterable
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from tenure.errors import ConfigurationError
from tenure.model import text
from tenure.model.text import shown

COOKIE = "tenure_session"
SESSION_SECONDS = 7 * 86400


class Right(StrEnum):
    """No right implies another."""

    READ = "read"
    MANAGE = "manage"
    RUN = "run"


class Grant:
    """Rights, and the name under which the audit trail notes what their holder does."""

    def __init__(self, rights: str | Iterable[str], name: str = "dashboard user") -> None:
        words = [rights] if isinstance(rights, str) else rights
        self.rights = frozenset(text.choice(word, "right", list(Right)) for word in words)
        self.name = name


Answer = Grant | Iterable[str] | bool | None
Authorize = Callable[[Request], Answer | Awaitable[Answer]]


class Caller(NamedTuple):
    grant: Grant
    by: str
    """"bearer", "session" or "host". A browser adds the last two by itself, whichever site asks it to."""


class Access:
    def __init__(self, authorize: Authorize | None, *, read: str, admin: str, cron: str) -> None:
        if authorize is not None and not callable(authorize):
            raise ConfigurationError(f"authorize must be a function of the request, not {shown(authorize)}.")
        given = [
            (admin, Grant(Right, "admin token")),
            (read, Grant(Right.READ, "read token")),
            (cron, Grant(Right.RUN, "cron secret")),
        ]
        self._tokens = [(_bytes(token), grant) for token, grant in given if token.strip()]
        if len({token for token, _ in self._tokens}) < len(self._tokens):
            raise ConfigurationError(
                "TENURE_READ_TOKEN, TENURE_ADMIN_TOKEN and CRON_SECRET give different rights, "
                "so they must have different values."
            )
        self._authorize = authorize
        self.can_sign_in = any(Right.READ in grant.rights for _, grant in self._tokens)
        """Whether there is any token that the sign-in page would take."""

    async def identify(self, request: Request) -> Caller | None:
        scheme, _, offered = request.headers.get("authorization", "").strip().partition(" ")
        if scheme.lower() == "bearer" and (found := self._find(offered.strip().encode("latin-1"))):
            return Caller(found[1], "bearer")
        # Another dashboard on this host, on any port or under a shorter prefix, sends its cookie here too.
        for cookie in re.findall(f"{COOKIE}=([^;]*)", ";".join(request.headers.getlist("cookie"))):
            if grant := self._session(cookie):
                return Caller(grant, "session")
        grant = await self._ask_host(request)
        return Caller(grant, "host") if grant else None

    def sign_in(self, request: Request, response: Response, token: str) -> bool:
        """Put the session cookie on a response, if the token may read. The cookie does not hold the token."""
        found = self._find(_bytes(token))
        if not found or Right.READ not in found[1].rights:
            return False
        until = str(int(time.time()) + SESSION_SECONDS)
        _set_cookie(request, response, f"{until}.{_seal(found[0], until)}", SESSION_SECONDS)
        return True

    def sign_out(self, request: Request, response: Response) -> None:
        _set_cookie(request, response, "", 0)

    def _find(self, offered: bytes) -> tuple[bytes, Grant] | None:
        return next((one for one in self._tokens if hmac.compare_digest(one[0], offered)), None)

    def _session(self, cookie: str) -> Grant | None:
        until, _, seal = cookie.partition(".")
        for token, grant in self._tokens:
            if Right.READ in grant.rights and hmac.compare_digest(_bytes(seal), _seal(token, until).encode()):
                return grant if until.isdecimal() and time.time() < int(until) else None
        return None

    async def _ask_host(self, request: Request) -> Grant | None:
        if self._authorize is None:
            return None
        answer = await run_in_threadpool(self._authorize, request)
        if inspect.isawaitable(answer):
            answer = await answer
        if answer is None or isinstance(answer, bool):
            return Grant(Right) if answer else None
        try:
            return answer if isinstance(answer, Grant) else Grant(answer)
        except (TypeError, ConfigurationError):  # the host's mistake, so it is not reported as the caller's
            raise TypeError(
                f"authorize must return a bool, None, a Grant or some of {', '.join(Right)}; "
                f"not {shown(answer)}."
            ) from None


def check(request: Request, caller: Caller | None, needs: list[Right], *, changes: bool) -> None:
    """Raise a 401 or a 403 unless the caller may go on."""
    for right in needs:
        if caller is None:
            raise HTTPException(401, "Sign in, or send a valid token as `Authorization: Bearer TOKEN`.")
        if right not in caller.grant.rights:
            raise HTTPException(403, f"This needs the right to {right}, which you do not have.")
    if not changes or (caller and caller.by == "bearer"):
        return
    headers = request.headers
    if request.method in ("GET", "HEAD"):
        if any(name in headers for name in ("cookie", "sec-fetch-site", "origin", "referer")):
            raise HTTPException(
                403, "A browser may not change anything with GET. Use POST, or a bearer token."
            )
    elif not _from_this_site(request, has_cookie=bool(needs) and "cookie" in headers):
        raise HTTPException(
            403,
            "This request did not come from the dashboard's own pages. From elsewhere, use a bearer token.",
        )


def _from_this_site(request: Request, *, has_cookie: bool) -> bool:
    """Browsers say where a request comes from, in headers that no page can set."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    if source := headers.get("origin") or headers.get("referer"):
        host = source.partition("://")[2].partition("/")[0].lower()
        return bool(host) and host == headers.get("host", "").lower()
    return not has_cookie


def prefix_of(request: Request) -> str:
    """Where the application is mounted: "" or, say, "/admin/jobs"."""
    return quote(request.scope.get("root_path", "").rstrip("/"))


def _set_cookie(request: Request, response: Response, value: str, max_age: int) -> None:
    secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
    response.set_cookie(COOKIE, value, max_age, path=prefix_of(request) or "/", secure=secure, httponly=True)


def _seal(token: bytes, until: str) -> str:
    return hmac.new(token, b"tenure session until " + _bytes(until), "sha256").hexdigest()


def _bytes(value: str) -> bytes:
    return value.strip().encode(errors="backslashreplace")
