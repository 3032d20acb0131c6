"""The FastAPI example, under a real server and under `tenure.testing`."""

import re
import runpy
import signal
from pathlib import Path

import httpx2
import pytest
from fastapi.testclient import TestClient

EXAMPLE = Path(__file__).parents[3] / "examples/fastapi"


@pytest.fixture
def main():
    return runpy.run_path(EXAMPLE / "main.py", run_name="main")


@pytest.fixture
def tenure_app(main):
    return main["app"]


@pytest.fixture
def client(main, tenure_jobs):
    """Outside a `with` block, the lifespan is not entered, so there is no worker."""
    return TestClient(main["api"])


def test_a_count_is_queued_and_then_has_its_result(client, tenure_jobs):
    started = client.post("/counts", json={"below": 1_000_000})
    address = started.headers["location"]
    assert started.status_code == 202
    assert client.get(address).json() == {"state": "queued", "percent": 0, "message": None, "primes": None}
    tenure_jobs.drain(raise_errors=True)
    assert client.get(address).json() == {
        "state": "succeeded",
        "percent": 100,
        "message": "78,498 so far",
        "primes": 78_498,
    }


def test_the_routes_reach_no_other_job_and_refuse_bad_input(client, tenure_app):
    other = tenure_app.remote("billing.charge").enqueue(amount=5)
    for method in "GET", "DELETE":
        statuses = [client.request(method, f"/counts/{id}").status_code for id in (other.id, 99, "x", 2**63)]
        assert statuses == [404, 404, 422, 422]
    assert other.get().state == "queued"
    assert client.post("/counts", json={"below": -1}).status_code == 422


@pytest.mark.backends("sqlite", "postgres")
def test_the_server_runs_jobs_shows_their_progress_and_drains_on_sigterm(project, app, wait_until):
    command = ["-m", "uvicorn", "main:api", "--app-dir", EXAMPLE, "--port", 0]
    server = project.start(*command, env={"TENURE_READ_TOKEN": "reader"})
    server.wait_for_output("Uvicorn running on")
    address = re.search(r"http://127\.0\.0\.1:\d+", server.output)[0]
    with httpx2.Client(base_url=address, trust_env=False, timeout=20) as client:

        def under_way(below):
            count = client.post("/counts", json={"below": below}).headers["location"]
            wait_until(lambda: client.get(count).json()["message"])
            return count

        long = under_way(10**9)
        assert client.get(long).json()["state"] == "running"
        assert client.get("/tenure/api/jobs/counts").status_code == 401
        reader = {"authorization": "Bearer reader"}
        assert client.get("/tenure/api/jobs/counts", headers=reader).json()["running"] == 1
        assert "main.count_primes" in client.get("/tenure/jobs", headers=reader).text
        assert client.delete(long).status_code == 204
        wait_until(lambda: client.get(long).json()["state"] == "cancelled")
        under_way(10**7)

    assert server.stop() in (0, -signal.SIGTERM)  # Uvicorn raises the signal again once it has shut down
    (last, _) = app.jobs.list()
    assert (last.state, last.result, last.attempt) == ("succeeded", 664_579, 1)
    assert app.workers.list() == []
