"""The lab's short run, and the proof that it can fail."""

import pytest

from lab import faults
from lab.__main__ import summary
from lab.run import Settings, run
from rig.servers import SERVERS

pytestmark = pytest.mark.timeout(400)


def test_no_promise_breaks_under_every_kind_of_fault(backend, tmp_path):
    kinds = faults.kinds_for(backend)
    with SERVERS[backend]() as server:  # its own, to crash
        report = run(backend, server, Settings(jobs=400, faults=len(kinds), seconds=3), tmp_path)
    assert not report.violations, "\n".join([*summary([report]), f"The record is in {tmp_path}."])
    assert sorted(report.faults) == sorted(kinds)
    assert report.jobs.total() >= 400


@pytest.mark.parametrize(
    ("safeguard", "freezes", "promise"),
    [("fence", 1, "fence"), ("key-lock", 0, "key limit"), ("slot-check", 0, "slot")],
)
def test_the_lab_finds_violations_without_a_safeguard(safeguard, freezes, promise, shared_server, tmp_path):
    def violations(seed):
        settings = Settings(100, freezes, seconds=2, seed=seed, only=("freeze",), sabotage=safeguard)
        (folder := tmp_path / str(seed)).mkdir()
        return run("postgres", shared_server("postgres"), settings, folder).violations

    # A run this short may miss the race: the frozen worker may have had no slow job.
    assert any(promise in violations(seed) for seed in range(5))


def test_a_seed_always_gives_the_same_plan():
    assert faults.plan(7, "postgres", 50) == faults.plan(7, "postgres", 50) != faults.plan(8, "postgres", 50)
