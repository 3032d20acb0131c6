import json
import os
import signal

import pytest

from rig.process import alive

pytestmark = pytest.mark.backends("sqlite")

VERSION = """
    @app.task
    def version() -> int:
        return {}
"""


def test_a_worker_says_what_it_serves_and_warns_of_an_unused_queue(project, tasks, url):
    worker = project.worker("--burst", "--queue", "default,mial")
    assert worker.wait() == 0
    for part in url, "Queues: default, mial", "shop.add", "No task is declared with the queue 'mial'":
        assert part in worker.output


def test_json_logs_are_one_object_a_line_from_every_process(project, tasks):
    job = tasks.refuse.enqueue("two\nlines")
    worker = project.worker("--burst", "--log-format", "JSON")
    assert worker.wait() == 0
    lines = [json.loads(line) for line in worker.output.splitlines()]
    assert sorted(line["level"] for line in lines if line.get("job") == job.id) == ["error", "info"]


def test_the_log_level_quietens_a_worker(project, tasks):
    job = tasks.add.enqueue(1)
    worker = project.worker("--burst", "--log-level", "Warn")
    assert (worker.wait(), worker.output, job.result(timeout=0)) == (0, "", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--processes", 0], "--processes must be at least 1"),
        (["--concurrency", 0], "--concurrency=0"),
        (["--drain-timeout", "soon", "--reload"], "--drain-timeout='soon' is not a duration"),
        (["--log-level", "loud"], "debug, info"),
        (["--reload", "--burst"], "Choose one"),
        (["--app", "nowhere:app"], "no module 'nowhere'"),
        ([], "ZeroDivisionError"),
    ],
)
def test_a_worker_that_cannot_start_says_why(project, refused, options, message):
    project.write("1 / 0")
    assert message in refused("worker", *options)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_the_apps_import_exits_cleanly(project, events, number):
    project.write("""
        while True:
            try:
                emit("importing")
                time.sleep(60)
            except BaseException:
                pass
    """)
    worker = project.worker()
    events.wait("importing")
    worker.send_signal(number)
    assert (worker.wait(), worker.output) == (0, "")


def test_reload_runs_new_code_and_outlives_a_broken_edit(project):
    tasks = project.module(VERSION.format(1), name="edited")
    worker = project.worker("--reload")
    assert tasks.version.enqueue().result(timeout=30) == 1
    project.write("def broken(:", name="edited")
    worker.wait_for_output("It starts again when a file changes")
    assert "SyntaxError" in worker.output
    project.write(VERSION.format(2), name="edited")
    assert tasks.version.enqueue().result(timeout=30) == 2
    assert worker.stop() == 0


def test_one_ctrl_c_lets_a_reloading_workers_jobs_finish(project, tasks, events):
    job = tasks.hold.enqueue()
    worker = project.worker("--reload")
    events.wait("holding")
    os.killpg(worker.pid, signal.SIGINT)
    worker.wait_for_output("Draining")
    events.emit("go")
    assert (worker.wait(), job.get().state) == (0, "succeeded")


def test_a_killed_reloader_leaves_no_worker_behind(project, tasks, wait_until):
    worker = project.worker("--reload")
    tasks.add.enqueue(1).result(timeout=30)
    children = worker.children()
    assert children
    worker.kill()
    wait_until(lambda: not any(alive(child.pid) for child in children))
