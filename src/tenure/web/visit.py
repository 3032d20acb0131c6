"""One request, as a handler sees it."""

from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request

from tenure.api.app import App
from tenure.web.access import Access, Caller, Right, prefix_of
from tenure.web.filters import MOST_PER_PAGE, Fields, read_filter, read_number
from tenure.web.redaction import Redactor

MOST_BYTES = 4 * 1024 * 1024
"""Arguments of 1 MiB fit, even with a form's escapes."""
MOST_FIELDS = 5000


class Visit:
    """Pass every job, schedule and JSON value through `redact` before it is shown.

    To sign in and out, use `visit.access.sign_in(visit.request, response, token)` and `sign_out`.
    """

    def __init__(self, request: Request, app: App, access: Access, redact: Redactor) -> None:
        self.request = request
        self.app = app
        self.access = access
        self.redact = redact
        self.caller: Caller | None = None
        self.body = b""
        self.path: dict[str, Any] = request.path_params
        self.query: Fields = request.query_params
        self.prefix = prefix_of(request)

    def may(self, right: Right | str) -> bool:
        return self.caller is not None and right in self.caller.grant.rights

    def url(self, path: str, **query: Any) -> str:
        """A link, from a quoted path such as "/jobs". A list repeats its name, and None is left out."""
        pairs = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
        return self.prefix + path + (f"?{pairs}" if pairs else "")

    @cached_property
    def form(self) -> Fields:
        """The body, as a browser sends a form that has no `enctype`."""
        try:
            return Fields(parse_qsl(self.body.decode(), keep_blank_values=True, max_num_fields=MOST_FIELDS))
        except ValueError:
            raise HTTPException(400, f"A form must be UTF-8, with at most {MOST_FIELDS:,} fields.") from None

    def filter(self, fields: Fields | None = None) -> dict[str, Any]:
        """Keywords for `app.jobs`, from the query string or a form. They never match what is redacted."""
        return read_filter(self.query if fields is None else fields, self.redact)

    def paging(self) -> dict[str, Any]:
        """`limit` and `before` for `app.jobs.page`, from the query string."""
        limit = read_number(self.query.get("limit") or "50", "limit", 1, MOST_PER_PAGE)
        return {"limit": limit, "before": self.query.get("before") or None}

    async def read_body(self) -> None:
        body = bytearray()
        async for chunk in self.request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                raise HTTPException(413, f"A request's body may have at most {MOST_BYTES >> 20} MiB.")
        self.body = bytes(body)
