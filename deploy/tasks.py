"""The app that the files beside it deploy. Put yours in its place."""

import time

from tenure import App, current

app = App()


@app.task(queue="emails", timeout="10s")
def welcome(name: str) -> str:
    return f"Welcome, {name}!"


@app.task(timeout="30s")
def rehearse(seconds: int) -> None:
    """Keeps a worker busy, so that you can watch a deploy drain it."""
    for second in range(seconds):
        current().check()
        current().progress(second, seconds)
        time.sleep(1)
