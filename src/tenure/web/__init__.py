"""The dashboard, the HTTP API and the run endpoint, as one application. This needs the `web` extra."""

from tenure.errors import ConfigurationError


def missing(package: str) -> ConfigurationError:
    return ConfigurationError(
        f"The dashboard needs Tenure's 'web' extra ({package} is missing). "
        'In a clone of Tenure, run: pip install ".[web]"'
    )


try:
    from tenure.web.access import Grant, Right
    from tenure.web.application import dashboard
    from tenure.web.redaction import SECRET_NAMES
    from tenure.web.wsgi import as_wsgi
except ModuleNotFoundError as error:
    if not error.name or error.name.startswith("tenure"):
        raise
    raise missing(error.name.partition(".")[0]) from None

__all__ = ["SECRET_NAMES", "Grant", "Right", "as_wsgi", "dashboard"]
