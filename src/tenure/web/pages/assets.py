"""The style sheets, the script and the icon."""

import hashlib
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response

from tenure.web.routing import route
from tenure.web.visit import Visit

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    path.name: (path.read_bytes(), _TYPES[path.suffix])
    for path in sorted((Path(__file__).parent.parent / "static").iterdir())
    if path.suffix in _TYPES
}
VERSION = hashlib.sha256(b"".join(content for content, _ in _FILES.values())).hexdigest()[:10]
"""It is in each file's address, so a browser may keep the file for good."""


@route("GET", "/static/{name}", None)
def asset(visit: Visit) -> Response:
    if visit.path["name"] not in _FILES:
        raise HTTPException(404)
    content, kind = _FILES[visit.path["name"]]
    caching = "max-age=31536000, immutable" if visit.query.get("v") == VERSION else "no-cache"
    return Response(content, media_type=kind, headers={"cache-control": caching})


routes = [asset]
