"""The app that `tenure demo` runs."""

import time

from tenure.api.app import App
from tenure.api.context import current

app = App()


@app.task(name="welcome")
async def welcome(user: str) -> str:
    return f"Sent to {user}"


@app.task(name="charge", backoff="1s")
def charge(order: int) -> str:
    if current().attempt == 1:
        raise ConnectionError("the bank did not answer")
    return f"Order {order} is paid"


@app.task(name="report")
def report(pages: int) -> str:
    for page in range(1, pages + 1):
        current().progress(page, pages)
        # The first attempt is slow, so that it is surely still running when its worker is killed.
        time.sleep(10 if current().attempt == 1 and page > 2 else 0.1)
    return f"Wrote {pages} pages"
