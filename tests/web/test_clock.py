import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from rig.servers import free_port
from tenure import App, ConfigurationError, Worker
from tenure.contrib.clock import clock


@contextlib.contextmanager
def listener():
    """A server on loopback that answers with each of `first`, and then with `status`. 0 is no answer."""
    seen = SimpleNamespace(requests=[], first=[], status=200, location="")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = seen.first.pop(0) if seen.first else seen.status
            seen.requests.append(SimpleNamespace(headers=self.headers, body=body, status=status))
            if not status:
                self.rfile.read(1)  # until the clock hangs up
                return
            self.send_response(status)
            self.send_header("Location", seen.location)
            self.end_headers()

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/api/run"
        yield seen
        server.shutdown()


@pytest.fixture
def endpoint():
    with listener() as seen:
        yield seen


@pytest.fixture
def webhook():
    with listener() as seen:
        yield seen


@pytest.fixture
def call(tmp_path, wait_until):
    """Start a clock, have it call once, and return that job when the webhook has heard what it should."""

    def call(url, **options):
        app = clock(url, "tock", database=f"sqlite:///{tmp_path}/clock.db", every="1d", backoff=0, **options)
        job = app.schedules.trigger(*app.schedules.declared())
        with contextlib.closing(app), Worker(app, poll_interval="20ms", scheduling=False):
            wait_until(lambda: not app.jobs.list(state=["scheduled", "queued", "blocked", "running"]))
            return job.get()

    return call


def test_a_call_that_gets_no_answer_is_retried_before_anyone_is_told(call, endpoint, webhook):
    endpoint.first = [503, 0]
    job = call(endpoint.url, webhook=webhook.url, timeout=2)
    assert [attempt.outcome for attempt in job.attempts] == ["failed", "failed", "succeeded"]
    assert {request.headers["Authorization"] for request in endpoint.requests} == {"Bearer tock"}
    assert webhook.requests == []


def test_the_webhook_hears_once_of_an_outage_and_once_of_its_end_across_restarts(call, endpoint, webhook):
    webhook.first = [502]
    for endpoint.status in 500, 500, 200, 200:
        call(f"{endpoint.url}?bypass=private", webhook=webhook.url, retries=0)
    down, up = (json.loads(request.body) for request in webhook.requests if request.status == 200)
    assert (down["status"], up["status"], "500" in down["text"]) == ("down", "up", True)
    assert not any("Authorization" in one.headers or b"private" in one.body for one in webhook.requests)


def test_a_closed_port_is_an_outage(call):
    job = call(f"http://127.0.0.1:{free_port()}/api/run", retries=1)
    assert (job.state, job.attempt, "no answer" in job.error) == ("failed", 2, True)


@pytest.mark.parametrize(("status", "says"), [(401, "CRON_SECRET"), (302, "not followed")])
def test_a_refusal_or_a_redirect_is_neither_retried_nor_followed(call, endpoint, webhook, status, says):
    endpoint.status, endpoint.location = status, webhook.url
    assert says in call(endpoint.url).error
    assert (len(endpoint.requests), webhook.requests) == (1, [])


@pytest.mark.parametrize(
    ("url", "secret", "says"),
    [
        ("127.0.0.1/api/run", "tock", "whole URL"),
        ("file:///run", "tock", "whole URL"),
        ("http://127.0.0.1:port/", "tock", "whole URL"),
        ("http://me:pass@127.0.0.1/", "tock", "password"),
        ("http://127.0.0.1/", " ", "Set CRON_SECRET"),
    ],
)
def test_a_bad_url_or_secret_is_refused_at_the_start(tmp_path, url, secret, says):
    with pytest.raises(ConfigurationError, match=says):
        clock(url, secret, database=f"sqlite:///{tmp_path}/clock.db")


@pytest.mark.backends("sqlite")
def test_the_command_keeps_a_deployment_ticking_and_keeps_a_history(project, wait_until):
    tasks = project.module("@app.task\ndef double(n: int) -> int: return 2 * n")
    port, env = free_port(), {"CRON_SECRET": "tock-secret"}
    project.start("-m", "tenure", "dashboard", "--port", port, env=env).wait_for_output(" is at ")
    process = project.start(
        "-m", "tenure", "clock", f"http://127.0.0.1:{port}/api/run", "--every", "1s", env=env
    )
    assert [tasks.double.enqueue(n).result(timeout=20) for n in (1, 2)] == [2, 4]
    with contextlib.closing(App(f"sqlite:///{project.folder}/tenure-clock.db")) as history:
        wait_until(lambda: sum(j.result["ran"] for j in history.jobs.list(state="succeeded")) == 2)
    assert process.stop() == 0
    assert not any(b"tock-secret" in file.read_bytes() for file in project.folder.glob("tenure-clock.db*"))
