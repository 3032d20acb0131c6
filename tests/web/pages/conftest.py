import contextlib
import socket
import threading

import pytest
import uvicorn
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright
from starlette.applications import Starlette
from starlette.routing import Mount

from rig import browser as chromium
from rig.waiting import wait_until


@pytest.fixture(scope="module")
def browser():
    """For one module only, because Playwright keeps an event loop running on the thread that uses it."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium.chromium(), args=chromium.QUIET)


@pytest.fixture
def prefix():
    """A test can parametrise this."""
    return "/admin/tenure"


@pytest.fixture
def address(site, prefix):
    """Where `site` is served, mounted under `prefix`."""
    host = Starlette(routes=[Mount(prefix, site)]) if prefix else site
    server = uvicorn.Server(uvicorn.Config(host, log_config=None, loop="asyncio", lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def open_page(browser, address):
    """Open a signed-in tab. The test fails if its script does, or if it asks for anything from elsewhere."""
    faults = []

    def open_page(token="admin", **options):
        context = stack.enter_context(browser.new_context(base_url=f"{address}/", **options))
        context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(address) or faults.append(asked.url))
        if token:
            context.request.get(f"sign-in?token={token}", max_redirects=0)
        return page

    with contextlib.ExitStack() as stack:
        yield open_page
    assert faults == []


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def read(api):
    """Get a page without a browser, and parse it."""

    def read(path, status=200, **query):
        response = api.get(path, params=query or None)
        assert response.status_code == status, response.text
        return BeautifulSoup(response.text, "html.parser")

    return read


@pytest.fixture
def submit(api):
    """Post a form without a browser, and parse the page that it leads to."""

    def submit(path, status=200, **fields):
        response = api.post(path, data=fields)
        assert response.status_code == status, response.text
        return BeautifulSoup(response.text, "html.parser")

    return submit
