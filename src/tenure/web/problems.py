"""Which HTTP status each error has."""

import logging

from starlette.exceptions import HTTPException

from tenure import errors

log = logging.getLogger("tenure.web")

_STATUSES: dict[type[Exception], int] = {
    errors.JobNotFound: 404,
    errors.ScheduleNotFound: 404,
    errors.JobFinished: 409,
    errors.RunInProgress: 409,
    errors.Conflict: 409,
    errors.ConfigurationError: 400,
    errors.InvalidValue: 400,
    errors.StoreError: 503,
    errors.SchemaError: 503,
}


def describe(error: Exception) -> tuple[int, str]:
    """The status, and a sentence for the caller. What was not foreseen is logged, and not shown."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error).encode(errors="backslashreplace").decode()
    log.error("A request failed.", exc_info=error)
    return 500, "Something went wrong. The server's log has the traceback."
