"""A worker's liveness, readiness and metrics over HTTP. No request here touches the database."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tenure.engine.vitals import Vitals
from tenure.errors import ConfigurationError
from tenure.model.attempt import Verdict


def listen(host: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ConfigurationError(
            f"Cannot listen on {host}, port {port}: {reason}. Check the address, or choose another {option}."
        ) from None


@contextlib.contextmanager
def probes(vitals: Callable[[], Vitals], host: str, port: int) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, text = _answer(self.path.partition("?")[0].rstrip("/"), vitals())
            body = f"{text}\n".encode()
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            with contextlib.suppress(ConnectionError):  # a probe may hang up as soon as it has the status
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_GET

        def log_message(self, *_: object) -> None:
            """Probes come every few seconds, and would drown the worker's log."""

    with listen(host, port, "--health-port") as listening:
        server = ThreadingHTTPServer((host, port), Handler, bind_and_activate=False)
        server.socket.close()
        server.socket = listening
        threading.Thread(target=server.serve_forever, args=[0.2], name="tenure-probes", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _answer(path: str, vitals: Vitals) -> tuple[int, str]:
    if path in ("/livez", "/healthz"):
        return (503, vitals.dead) if vitals.dead else (200, "ok")
    if path == "/readyz":
        return (503, vitals.unready) if vitals.unready else (200, "ok")
    if path == "/metrics":
        return 200, "\n".join(_metrics(vitals))
    return 404, "There are /livez, /readyz and /metrics."


def _metrics(vitals: Vitals) -> Iterator[str]:
    """No label holds a user's text, so nothing needs escaping, and a worker needs no client library."""
    roles = {f'{{role="{role}"}}': int(leads) for role, leads in vitals.roles.items()}
    outcomes = {f'{{outcome="{one.value}"}}': vitals.verdicts.get(one, 0) for one in Verdict}
    for name, meaning, samples in (
        ("live", "1 if its loops make progress.", {"": int(not vitals.dead)}),
        ("ready", "1 if it is taking jobs.", {"": int(not vitals.unready)}),
        ("running", "Jobs in flight.", {"": vitals.running}),
        ("concurrency", "The most jobs in flight.", {"": vitals.concurrency}),
        ("leader", "1 if it holds the role.", roles),
        ("attempts_total", "Attempts that it has ended.", outcomes),
    ):
        yield f"# HELP tenure_worker_{name} {meaning}"
        yield f"# TYPE tenure_worker_{name} {'counter' if name.endswith('_total') else 'gauge'}"
        yield from (f"tenure_worker_{name}{labels} {value}" for labels, value in samples.items())
