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


def _remove_key_lock():
    """A key has room, whoever holds it."""
    _replace("tenure.model.keys.Holders.room", lambda holders, limit: limit)


def _remove_slot_check():
    """A schedule's cursor still moves, but a job no longer commits only if it was the one to move it."""
    from tenure.rules.transaction import Transaction, new_version

    checked = Transaction.commit

    def commit(tx):
        keys = [key for key in tx._put if key[0] in ("schedule", "cursor")]
        records = [tx._changed(key, tx._put.pop(key)) for key in keys]
        checked(tx)
        for record in records:
            record.version = new_version()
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
    "key-lock": _remove_key_lock,
    "slot-check": _remove_slot_check,
}
"""Each takes out a safeguard, and the lab must then find violations."""


def apply():
    for name in os.environ.get(VARIABLE, "").split():
        (HAZARDS | SABOTAGE)[name]()
