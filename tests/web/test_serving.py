import contextlib
import re
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.testclient import TestClient

from rig.servers import free_port
from tenure import App
from tenure.web import as_wsgi, dashboard

sqlite_only = pytest.mark.backends("sqlite")
ADMIN = {"Authorization": "Bearer admin"}
TASKS = """
    @app.task
    async def noop(n: int) -> None: ...

    @app.task
    def hold() -> None:
        emit("holding")
        events.wait("go", timeout=60)
"""


def serve(project, *options, env=None):
    process = project.start("-m", "tenure", "dashboard", "--port", "0", *options, env=env)
    process.wait_for_output(" is at http")
    return process, re.search(r"http://127.0.0.1:\d+", process.output)[0]


def start_with_probes(project, *options, **more):
    port = free_port()
    worker = project.worker("--health-port", port, "--health-host", "127.0.0.1", *options, **more)

    def probe(path):
        try:
            response = httpx2.get(f"http://127.0.0.1:{port}{path}", verify=False)  # loads no certificates
        except httpx2.ConnectError:
            return None
        return response.status_code, response.text.strip()

    return worker, probe


@pytest.mark.parametrize("host", [Starlette, FastAPI])
@pytest.mark.parametrize("prefix", ["/api", "/admin/my%20jobs"])
def test_it_mounts_under_any_prefix(shop, site, host, prefix):
    outer = host()
    outer.mount(prefix.replace("%20", " "), site)
    job = shop.add.enqueue(1, 2)
    with TestClient(outer) as client:
        assert "token" in client.post(f"{prefix}/api/run").json()["error"]
        assert client.post(f"{prefix}/api/run", headers=ADMIN).json()["succeeded"] == 1
        assert client.get(f"{prefix}/api/jobs/{job}", headers=ADMIN).json()["result"] == 3
        assert client.get(f"{prefix}/api/openapi.json", headers=ADMIN).json()["servers"] == [{"url": prefix}]


def test_it_runs_under_wsgi(shop, site):
    transport = httpx2.WSGITransport(as_wsgi(site), script_name="/jobs")
    with httpx2.Client(transport=transport, base_url="http://testserver", headers=ADMIN) as client:
        job = client.post("/api/jobs", json={"task": "echo", "arguments": {"data": 7}}).json()["id"]
        assert client.get("/api/run").json()["succeeded"] == 1
        assert shop.echo.job(job).result(0) == 7
        assert client.get("/api/openapi.json").json()["servers"] == [{"url": "/jobs"}]


def test_a_database_that_is_down_is_a_503_without_its_password():
    app = App(f"postgresql://user:hunter2@127.0.0.1:{free_port()}/jobs")
    response = TestClient(dashboard(app, admin_token="admin")).get("/api/jobs", headers=ADMIN)
    assert (response.status_code, "hunter2" in response.text) == (503, False)


def test_without_the_extra_the_error_names_it_and_probes_still_import():
    code = "import sys; sys.modules['starlette'] = None; import tenure.worker.probes, tenure.web"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith('pip install ".[web]"\n')


@sqlite_only
def test_with_no_token_the_command_prints_a_link_that_signs_in(project):
    project.module(TASKS).noop.enqueue(7)
    process, address = serve(project, "--redact", "n", env={"CRON_SECRET": "cron"})
    process.wait_for_output("token=")
    with httpx2.Client(base_url=address) as client:
        assert client.get("/api/jobs").status_code == 401
        assert client.get(re.search(r"\S+token=\S+", process.output)[0], follow_redirects=True).is_success
        assert client.get("/api/jobs").json()["jobs"][0]["arguments"] == {"n": "[redacted]"}
        assert client.get("/api/run", headers={"Authorization": "Bearer cron"}).json()["succeeded"] == 1
    assert process.stop() == 0
    assert process.output.count("token=") == 1


@sqlite_only
def test_without_the_app_the_command_offers_no_run_and_purges_nothing(project):
    tasks = project.module(TASKS)
    job = tasks.noop.enqueue(1)
    tasks.app.tick()
    with contextlib.closing(sqlite3.connect(project.url.removeprefix("sqlite:///"))) as db, db:
        db.execute("update tenure_job set finished_at = finished_at - 365 * 86400")
    _, address = serve(project, env={"TENURE_APP": "", "TENURE_ADMIN_TOKEN": "admin"})
    with httpx2.Client(base_url=address, headers=ADMIN) as client:
        assert "Run queue" not in client.get("/queues").raise_for_status().text
        assert client.post("/api/run").json()["purged"] == 0
    assert (job.get().state, tasks.app.purge()) == ("succeeded", 1)


@sqlite_only
def test_a_port_that_is_taken_is_one_clear_error(project):
    project.write(TASKS)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for command in ["dashboard", "--port"], ["worker", "--health-host", "127.0.0.1", "--health-port"]:
            done = project.cli(*command, port)
            assert (done.returncode, f"choose another {command[-1]}." in done.stderr) == (2, True)


@sqlite_only
def test_the_write_ahead_log_stays_small_while_dashboards_poll(project, wait_until):
    tasks = project.module(TASKS)
    process, address = serve(project, env={"TENURE_READ_TOKEN": "reader"})
    for _ in range(50):
        last = tasks.app.enqueue_many(tasks.noop.prepare(n) for n in range(1000))[-1]
    log = Path(f"{project.url.removeprefix('sqlite:///')}-wal")
    project.worker("--concurrency", 100)

    def poll(path):
        sizes = []
        with httpx2.Client(base_url=address, headers={"Authorization": "Bearer reader"}) as client:
            wait_until(
                lambda: (
                    sizes.append(client.get(path).raise_for_status() and log.stat().st_size)
                    or last.get().finished_at
                ),
                timeout=90,
            )
        return max(sizes)

    with ThreadPoolExecutor() as pool:
        assert max(pool.map(poll, ["/", "/jobs?search=none", "/api/jobs", "/metrics"])) < 32 * 2**20
    assert "token=" not in process.output


@sqlite_only
def test_a_draining_worker_is_live_but_not_ready(project, events, wait_until):
    tasks = project.module(TASKS)
    tasks.noop.enqueue(1), tasks.hold.enqueue()
    worker, probe = start_with_probes(project)
    events.wait("holding")
    wait_until(lambda: probe("/readyz") == (200, "ok"))
    wait_until(lambda: 'attempts_total{outcome="succeeded"} 1\n' in probe("/metrics")[1])
    assert "\ntenure_worker_running 1\n" in probe("/metrics")[1]
    worker.terminate()
    wait_until(lambda: probe("/readyz") == (503, "The worker is draining."))
    assert probe("/livez") == probe("/healthz") == (200, "ok")
    events.emit("go")
    assert worker.wait() == 0


@pytest.mark.backends("postgres")
def test_a_database_outage_fails_readiness_and_not_liveness(project, proxy, wait_until):
    project.write(TASKS)
    _, probe = start_with_probes(project, "--sweep-interval", "0.1s", url=proxy.url)
    for outage in lambda: (proxy.refuse(), proxy.drop()), proxy.stall:
        wait_until(lambda: probe("/readyz") == (200, "ok"))
        outage()
        wait_until(lambda: probe("/readyz") == (503, "The database is not answering."))
        assert probe("/livez") == (200, "ok")
        proxy.restore()


@sqlite_only
def test_a_loop_that_hangs_fails_liveness(project, events, wait_until):
    project.module(f"""{TASKS}
    from tenure.engine.journal import Journal

    if "HANG" in os.environ:
        Journal.publish = lambda *_: (events.wait("holding", timeout=60), time.sleep(60))
    """).hold.enqueue()
    _, probe = start_with_probes(project, "--stall-timeout", "1.5s", env={"HANG": 1})
    events.wait("holding")
    wait_until(lambda: probe("/livez")[0] == 503)
    assert "loop has stalled" in probe("/livez")[1]
