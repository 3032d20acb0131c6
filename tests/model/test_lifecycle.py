from hypothesis import given, settings
from hypothesis import strategies as st

from tenure.model import lifecycle
from tenure.model.attempt import Ending, Verdict
from tenure.model.job import Reason, Spec, State, Template, to_json

FAILURES = (Verdict.FAILED, Verdict.PERMANENT, Verdict.TIMEOUT)
VERDICTS = st.sampled_from([verdict for verdict in Verdict if verdict is not Verdict.CANCELLED])


def new_job(delay=0.0, deadline=None):
    spec = to_json(Spec(deadline=deadline))
    return Template("q", "t", delay=delay, deadline=deadline, spec_json=spec).job(1, "{}", 1000.0)


def claim(job):
    job.state, job.attempt, job.token = State.RUNNING, job.attempt + 1, job.attempt + 1


def end(job, verdict, now=1000.0, delay=None, max_recoveries=3):
    lifecycle.end_attempt(job, Ending(job.id, job.token, verdict, delay=delay), now, max_recoveries)


@settings(max_examples=150)
@given(
    st.none() | st.integers(1, 200),
    st.lists(st.tuples(VERDICTS, st.none() | st.integers(0, 50), st.integers(0, 20))),
)
def test_any_run_of_endings_leaves_a_coherent_job_with_separate_counts(deadline, endings):
    job, now, seen = new_job(deadline=deadline), 1000.0, []
    for verdict, delay, took in endings:
        claim(job)
        now = max(now, job.run_at) + took
        end(job, verdict, now, delay)
        seen.append(verdict)
        assert job.token is None
        assert job.status.failures == sum(map(seen.count, FAILURES))
        assert job.status.recoveries == min(seen.count(Verdict.CRASHED), 3)
        assert job.deadline_at == (deadline and 1000 + deadline)
        assert job.final == (job.reason is not None) == (job.finished_at is not None)
        if job.final:
            assert job.expires_at is None
            break
        assert job.state is (State.SCHEDULED if job.run_at > now else State.QUEUED)
        assert deadline is None or now < job.expires_at <= job.deadline_at


@given(st.integers(0, 10))
def test_crashes_end_in_a_dead_letter_and_the_last_try_runs_alone(most):
    job, alone = new_job(), []
    while not job.final:
        claim(job)
        alone.append(job.status.alone)
        end(job, Verdict.CRASHED, max_recoveries=most)
    assert (job.reason, job.attempt, job.status.failures) == (Reason.DEAD_LETTER, most + 1, 0)
    assert alone == [False] * most + [most > 0]


@given(VERDICTS)
def test_a_cancelled_job_keeps_its_lease_and_ends_cancelled_however_its_code_ends(verdict):
    claim(job := new_job())
    lifecycle.cancel(job, 1000.0)
    assert (job.state, job.token, job.plain) == (State.RUNNING, 1, False)
    end(job, verdict, delay=1)
    assert (job.state, job.result) == (State.CANCELLED, None)


@given(st.lists(st.integers(1001, 9999), min_size=1))
def test_the_deadline_of_a_job_that_was_never_due_follows_every_move(moves):
    job = new_job(delay=5, deadline=60)
    for run_at in moves:
        lifecycle.reschedule(job, 1000.0, run_at)
        assert (job.state, job.deadline_at) == (State.SCHEDULED, run_at + 60)


@given(st.lists(st.integers(1001, 9999), min_size=1))
def test_the_deadline_of_a_job_that_was_due_stays(moves):
    job = new_job(deadline=60)
    for run_at in moves:
        lifecycle.reschedule(job, 1000.0, run_at)
        assert (job.deadline_at, job.expires_at) == (1060, min(run_at, 1060))


def test_a_revived_job_has_its_retries_and_a_new_deadline():
    claim(job := new_job(deadline=60))
    end(job, Verdict.FAILED, now=2000.0, delay=1)
    assert job.reason is Reason.DEADLINE
    lifecycle.revive(job, 3000.0)
    assert (job.state, job.status.failures, job.error, job.deadline_at) == (State.QUEUED, 0, None, 3060)
