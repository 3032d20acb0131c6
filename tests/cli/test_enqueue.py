import pytest

pytestmark = pytest.mark.backends("sqlite")


def test_words_are_read_as_their_annotated_types(project, tasks, ok):
    project.worker()
    words = ["007", "True", "2030-01-31", "small", "1.10", '{"x": 3}', "null", 4, 5, "a=[1]", "b=x=y"]
    report = ok("enqueue", "typed", *words, "--wait", "--json")
    more = {"a": [1], "b": "x=y"}
    assert report["result"] == repr(("007", True, 2030, "SMALL", "1.10", 3, None, (4, 5), more))


def test_options_reach_the_job(tasks, ok):
    options = ["--queue", "slow", "--priority", -3, "--delay", "1 hour", "--tag", "a", "--tag", "b"]
    job = tasks.app.jobs.get(ok("enqueue", "shop.add", "--args", '{"a": 1}', *options, "--json")["id"])
    assert (job.queue, job.priority, job.tags, job.arguments) == ("slow", -3, ["a", "b"], {"a": 1})
    assert (job.run_at - job.created_at).total_seconds() == pytest.approx(3600, abs=1)


def test_big_integers_keep_every_digit(project, tasks, ok):
    big = 10**30 + 1
    project.worker()
    assert ok("enqueue", "add", big, "b=1", "--wait").splitlines()[-1] == str(big + 1)
    (job,) = ok("jobs", "list", "--json", "--arg", f"a={big}", env={"TENURE_APP": None})
    assert (job["arguments"]["a"], job["result"]) == (big, big + 1)


def test_waiting_for_a_job_that_fails_exits_with_its_error(project, tasks, refused):
    project.worker()
    message = refused("enqueue", "refuse", "no stock", "--wait", "--json", status=1)
    assert "failed (permanent): no stock" in message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["addd"], "Did you mean 'add'?"),
        (["add"], "missing a required argument: 'a'"),
        (["add", "one"], "Argument 'a' of shop.add is not a valid int"),
        (["add", "a=1", "a=2"], "given twice"),
        (["add", "\udcff"], "Argument 'a'"),
        (["add", "--args", "{a: 1}"], "--args must be JSON"),
        (["add", "--args", "[" * 50_000], "--args must be JSON"),
        (["add", 1, "--delay", "soon"], "--delay='soon' is not a duration"),
        (["add", 1, "--start-within", "0"], "--start-within"),
        (["add", 1, "--run-at", "2030-01-01 09:00"], "no time zone"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_gets_one_line_and_stores_nothing(tasks, refused, arguments, message):
    (line,) = refused("enqueue", *arguments).splitlines()
    assert message in line
    assert tasks.app.jobs.list() == []
