"""Every page's examples run, in an empty folder.

- A `python` block that starts with `# name.py` is saved as that file, and must import.
- The page's other `python` blocks are one script, in order.
- In a `console` block, each `$ tenure ...` or `$ python name.py` must succeed and print the lines under it.

TENURE_DATABASE_URL names a new database: PostgreSQL or MongoDB if the page imports its driver, else SQLite.
"""

import os
import re
import sys

import pytest

from rig.pages import ROOT, blocks, follow

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
DRIVERS = {"psycopg": "postgres", "asyncpg": "postgres", "pymongo": "mongodb"}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:python|console)")], ids=lambda page: page.name
)
def test_a_pages_examples_run_as_written(page, tmp_path, shared_server):
    code = "".join(blocks(page, "python"))
    backend = next(
        (name for driver, name in DRIVERS.items() if re.search(f"(import|from) {driver}", code)), None
    )
    with shared_server(backend or "sqlite").database() as url:
        env = {**os.environ, "TENURE_DATABASE_URL": url}
        follow(page, tmp_path, env, sys.executable, [sys.executable, "-m", "tenure"])


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if target in PAGES else []
            anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
