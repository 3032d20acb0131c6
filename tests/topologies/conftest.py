import contextlib
from collections import Counter

import psycopg
import pytest

from rig.project import Project
from rig.waiting import wait_until
from tenure import State, StoreError
from tenure.store.urls import open_store

TASKS = """
import itertools, threading
from tenure import CommitInDoubt, Flow, StoreError

@app.task
def plain(n: int) -> int:
    emit("ran", n=n)
    return n

@app.task(concurrency_key="few", concurrency_limit=5, unique=True)
def keyed(n: int) -> int:
    return plain(n)

@app.workflow
def stepped(flow: Flow, n: int) -> int:
    return flow.step("only", lambda: plain(n))

@app.task
def lasting() -> int:
    emit("lasting")
    events.wait("stop", timeout=110)
    return current().attempt

def produce(numbers):
    for tasks in itertools.cycle([[plain], [keyed], [plain, plain, stepped]]):
        if os.path.exists("stop"):
            return
        calls = {next(numbers): task for task in tasks}
        try:
            jobs = app.enqueue_many([task.prepare(n) for n, task in calls.items()])
        except StoreError as error:
            emit("doubted" if isinstance(error, CommitInDoubt) else "refused", numbers=list(calls))
            time.sleep(0.05)
        else:
            for n, job in zip(calls, jobs):
                emit("acknowledged", n=n, id=job.id)
            backlog = len(events.read("acknowledged")) - len(events.read("ran"))
            time.sleep(0.01 * max(backlog, 1))

if __name__ == "__main__":
    numbers = itertools.count()
    for _ in range(3):
        threading.Thread(target=produce, args=[numbers]).start()
"""


class Load:
    """Two workers, and a producer that notes outside the database what it was told of each enqueue."""

    def __init__(self, project, events):
        self.project, self.events = project, events
        self.tasks = project.module(TASKS)
        self.lasting = self.tasks.lasting.enqueue()
        self.workers = [project.worker(quick=False) for _ in range(2)]
        events.wait("lasting", timeout=60)
        self.producer = project.start(f"{project.name}.py")

    def goes_on(self, jobs=40):
        """Wait until that many more jobs have been both acknowledged and run."""
        for name in ("acknowledged", "ran"):
            enough = len(self.events.read(name)) + jobs
            wait_until(lambda: len(self.events.read(name)) >= enough, 60, interval=0.2)  # noqa: B023

    def finish(self):
        """Stop producing, let the work end, and hold the database to what the producer was told."""
        app, events = self.tasks.app, self.events
        (self.project.folder / "stop").touch()
        assert (self.producer.wait(), self.producer.output) == (0, "")
        events.emit("stop")

        def all_done():
            with contextlib.suppress(StoreError):  # this process too has to find the new primary
                return {state for state, jobs in app.jobs.counts().items() if jobs} == {State.SUCCEEDED}

        wait_until(all_done, 60, interval=0.2)
        assert [worker.stop() for worker in self.workers] == [0, 0]
        jobs = [job for job in app.jobs.list(limit=100_000) if job.id != self.lasting.id]
        made = {job.arguments["n"]: job.id for job in jobs}
        assert len(made) == len(jobs), "an enqueue made two jobs"
        assert {event.n: event.id for event in events.read("acknowledged")}.items() <= made.items()
        assert not [n for event in events.read("refused") for n in event.numbers if n in made]
        for event in events.read("doubted"):
            assert len({n in made for n in event.numbers}) == 1, "an enqueue was stored in part"
        runs = Counter(event.n for event in events.read("ran"))
        assert runs.keys() == made.keys()
        assert not [job for job in jobs if runs[job.arguments["n"]] > 1 + job.recoveries]
        assert self.lasting.result(timeout=0) == 1, "a live job was taken away"


@pytest.fixture
def load_on(tmp_path, events, monkeypatch):
    """`with load_on(url) as load:` runs a `Load`, and checks it at the end."""

    @contextlib.contextmanager
    def load_on(url):
        monkeypatch.setenv("TENURE_DATABASE_URL", url)
        monkeypatch.syspath_prepend(tmp_path)
        with contextlib.closing(Project(tmp_path, url)) as project:
            try:
                load = Load(project, events)
                yield load
                load.finish()
            finally:
                print(*(process.output[-4000:] for process in project.processes), sep="\n---\n")

    return load_on


@pytest.fixture
def store_on():
    """`store_on(url, **options)` opens a store that is closed when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(contextlib.closing(open_store(url, **options)))


@pytest.fixture
def admin(url):
    """A connection to the test's PostgreSQL database."""
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection
