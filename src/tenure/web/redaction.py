"""Hiding values whose names look secret."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import structs

from tenure.api.schedules import ScheduleSnapshot
from tenure.api.snapshot import JobSnapshot
from tenure.errors import ConfigurationError
from tenure.model.codec import as_json_data
from tenure.model.text import shown

T = TypeVar("T")

REDACTED = "[redacted]"
SECRET_NAMES = (
    *("password", "passwd", "passphrase", "secret", "token", "api_key", "access_key", "private_key"),
    *("authorization", "credential", "cookie", "card_number", "cvv"),
)
"""A name is secret if it contains one of these. Case and punctuation make no difference."""

_ABSENT = object()
_DEEPEST = 110
_QUOTED_KEY = re.compile(r"""(?<= )(['"]).*\1""")


class Redactor:
    def __init__(self, names: str | Iterable[str] | None) -> None:
        given = names.split(",") if isinstance(names, str) else names or ()
        given = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(name, str) for name in given):
            raise ConfigurationError(f"redact={shown(names)} must be a list of names, as in ['password'].")
        words = [word for word in map(_plain, given) if word]
        self.is_secret = lru_cache(4096)(lambda name: any(word in _plain(name) for word in words))

    def __call__(self, value: T) -> T:
        """A copy that is fit to show, of a job, a schedule, JSON data, or a list of any of those."""
        copy: T = self._hide(value, 0)
        return copy

    def restore(self, task: str, edited: Any, schedule: ScheduleSnapshot | None) -> Any:
        """Arguments that were shown and then edited, with the stored value wherever one is still redacted."""
        # Another task could show a hidden value in its result or its log.
        return self._restore(edited, schedule.arguments if schedule and schedule.task == task else _ABSENT)

    def _restore(self, edited: Any, stored: Any) -> Any:
        if isinstance(edited, dict) and isinstance(stored, dict):
            return {name: self._restore(value, stored.get(name, _ABSENT)) for name, value in edited.items()}
        if isinstance(edited, list) and isinstance(stored, list) and len(edited) == len(stored):
            return list(map(self._restore, edited, stored))
        if edited == REDACTED and stored is not _ABSENT:
            return stored
        if repr(REDACTED) in repr(edited):
            raise ConfigurationError(
                f"A hidden value is kept only in the same place of the same task. Type each {REDACTED} again."
            )
        return edited

    def explanation(self, job: JobSnapshot, sentence: str) -> str:
        """What `app.jobs.explain` says of a job that is not redacted yet. It may quote the job's keys."""
        return _QUOTED_KEY.sub(lambda quoted: self._key(job, quoted[0]), sentence)

    def _key(self, job: JobSnapshot, key: str) -> str:
        """A key is made from the arguments, so it may hold a secret one."""
        secrets = sorted(set(self._secrets(job.arguments)), key=len, reverse=True)
        return re.sub("|".join(map(re.escape, secrets)), REDACTED, key) if secrets else key

    def _hide(self, value: Any, depth: int) -> Any:
        if depth > _DEEPEST:
            return "[nested too deeply to show]"
        if isinstance(value, dict):
            return {k: REDACTED if self.is_secret(k) else self._hide(v, depth + 1) for k, v in value.items()}
        if isinstance(value, list):
            return [self._hide(one, depth + 1) for one in value]
        if isinstance(value, ScheduleSnapshot):
            return structs.replace(value, arguments=self(value.arguments))
        return self._job(value) if isinstance(value, JobSnapshot) else value

    def _job(self, job: JobSnapshot) -> JobSnapshot:
        return structs.replace(
            job,
            arguments=self(job.arguments),
            meta=self(job.meta),
            result=self(as_json_data(job.result, "The result")),
            steps=[structs.replace(step, value=self(step.value)) for step in job.steps],
            concurrency_key=job.concurrency_key and self._key(job, job.concurrency_key),
            unique_key=job.unique_key and self._key(job, job.unique_key),
        )

    def _secrets(self, data: Any) -> Iterator[str]:
        left = [(data, False)]
        while left:
            value, hidden = left.pop()
            if isinstance(value, dict):
                left += [(one, hidden or self.is_secret(name)) for name, one in value.items()]
            elif isinstance(value, list):
                left += [(one, hidden) for one in value]
            elif hidden and value not in (None, ""):
                yield str(value)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
