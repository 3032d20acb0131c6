"""The command line."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ingest import pipeline, reviews, sheets, sources
from ingest.database import app, set_dates, transaction
from ingest.events import Dates
from ingest.steps import Sheet
from tenure import TenureError

cli = typer.Typer(help="Turn spreadsheets of events into rows.", no_args_is_help=True, add_completion=False)

DatesOption = Annotated[Dates | None, typer.Option(case_sensitive=False, help="How to read 01/02/2027.")]


def show(*cells: object) -> None:
    """Cells come from other people's files, so control characters must not reach the terminal."""
    print("".join(c if c.isprintable() else " " for c in "  ".join(map(str, cells))).rstrip())


@cli.command()
def upload(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    to: Annotated[str | None, typer.Option(help="The collection. By default, the file's name.")] = None,
    dates: DatesOption = None,
) -> None:
    """Ingest a CSV or xlsx file."""
    collection, content = to or file.stem, file.read_bytes()
    sheets.read(content, collection)  # a file that cannot be opened at all is refused now
    with transaction() as db:
        set_dates(db, collection, dates)
        job = pipeline.submit(db, collection, content)
    show(f"Queued as job {job.id}.")


@cli.command()
def add_source(
    name: str,
    url: str,
    owner: Annotated[str, typer.Option(help="Who is told if it is disabled.")],
    cron: Annotated[str | None, typer.Option(help="Such as '0 6 * * *', in UTC.")] = None,
    every: Annotated[str | None, typer.Option(help="Such as 15m. The default is 1h.")] = None,
    scrape: Annotated[bool, typer.Option("--scrape", help="The URL is a page of h-events.")] = False,
    dates: DatesOption = None,
    start_within: Annotated[str, typer.Option(help="Cancel a run that stays queued this long.")] = "1h",
) -> None:
    """Ingest a URL on a schedule, into the collection NAME."""
    every = every or (None if cron else "1h")
    sources.add(
        name, url, owner, cron=cron, every=every, scrape=scrape, dates=dates, start_within=start_within
    )
    show(f"{name}: {app.schedules.get(f'source:{name}').description}")


@cli.command()
def status() -> None:
    """Show the latest sheets, the sources and the notices."""
    for job in reversed(app.jobs.list(task=pipeline.load_sheet)):
        outcome = f"{job.result.created} new" if job.result else job.error or ""
        show(job.id, Sheet(**job.arguments["sheet"]).dataset, job.state, outcome)
    for source in app.schedules.list():
        if source.task == sources.fetch.name:
            show(source.name, "disabled" if source.paused else source.description)
    with transaction() as db:
        for recipient, message in db.execute("select recipient, message from notices order by id"):
            show(f"To {recipient}: {message}")


@cli.command()
def events() -> None:
    """List the events."""
    with transaction() as db:
        query = "select dataset, starts, title, place, details from events order by 1, 2, 3"
        for row in db.execute(query).fetchall():
            show(*row)


@cli.command("reviews")
def list_reviews() -> None:
    """List the sheets that wait for review."""
    for review in reviews.pending():
        show(review.job, review.sheet.dataset, "; ".join(review.drift))


@cli.command()
def approve(job: int) -> None:
    """Accept a sheet's new schema, and create its events."""
    answer(job, True)


@cli.command()
def reject(job: int) -> None:
    """Fail a sheet, and keep the old schema."""
    answer(job, False)


def answer(job: int, approved: bool) -> None:
    if not reviews.answer(job, approved):
        sys.exit(f"Job {job} does not wait for a review. `reviews` lists those that do.")
    show(f"{'Approved' if approved else 'Rejected'} job {job}.")


@cli.command()
def restart(job: int, step: str, dates: DatesOption = None) -> None:
    """Run a waiting or finished sheet again, from a step that it has reached."""
    found = app.jobs.list(job, task=pipeline.load_sheet)
    if not found:
        sys.exit(f"Job {job} is not a sheet. `status` lists those that are.")
    with transaction() as db:
        set_dates(db, found[0].arguments["sheet"]["collection"], dates)
    if not app.jobs.retry(job, from_step=step):
        sys.exit(f"Job {job} is {found[0].state}. Restart it when it waits or has finished.")
    show(f"Restarted job {job} from {step}.")


if __name__ == "__main__":
    try:
        cli()
    except (TenureError, sheets.Unreadable) as error:
        sys.exit(str(error))
