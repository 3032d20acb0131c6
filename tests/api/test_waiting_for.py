from tenure import Signal

REVIEW = Signal[bool]("review")


def test_workflows_are_found_by_the_signal_that_they_wait_for(app, work):
    @app.workflow(name="ask")
    def ask(flow, signal: str):
        return flow.wait_for("answer", Signal(signal))

    first, answered, other = (ask.enqueue(name) for name in ["review", "review", "payment"])
    work()
    answered.signal(REVIEW, True)
    assert [job.id for job in app.jobs.list(waiting_for=REVIEW, limit=1)] == [first.id]
    assert app.jobs.counts(waiting_for="review")["waiting"] == 1
    assert app.jobs.list(waiting_for="review", state="queued") == []
    assert app.jobs.cancel(waiting_for="payment") == 1
    assert [job.get().state for job in (first, answered, other)] == ["waiting", "queued", "cancelled"]
