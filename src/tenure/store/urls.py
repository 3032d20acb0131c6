"""From a database URL to its store."""

import importlib
import re
from urllib.parse import unquote

from tenure.errors import ConfigurationError
from tenure.model.text import one_line, shown
from tenure.store.protocol import Store

_BACKENDS = {
    "sqlite": "sqlite",
    "sqlite3": "sqlite",
    "postgres": "postgres",
    "postgresql": "postgres",
    "postgis": "postgres",
    "mongodb": "mongodb",
    "mongo": "mongodb",
}
_EXAMPLES = "'sqlite:///jobs.db', 'postgresql://user:password@host/database' or 'mongodb://host/database'"
_URL = re.compile(r"([a-z0-9]+)(\+[a-z0-9_]+)?://(.*)", re.IGNORECASE | re.DOTALL)
_DELIMITER = re.compile(r"[@/:?#,;&=\[\]\s]")
_SECRETS = (
    re.compile(r"^(?:[^:/@]*:/+)?[^:/]*:(?!/)(.*)@", re.DOTALL),
    re.compile(r"(?:password|secret|token)\w*\s*[=:]\s*('[^']*'|[^&\s]*)", re.IGNORECASE),
)


def parse(url: str) -> tuple[str, str]:
    """The backend that a URL names, and the URL as its driver wants it. This does not connect."""
    match = _URL.fullmatch(url.strip().strip("'\"")) if isinstance(url, str) else None
    if not match:
        raise ConfigurationError(
            f"{shown(redact(str(url)))} is not a database URL. Use one like {_EXAMPLES}."
        )
    if re.search(r"[\0\ud800-\udfff]", url):
        raise ConfigurationError("The database URL has a NUL in it, or bytes that are not UTF-8.")
    scheme = match[1].lower()
    if scheme not in _BACKENDS:
        raise ConfigurationError(f"Tenure cannot keep jobs in {shown(scheme)}. Use a URL like {_EXAMPLES}.")
    if _BACKENDS[scheme] == "mongodb":
        scheme = "mongodb+srv" if (match[2] or "").lower() == "+srv" else "mongodb"
        return "mongodb", f"{scheme}://{match[3]}"
    return _BACKENDS[scheme], f"{scheme}://{match[3]}"


def open_store(url: str, *, migrate: bool = True, timeout: float = 60.0) -> Store:
    """A store that connects on first use. `timeout` bounds its wait for one answer."""
    backend, url = parse(url)
    try:
        module = importlib.import_module(f"tenure.store.{backend}")
    except ImportError as error:
        raise ConfigurationError(
            f"This database needs Tenure's {backend!r} extra ({error}). "
            f'In a clone of Tenure, run: pip install ".[{backend}]"'
        ) from None
    store: Store = module.BACKEND(url, migrate=migrate, timeout=timeout)
    return store


def redact(url: str) -> str:
    """The URL without its passwords, even if it is malformed."""
    for pattern in _SECRETS:
        url = pattern.sub(
            lambda m: m.string[m.start() : m.start(1)] + "***" + m.string[m.end(1) : m.end()], url
        )
    return one_line(url, 500)


def scrub(message: str, url: str) -> str:
    """A driver's message on one line, without the URL's passwords or the pieces that it cut them into."""
    secrets = [found for pattern in _SECRETS for found in pattern.findall(url)]
    parts = [part for secret in secrets for part in (secret, *_DELIMITER.split(secret))]
    pieces = {*parts, *map(unquote, parts)}
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", "***", message)
    return one_line(" ".join(message.split()), 800)
