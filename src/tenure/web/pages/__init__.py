"""The HTML pages. They read and act through the public API, and hold no job logic."""

from tenure.web.pages import assets, door, enqueue, job, jobs, overview, schedules
from tenure.web.pages.door import problem

routes = [one for page in (overview, jobs, job, schedules, enqueue, door, assets) for one in page.routes]

__all__ = ["problem", "routes"]
