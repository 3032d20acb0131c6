"""A URL is only read here. Making a store opens no connection."""

import traceback

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fuzz.inputs import REFUSED, fuzz, made_of, read
from tenure import ConfigurationError
from tenure.store.urls import open_store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pymongo")

SECRET = "Zq7xW"
MARKS = [*"@/:?#%&=[],;'\" \\+", "%40", "%00", "%ff", "é", "\n"]
PASSWORDS = st.lists(st.sampled_from(["", *MARKS]), min_size=1, max_size=3).map(
    lambda marks: SECRET + "".join(mark + SECRET for mark in marks)
)
SCHEMES = st.sampled_from(
    ["postgresql://", "postgres+asyncpg://", "mongodb://", "mysql://", "postgres:/", ""]
)
HOSTS = st.sampled_from(["127.0.0.1", "127.0.0.1:1", "127.0.0.1:x", "127.0.0.1:99999", "[::1", ""])
TAILS = made_of(["/db", "/db", "/", "?", "&", "=", "sslmode", "w", "appname", "1", "%", "%00", "$"], 5)


def shown(url):
    """All that a user could see of this URL: the store's description, or the refusal with its traceback."""
    try:
        store = open_store(url)
    except ConfigurationError as error:
        return "".join(traceback.format_exception(error))
    store.close()
    return store.describe()


@fuzz
@given(SCHEMES, st.sampled_from(["user", "", "me@example", "us%65r"]), PASSWORDS, HOSTS, TAILS)
@example("postgresql://", "me@example", f"{SECRET},{SECRET}", "127.0.0.1", "%00")
def test_no_part_of_a_password_is_ever_shown(scheme, user, password, host, tail):
    assert SECRET.lower() not in shown(f"{scheme}{user}:{password}@{host}{tail}").lower()


@fuzz
@given(SCHEMES, HOSTS, st.sampled_from(["password", "sslpassword", "tlsCertificateKeyFilePassword"]), TAILS)
def test_a_password_among_the_options_is_never_shown(scheme, host, name, tail):
    assert SECRET.lower() not in shown(f"{scheme}{host}/db?{name}={SECRET}&{tail}").lower()


@fuzz
@given(SCHEMES | st.just("sqlite:///"), HOSTS | made_of(["~", "file:", "%00", "%ff", "/", "x"], 3), TAILS)
@example("postgresql://", "%00/", "9" * 5000)
@example("sqlite:///", "~nobody-at-all", "/db")
def test_a_url_names_a_store_or_is_refused(scheme, host, tail):
    if (store := read(open_store, scheme + host + tail)) is not REFUSED:
        store.close()
        assert store.describe()
