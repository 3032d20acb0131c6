"""The tests that every `Store` must pass. They need pytest.

    class TestMyStore(StoreConformance):
        @pytest.fixture
        def store(self): ...    # on a new, empty database

A store that takes `connection=` also runs `ConnectionConformance`.
"""

import pytest

_TOPICS = ("claims", "commits", "connections", "fences", "inserts", "lifetime", "races", "reads")
pytest.register_assert_rewrite(*(f"{__name__}.{topic}" for topic in _TOPICS))

from tenure.store.conformance.claims import Claims  # noqa: E402
from tenure.store.conformance.commits import Commits  # noqa: E402
from tenure.store.conformance.connections import ConnectionConformance  # noqa: E402
from tenure.store.conformance.fences import Fences  # noqa: E402
from tenure.store.conformance.inserts import Inserts  # noqa: E402
from tenure.store.conformance.lifetime import Lifetime  # noqa: E402
from tenure.store.conformance.races import Races  # noqa: E402
from tenure.store.conformance.reads import Reads  # noqa: E402


class StoreConformance(Lifetime, Inserts, Claims, Fences, Commits, Reads, Races):
    """Subclass this with a name that starts with "Test", and provide a `store` fixture."""


__all__ = ["ConnectionConformance", "StoreConformance"]
