"""The conformance suite fails stores that cut corners."""

import contextlib

import pytest
from msgspec.structs import replace

from tenure.store import Changes, Claimed, Exchanged, Query, State
from tenure.store.conformance import StoreConformance
from tenure.store.sqlite import SqliteStore, writes


class Unfenced(SqliteStore):
    """Takes a worker's word that it still holds the job."""

    def token(self, job_id):
        return next((job.token for job in self.load([job_id], []).jobs), None) or 0

    def exchange(self, done, claim):
        return super().exchange([replace(job, token=self.token(job.id)) for job in done], claim)

    def renew(self, leases, seconds):
        return super().renew([(job_id, self.token(job_id)) for job_id, _ in leases], seconds)

    def append(self, entries, connection=None):
        return super().append([(self.token(entry.job), entry) for _, entry in entries], connection)


class ReadThenWrite(SqliteStore):
    """Claims by reading queued jobs, and then writing them whatever has happened in between."""

    def exchange(self, done, claim):
        claimed = []
        for job in self.find(Query(states=[State.QUEUED]), claim.limit, payload=True):
            now = self.now()
            job = replace(job, state=State.RUNNING, worker=claim.worker, token=job.version + 1)
            job = replace(job, attempt=job.attempt + 1, started_at=now, expires_at=now + claim.lease)
            self._db.write(lambda db, job=job: self.overwrite(db, job))
            claimed.append(Claimed(*(getattr(job, name) for name in Claimed.__struct_fields__)))
        return Exchanged([], claimed)

    def overwrite(self, db, job):
        ((version,),) = db.execute("select version from tenure_job where id = ?", (job.id,)).fetchall()
        writes.commit(db, Changes(1, [replace(job, version=version)]))


@pytest.mark.parametrize(
    ("kind", "passes", "fails"),
    [
        (Unfenced, "test_success_is_recorded_once", "test_stale_worker_cannot_finish_a_reclaimed_job"),
        (Unfenced, "test_entry_is_appended_once_and_never_replaced", "test_stale_worker_cannot_append"),
        (Unfenced, "test_one_exchange_records_and_claims", "test_renewal_moves_only_the_leases_that_stand"),
        (ReadThenWrite, "test_claim_starts_an_attempt_under_a_lease", "test_no_job_goes_to_two_claims"),
    ],
)
def test_broken_store_passes_the_easy_test_and_fails_the_telling_one(tmp_path, kind, passes, fails):
    def run(name):
        with contextlib.closing(kind(f"sqlite:///{tmp_path / name}")) as store:
            getattr(StoreConformance(), name)(store)

    run(passes)
    with pytest.raises(AssertionError):
        run(fails)
