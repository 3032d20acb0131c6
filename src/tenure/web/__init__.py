"""The dashboard, the HTTP API and the run endpoint, as one application. This needs the `web` extra."""

from tenure.errors import ConfigurationError

try:
    from tenure.web.access import Grant, Right
    from tenure.web.application import dashboard
    from tenure.web.redaction import SECRET_NAMES
except ModuleNotFoundError as error:
    if error.name not in ("starlette", "jinja2", "markupsafe", "prometheus_client"):
        raise
    raise ConfigurationError(
        f"The dashboard needs {error.name}. Install Tenure with its `web` extra, as tenure[web]."
    ) from None

__all__ = ["SECRET_NAMES", "Grant", "Right", "dashboard"]
