import contextlib

import pytest

from tenure.store.urls import open_store


@pytest.fixture
def store(url):
    with contextlib.closing(open_store(url)) as store:
        yield store
