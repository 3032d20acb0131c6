"""The commands in deploy/ run as written, but on loopback, free ports and the test's own database."""

import configparser
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
import yaml

from tenure import next_runs
from tenure.engine.settings import read_settings
from tenure.model.times import seconds

ROOT = Path(__file__).parents[3]
DEPLOY = ROOT / "deploy"
SECRETS = {"TENURE_READ_TOKEN": "reader", "TENURE_ADMIN_TOKEN": "admin"}
TO_REQUEUE = 5
"""Seconds that a worker needs after its drain."""

pytestmark = pytest.mark.backends("postgres")


def instructions(word):
    return re.findall(rf"^{word} (.*)", (DEPLOY / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)


def option(command, name, default=None):
    return command[command.index(name) + 1] if name in command else default


def drain_of(command):
    return seconds(option(command, "--drain-timeout", read_settings({}).drain_timeout))


def get(port, path, token=None):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    try:
        return httpx2.get(f"http://127.0.0.1:{port}{path}", headers=headers, trust_env=False, timeout=50)
    except httpx2.ConnectError:
        return httpx2.Response(503)


@pytest.fixture
def tasks(project):
    return project.module((DEPLOY / "tasks.py").read_text(), name="tasks", prelude=False)


@pytest.fixture
def start(project, tasks):
    """Start a command as the image would. `process.ports` maps the ports that it names to those it got."""

    def start(arguments, env=()):
        (program,), command, ports = json.loads(*instructions("ENTRYPOINT")), list(arguments), {}
        for flag, host in ("--health-port", "--health-host"), ("--port", "--host"):
            if port := option(command, flag):
                with socket.create_server(("127.0.0.1", 0)) as free:
                    ports[int(port)] = free.getsockname()[1]
                command += [flag, ports[int(port)], host, "127.0.0.1"]  # the last of two wins
        image = dict(pair.split("=") for line in instructions("ENV") for pair in line.split())
        process = project.start("-m", program, *command, env=image | dict(env))
        process.ports = ports
        return process

    return start


def test_the_image_copies_what_exists_and_installs_extras_that_exist():
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    sources = [source for line in instructions("COPY") for source in line.split()[:-1]]
    assert [source for source in sources if (ROOT / source).exists() and f"!{source}" in allowed] == sources
    metadata = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert {"pyproject.toml", "src", metadata["readme"], *metadata["license-files"]} <= set(sources)
    extras = re.search(r"\[(.*)\]", json.loads(*instructions("RUN"))[-1])[1].split(",")
    assert set(extras) <= set(metadata["optional-dependencies"])


def test_the_images_command_is_healthy_and_finishes_its_job_after_sigterm(start, tasks, project, wait_until):
    job = tasks.rehearse.enqueue(2)
    worker = start(json.loads(*instructions("CMD")))
    _, *check = json.loads(instructions("HEALTHCHECK")[0].partition("CMD")[2])
    ((named, port),) = worker.ports.items()
    check = [part.replace(f":{named}/", f":{port}/") for part in check]
    wait_until(lambda: job.get().started_at)
    assert project.start(*check, env={"no_proxy": "*"}).wait() == 0
    assert worker.stop() == 0
    assert (job.get().state, job.get().attempt) == ("succeeded", 1)
    assert project.start(*check, env={"no_proxy": "*"}).wait() == 1


def test_compose_has_a_worker_for_each_queue_and_a_dashboard(start, tasks, wait_until):
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    ours = {name: service for name, service in services.items() if "build" in service}
    for service in ours.values():
        assert (DEPLOY / service["build"]["context"] / service["build"]["dockerfile"]).is_file()
        assert urlsplit(service["environment"]["TENURE_DATABASE_URL"]).hostname in service["depends_on"]
        assert seconds(service["stop_grace_period"]) >= drain_of(service["command"]) + TO_REQUEUE
    secrets = {name: SECRETS[name] for name in ours["dashboard"]["environment"] if name in SECRETS}
    running = {name: start(service["command"], secrets) for name, service in ours.items()}

    assert tasks.welcome.enqueue("world").result(timeout=60) == "Welcome, world!"
    tasks.rehearse.enqueue(0).result(timeout=60)
    port = running["dashboard"].ports[int(ours["dashboard"]["ports"][0].rpartition(":")[2])]
    wait_until(lambda: get(port, "/api/workers", "admin").is_success)
    workers = get(port, "/api/workers", "admin").json()
    assert sorted(worker["queues"] for worker in workers) == [["default"], ["emails"]]
    assert [process.stop() for process in running.values()] == [0, 0, 0]


def test_kubernetes_probes_answer_and_its_scaler_reads_the_queues_depth(start, tasks, wait_until):
    documents = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    objects = {(one["kind"], one["metadata"]["name"]): one["spec"] for one in documents}

    def launch(name):
        template = objects["Deployment", name]["template"]
        assert objects["Deployment", name]["selector"]["matchLabels"] == template["metadata"]["labels"]
        (container,) = template["spec"]["containers"]
        grace = template["spec"].get("terminationGracePeriodSeconds", 30)
        assert grace >= drain_of(container["args"]) + TO_REQUEUE
        process = start(container["args"], SECRETS if "envFrom" in container else {})
        return process, container, {p["name"]: process.ports[p["containerPort"]] for p in container["ports"]}

    service, scaler = objects["Service", "tenure-dashboard"], objects["ScaledObject", "tenure-worker"]
    _, _, dashboard = launch(service["selector"]["app"])

    def measure(trigger):
        (secret,) = objects["TriggerAuthentication", trigger["authenticationRef"]["name"]]["secretTargetRef"]
        url = urlsplit(trigger["metadata"]["url"])
        (port,) = [dashboard[one["targetPort"]] for one in service["ports"] if one["port"] == url.port]
        answer = get(port, f"{url.path}?{url.query}", SECRETS[secret["key"]])
        return answer.is_success and answer.json()[trigger["metadata"]["valueLocation"]]

    jobs = tasks.app.enqueue_many(tasks.rehearse.prepare(25) for _ in range(23))
    wait_until(lambda: list(map(measure, scaler["triggers"])) == [23, 0], 60)
    worker, container, ports = launch(scaler["scaleTargetRef"]["name"])
    wait_until(lambda: list(map(measure, scaler["triggers"])) == [3, 20], 60)

    def probes():
        asked = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
        return [get(ports[probe["port"]], probe["path"]).status_code for probe in asked]

    wait_until(lambda: probes() == [200, 200, 200])
    worker.terminate()
    wait_until(lambda: probes() == [200, 200, 503])
    tasks.app.jobs.cancel(jobs)
    assert worker.wait() == 0


def test_the_systemd_unit_is_sound_and_its_command_runs_jobs(start, tasks, tmp_path):
    text = (DEPLOY / "tenure-worker.service").read_text()
    unit = configparser.ConfigParser()
    unit.read_string(text)
    program, *arguments = shlex.split(unit["Service"]["ExecStart"])
    assert Path(program).name == "tenure"
    assert int(unit["Service"]["TimeoutStopSec"]) >= drain_of(arguments) + TO_REQUEUE
    worker = start(arguments, {"TENURE_APP": None})
    assert tasks.welcome.enqueue("world").result(timeout=60) == "Welcome, world!"
    assert worker.stop() == 0
    if shutil.which("systemd-analyze"):
        copy = tmp_path / "tenure-worker.service"
        copy.write_text(text.replace(program, sys.executable))  # it checks that the program exists
        verified = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
        assert (verified.returncode, copy.name in verified.stderr) == (0, False), verified.stderr


def test_the_cron_entry_makes_the_serverless_function_run_jobs(tasks, project):
    settings = json.loads((DEPLOY / "serverless/vercel.json").read_text())
    ((file, limits),), (cron,) = settings["functions"].items(), settings["crons"]
    url = httpx2.URL(cron["path"])
    assert f"{url.path}.py" == f"/{file}"
    assert seconds(url.params["max_duration"]) == limits["maxDuration"]
    first, second = next_runs(cron["schedule"], count=2)
    assert (second - first).total_seconds() <= 120  # or schedules would miss their slots

    shutil.copytree(DEPLOY / "serverless", project.folder, dirs_exist_ok=True)
    module = file.removesuffix(".py").replace("/", ".")
    server = project.start("-m", "uvicorn", f"{module}:app", "--port", 0, env={"CRON_SECRET": "cron"})
    jobs = [tasks.welcome.enqueue("world"), tasks.rehearse.enqueue(0)]
    server.wait_for_output("Uvicorn running on")
    port = re.search(r"127\.0\.0\.1:(\d+)", server.output)[1]
    assert get(port, cron["path"]).status_code == 401
    assert get(port, cron["path"], "cron").json()["succeeded"] == 2
    assert [job.get().state for job in jobs] == ["succeeded", "succeeded"]
