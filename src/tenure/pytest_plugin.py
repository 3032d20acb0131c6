"""The pytest fixtures. pytest loads this by itself once Tenure is installed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from tenure.api.app import App
from tenure.api.loading import load_app

if TYPE_CHECKING:
    from tenure.testing import Harness


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("tenure_app", "The app that the tenure_jobs fixture isolates, as module:variable.")


@pytest.fixture
def tenure_app(pytestconfig: pytest.Config) -> App:
    """The app that the `tenure_app` setting or TENURE_APP names, or else a new one. It may be overridden."""
    target = pytestconfig.getini("tenure_app") or os.environ.get("TENURE_APP")
    return load_app(target) if target else App()


@pytest.fixture
def tenure_jobs(tenure_app: App) -> Iterator[Harness]:
    """That app on an empty database, with `enqueued`, `drain` and `advance`."""
    from tenure.testing import isolated

    with isolated(tenure_app) as harness:
        yield harness
