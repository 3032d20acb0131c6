"""Sources have no table either. A source is a schedule that downloads a file, or scrapes a page."""

import csv
import io
from urllib.parse import urlsplit
from urllib.request import urlopen

from bs4 import BeautifulSoup, Tag

from ingest import sheets
from ingest.database import app, set_dates, transaction
from ingest.pipeline import submit
from tenure import ConfigurationError, Permanent, current

MOST_FAILURES = 3
MOST_BYTES = 50_000_000


def add(
    name: str,
    url: str,
    owner: str,
    *,
    cron: str | None = None,
    every: str | None = None,
    scrape: bool = False,
    dates: str | None = None,
    start_within: str = "1h",
) -> None:
    if urlsplit(url).scheme not in ("http", "https"):
        raise ConfigurationError(f"{url!r} must start with http:// or https://.")
    with transaction() as db:
        set_dates(db, name, dates)
        app.schedules.put(
            f"source:{name}",
            fetch.using(start_within=start_within).prepare(name, url, scrape),
            cron=cron,
            every=every,
            stop_after_failures=MOST_FAILURES,
            on_stop=tell_owner.prepare(name, owner),
            connection=db,
        )


@app.task(concurrency_key="source:{name}", retries=2, timeout="5m")
def fetch(name: str, url: str, scrape: bool) -> int | None:
    """Return the id of the job that ingests the file, or None if the file has not changed.

    The run ends here, before any review can begin, so a review never holds up the next run.
    """
    with urlopen(url, timeout=30) as response:
        content = response.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise Permanent(f"The file is larger than {MOST_BYTES:,} bytes.")
        if response.length:
            raise ConnectionError("The download was cut short.")
        if scrape:
            content = scraped(content, response.headers.get_content_charset())
    # An error page that comes with status 200 is a failure of the source too.
    if not any(sheets.is_header(row) for grid in sheets.read(content, name).values() for row in grid):
        raise Permanent(f"No sheet has the columns 'title' and 'date'. The file starts {content[:60]!r}.")
    with transaction() as db:
        latest = db.execute("select content from files where collection = ? order by id desc", (name,))
        unchanged = latest.fetchone() == (content,)
        latest.close()
        job = None if unchanged else submit(db, name, content).id
        current().complete(job, connection=db)
    return job


def scraped(page: bytes, encoding: str | None) -> bytes:
    """A page's events, which are marked with the h-event microformat, as CSV."""
    found = BeautifulSoup(page, "html.parser", from_encoding=encoding).select(".h-event")
    if not found:
        raise Permanent("The page has no element of the class 'h-event'.")
    rows = [
        [_value(one.select_one(part)) for part in (".p-name", ".dt-start", ".p-location")] for one in found
    ]
    text = io.StringIO()
    csv.writer(text).writerows([["title", "date", "place"], *rows])
    return text.getvalue().encode()


def _value(element: Tag | None) -> str:
    return str(element.get("datetime") or element.get_text()) if element else ""


@app.task
def tell_owner(name: str, owner: str) -> None:
    """The notice and this job's success commit together, so the owner is told once."""
    message = f"The source {name!r} is disabled, because {MOST_FAILURES} runs in a row failed."
    with transaction() as db:
        db.execute("insert into notices values (null, ?, ?)", (owner, message))
        current().complete(connection=db)
