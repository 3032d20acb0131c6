"""Changes that the lab makes to its own processes. The product has no switch for any of them."""

import os
import time
from unittest.mock import patch

VARIABLE = "TENURE_LAB_PATCHES"


def _replace(target, value):
    patch(target, value).start()  # this fails if the target has been renamed


def _shift_clock(seconds):
    real = time.time
    _replace("time.time", lambda: real() + seconds)


def _always_lead():
    _replace("tenure.engine.leadership.Leadership.leads", lambda self, role: True)


def _remove_fence():
    """Any claim on a job will do, not just the present one."""

    def held(tx, job_id, token):
        job = tx.job(job_id)
        return job if job and job.token else None

    _replace("tenure.rules.transaction.Transaction.held", held)


def _write_blindly(*kinds):
    """Records of these kinds are still kept, but the last writer wins."""
    from tenure.rules.transaction import Transaction, new_version

    checked = Transaction.commit

    def commit(tx):
        records = [tx._changed(key, tx._put.pop(key)) for key in list(tx._put) if key[0] in kinds]
        checked(tx)
        for record in records:
            record.value, record.version = record.value or "{}", new_version()
            tx.store.put_record(record)

    _replace("tenure.rules.transaction.Transaction.commit", commit)


HAZARDS = {
    "fast-clock": lambda: _shift_clock(3600),
    "slow-clock": lambda: _shift_clock(-3600),
    "always-leads": _always_lead,
}
"""Tenure must withstand these."""

SABOTAGE = {
    "fence": _remove_fence,
    "key-lock": lambda: _write_blindly("key"),
    "slot-check": lambda: _write_blindly("schedule", "cursor"),
}
"""Each takes out a safeguard, and the lab must then find violations."""


def apply():
    for name in os.environ.get(VARIABLE, "").split():
        (HAZARDS | SABOTAGE)[name]()
