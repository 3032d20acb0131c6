"""Reviews have no table. A pending review is a sheet's workflow, waiting for its signal."""

from dataclasses import dataclass

from ingest.database import app, transaction
from ingest.pipeline import REVIEW, load_sheet
from ingest.steps import Sheet
from tenure import current


@dataclass(frozen=True)
class Review:
    job: int
    sheet: Sheet
    drift: list[str]


def pending() -> list[Review]:
    """Oldest first."""
    return [
        Review(job.id, Sheet(**job.arguments["sheet"]), step.value)
        for job in reversed(app.jobs.list(waiting_for=REVIEW, limit=None))
        for step in app.jobs.get(job.id).steps
        if step.name == "validate"
    ]


def answer(job: int, approved: bool) -> bool:
    """False if the job does not wait for a review. Of two answers at once, one counts."""
    return bool(app.jobs.list(job, waiting_for=REVIEW)) and load_sheet.job(job).signal(
        REVIEW, approved, step="review"
    )


@app.task(queue="maintenance", cron="0 8 * * *")
def remind_reviewers() -> None:
    if waiting := pending():
        message = f"Waiting for review: {', '.join(review.sheet.dataset for review in waiting)}."
        with transaction() as db:
            db.execute("insert into notices values (null, 'reviewers', ?)", (message,))
            current().complete(connection=db)
