"""Each check, on a small made-up history: it passes what is allowed, and names what is not."""

import json

import pytest

from lab.checks import Checks
from lab.history import History
from tenure.store import Job, Record, State

ENGINE = 100


def job(number, task="plain", *, result=1, attempt=None, state=State.SUCCEEDED, status=None, **arguments):
    made = Job(number, "default", task, state, 0, 0, 0, attempt=attempt or result, result=str(result))
    made.args = json.dumps(arguments or {"batch": f"b{number}", "index": 0})
    made.status_json = json.dumps(status) if status else ""
    return made


def sent(number, task="plain", key=None):
    return [("send", 0, f"b{number}", task, 1, key, 1), ("stored", 0, f"b{number}", [number], [1])]


def ran(number, start, end, attempt=1, how="returned"):
    engine = ENGINE * attempt
    return [("start", start, number, attempt, engine, engine + 1), ("end", end, number, attempt, how)]


def fault(kind, begin, end):
    return [("fault", begin, kind, ENGINE), ("over", end, kind, ENGINE)]


def broken(events, jobs, keys=(), payments=(), logs=()):
    checks = Checks(History(sorted(events, key=lambda event: event[1])))
    checks.run(jobs, keys, payments, logs)
    return set(checks.violations)


def test_an_acknowledged_job_must_exist_and_one_in_doubt_may():
    send, stored = sent(1)
    assert broken([send, stored], []) == {"lost", "enqueue"}
    assert broken([send], []) == broken([send, *ran(1, 1, 2)], [job(1)]) == set()
    assert broken([send, ("refused", 1, "b1"), *ran(1, 1, 2)], [job(1)]) == {"enqueue"}
    twice = [job(1), job(2, batch="b1", index=0)]
    assert broken([send, *ran(1, 1, 2), *ran(2, 1, 2)], twice) == {"enqueue"}


def test_a_success_must_have_run_once_as_the_last_attempt():
    assert broken([], [job(1)]) == {"ran"}
    assert broken(ran(1, 1, 2) + ran(1, 3, 4), [job(1)]) == {"one claim"}
    events = ran(1, 1, 9) + fault("freeze", 2, 8) + ran(1, 5, 10, attempt=2)
    assert broken(events, [job(1, result=2)]) == set()
    assert broken(events, [job(1, result=1, attempt=2)]) == {"fence"}


@pytest.mark.parametrize(
    ("cause", "status", "expected"),
    [
        ("stall", {"recoveries": 1}, set()),
        ("drain", {}, set()),
        ("drop", {}, {"live job"}),
        ("drain", {"recoveries": 1}, {"counts"}),
        ("kill-engine", {"failures": 1}, {"counts"}),
    ],
)
def test_a_second_attempt_needs_a_cause_and_is_counted_as_that(cause, status, expected):
    events = ran(1, 1, 3) + fault(cause, 2, 3) + ran(1, 5, 6, attempt=2)
    assert broken(events, [job(1, result=2, status=status)]) == expected


@pytest.mark.parametrize(
    ("cause", "stopped", "expected"),
    [("freeze", 9, set()), ("freeze", 12, {"key limit"}), ("stall", 9, {"key limit"}), ("stall", 4, set())],
)
def test_only_a_frozen_holder_may_overlap_and_only_until_it_can_be_stopped(cause, stopped, expected):
    events = sent(1, "holder", "k") + ran(1, 1, stopped) + fault(cause, 2, 8) + ran(1, 5, 20, attempt=2)
    assert broken(events, [job(1, "holder", result=2)]) == expected


@pytest.mark.parametrize(("task", "promise"), [("ordered", "order"), ("unique", "unique")])
def test_jobs_of_one_key_must_follow_each_other(task, promise):
    first, second = sent(1, task, "k"), [(kind, 3, *rest) for kind, _, *rest in sent(2, task, "k")]
    jobs = [job(1, task), job(2, task)]
    assert broken(first + second + ran(1, 1, 2) + ran(2, 4, 5), jobs) == set()
    assert broken(first + second + ran(1, 6, 7) + ran(2, 4, 5), jobs) == {promise}


def test_a_delayed_job_must_not_start_early():
    assert broken(sent(1, "delayed") + ran(1, 0.1, 2), [job(1, "delayed")]) == {"clock"}


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ([], set()),
        ([("step", 3, 1, "first", 2)], {"step"}),
        ([("saw", 3, 1, "last", 2)], {"step"}),
        ([("signal", 3, 1, "another", True)], {"signal"}),
        ([("signal", 3, 1, "yes", False)], {"signal"}),
    ],
)
def test_a_workflow_must_keep_its_steps_and_its_signal(extra, expected):
    values = {"first": 1, "children": [1, 1, 1], "approval": "yes", "last": 1}
    events = [("saw", 2, 1, *pair) for pair in values.items()] + [("signal", 2, 1, "yes", True)]
    events += [("step", 2, 1, "first", 1), ("step", 2, 1, "last", 1)]
    events += [event for number in range(1, 6) for event in ran(number, 1, 4)]
    jobs = [job(1, "workflow"), *(job(2 + index, "child", parent=1, index=index) for index in range(4))]
    assert broken(events + extra, jobs) == expected
    assert "children" in broken(events + ran(6, 1, 2), [*jobs, job(6, "child", parent=1, index=3)])


def test_an_effect_must_be_neither_doubled_nor_missed():
    events, jobs = [*ran(1, 1, 3), ("receipt", 2, "b1", "r")], [job(1, "once")]
    effect = ("effect", 2, "b1", "r")
    assert broken([*events, effect], jobs) == set()
    assert broken(events, jobs) == broken([*events, effect, effect], jobs) == {"once"}
    assert broken([*ran(1, 1, 3), ("receipt", 2, "b1", None)], jobs) == {"once"}
    for payments, expected in ([(1, 1)], set()), ([], {"complete"}), ([(1, 1), (1, 1)], {"complete"}):
        assert broken(ran(1, 1, 2), [job(1, "complete")], payments=payments) == expected


def test_nothing_may_be_left_stuck_or_die_by_itself(tmp_path):
    assert broken([], [job(1, state=State.BLOCKED)]) == {"stuck"}
    assert broken([], [], keys=[Record("key", "k", "{}")]) == {"stuck"}
    assert broken([], [job(1, state=State.FAILED)]) == {"success"}
    exited = [("exit", 3, "worker0", ENGINE, 1)]
    assert (broken(exited, []), broken(exited + fault("drain", 1, 2), [])) == ({"survival"}, set())
    (log := tmp_path / "worker0.log").write_text("ERROR The sweep loop failed, and starts again.")
    assert broken([], [], logs=[log]) == {"survival"}
