import contextlib
import importlib
import io
import os
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import openpyxl
import pytest

from rig.waiting import wait_until
from tenure.testing import isolated

EXAMPLES = Path(__file__).parents[2] / "examples"


class Example:
    """The ingest example, imported afresh on a database of the test's own."""

    samples = EXAMPLES / "ingest" / "samples"

    def __init__(self, project):
        self.project = project
        for name in [name for name in sys.modules if name.partition(".")[0] == "ingest"]:
            del sys.modules[name]
        self.code = importlib.import_module("ingest")
        self.app = self.code.app

    def worker(self, *options, module="ingest"):
        return self.project.worker(*options, module=module)

    def cli(self, *arguments, fails=False):
        """What `python -m ingest ARGUMENTS` prints. It runs in this process, which is quicker."""
        with (
            mock.patch("sys.argv", ["ingest", *map(str, arguments)]),
            contextlib.redirect_stdout(io.StringIO()) as output,
            pytest.raises(SystemExit) as exit,
        ):
            runpy.run_module("ingest", run_name="__main__")
        assert bool(exit.value.code) == fails, exit.value.code
        return exit.value.code or output.getvalue()

    def upload(self, collection, content):
        content = content if isinstance(content, bytes) else (self.samples / content).read_bytes()
        with self.code.database.transaction() as db:
            return self.code.pipeline.submit(db, collection, content)

    def column(self, query):
        with self.code.database.transaction() as db:
            return [value for (value,) in db.execute(query)]

    def titles(self):
        return self.column("select title from events order by title")

    def review(self):
        (review,) = self.code.reviews.pending()
        return review

    def ended(self, job):
        wait_until(lambda: self.app.jobs.get(job).finished_at)
        return self.app.jobs.get(job)


@pytest.fixture
def example(project, tmp_path, monkeypatch):
    monkeypatch.setenv("INGEST_DB", str(tmp_path / "ingest.db"))
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES), prepend=os.pathsep)
    example = Example(project)
    yield example
    example.app.close()


@pytest.fixture
def jobs(example):
    """On the example's own file, because it enqueues in its transactions."""
    with isolated(example.app, url=f"sqlite:///{quote(str(example.code.database.PATH))}") as harness:
        yield harness


@pytest.fixture
def site():
    """A web server on loopback. `pages` maps paths to bytes, and requests wait while `open` is clear."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            server.open.wait()
            if self.path not in server.pages:
                self.send_error(503)
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.pages[self.path])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.requests, server.open = {}, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.open.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.open.set()
        server.shutdown()


@pytest.fixture
def workbook():
    """`workbook(Name=rows, ...)` is the bytes of an xlsx file."""

    def workbook(**sheets):
        book, file = openpyxl.Workbook(), io.BytesIO()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(file)
        return file.getvalue()

    return workbook
