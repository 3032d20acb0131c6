"""The client of one MongoDB database: its URL, its life across forks, and its errors."""

import contextvars
import os
import re
import threading
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import unquote

import pymongo
from pymongo import MongoClient, ReadPreference, WriteConcern, errors
from pymongo.driver_info import DriverInfo
from pymongo.read_concern import ReadConcern

from tenure.errors import CommitInDoubt, ConfigurationError, SchemaError, StoreError
from tenure.store.mongodb import schema
from tenure.store.mongodb.schema import Db, Document
from tenure.store.urls import redact, scrub

T = TypeVar("T")

DRIVER = "Tenure"
"""How the server tells Tenure's own connections from the application's."""
MAJORITY = WriteConcern("majority")

_UNAUTHORIZED = 13
_FAREWELL = 0.5
_NAME = re.compile(r"[^/]*//[^/?]*/([^?]+)")
_REPLICA_SET = (
    "Tenure needs a replica set, and one node is enough: start mongod with `--replSet rs0`, "
    "and then run `mongosh --eval 'rs.initiate()'` once."
)


class _Client:
    """A PyMongo client cannot be reopened, so it is closed only when its last user has left."""

    def __init__(self, db: Db) -> None:
        self.db = db
        self._lock = threading.Lock()
        self._users = 0
        self._retired = False

    def enter(self) -> bool:
        with self._lock:
            self._users += not self._retired
            return not self._retired

    def leave(self, *, retire: bool = False) -> None:
        with self._lock:
            self._users -= 1
            self._retired |= retire
            last = self._retired and not self._users
        if last:
            with pymongo.timeout(_FAREWELL):  # closing tells the server, which may be silent
                self.db.client.close()


class Server:
    def __init__(self, url: str, *, migrate: bool, timeout: float) -> None:
        self.url = url
        self.timeout = timeout
        self._may_migrate = migrate
        self._checked = False
        named = _NAME.match(url)
        if "@" in url.partition("://")[2].partition("/")[2].partition("?")[0]:
            raise ConfigurationError(
                f"{redact(url)} is ambiguous. In a password, write '@' as %40 and '/' as %2F."
            )
        if not named:
            raise ConfigurationError(
                f"{redact(url)} names no database. Put one after the host, as in 'mongodb://host/myapp'."
            )
        self.name = unquote(named[1])
        self._clients = {os.getpid(): self._open()}
        """By process. A parent's client stays here, so that a child neither uses nor closes it."""

    def _open(self) -> _Client:
        defaults = {"serverSelectionTimeoutMS": 5000, "connectTimeoutMS": 5000}
        options: Document = {k: v for k, v in defaults.items() if f"{k.lower()}=" not in self.url.lower()}
        options |= {"socketTimeoutMS": self.timeout * 1000, "driver": DriverInfo(DRIVER)}
        try:
            client: MongoClient[Document] = MongoClient(self.url, connect=False, **options)
            # The promises rest on these three, whatever the URL asks for.
            db = client.get_database(self.name, None, ReadPreference.PRIMARY, MAJORITY, ReadConcern("local"))
        except (errors.PyMongoError, ValueError, OSError) as error:
            raise ConfigurationError(
                f"{redact(self.url)} is not a valid MongoDB URL: {scrub(str(error), self.url)}"
            ) from None
        return _Client(db)

    def _enter(self) -> _Client:
        # There is no lock here for a fork to catch held. A client that loses this race has not connected.
        pid = os.getpid()
        while not (client := self._clients.get(pid) or self._clients.setdefault(pid, self._open())).enter():
            pass
        return client

    def close(self) -> None:
        client = self._clients.pop(os.getpid(), None)
        if client and client.enter():
            contextvars.Context().run(client.leave, retire=True)

    def run(self, work: Callable[[Db], T], *, writes: bool = False) -> T:
        if not self._checked:
            self.migrate(allowed=self._may_migrate)
        return self._run(work, writes=writes)

    def migrate(self, *, allowed: bool) -> list[int]:
        applied = self._run(lambda db: self._migrate(db, allowed=allowed), writes=False)
        self._checked = True
        return applied

    def _migrate(self, db: Db, *, allowed: bool) -> list[int]:
        hello = db.command("hello")
        if "setName" not in hello and hello.get("msg") != "isdbgrid":
            what = "not initiated" if hello.get("isreplicaset") else "a standalone server"
            raise ConfigurationError(f"MongoDB at {redact(self.url)} is {what}. {_REPLICA_SET}")
        try:
            return schema.migrate(db, allowed=allowed)
        except errors.OperationFailure as error:
            if error.code != _UNAUTHORIZED:
                raise
            raise SchemaError(
                f"This user may not set up or use Tenure's collections in {redact(self.url)}. "
                "It needs to log in, with the readWrite role on that database."
            ) from None

    def _run(self, work: Callable[[Db], T], *, writes: bool) -> T:
        client = self._enter()
        # An empty context, as the caller's may hold a bound session or a deadline for its own client.
        context = contextvars.Context()
        try:
            return context.run(work, client.db)
        except errors.PyMongoError as error:
            # PyMongo drops only the connection that timed out. The idle ones are most likely silent too.
            if isinstance(error, errors.NetworkTimeout) and self._clients.get(os.getpid()) is client:
                self.close()
            raise self._translate(error, writes=writes) from None
        finally:
            context.run(client.leave)

    def _translate(self, error: errors.PyMongoError, *, writes: bool) -> StoreError:
        url, problem = redact(self.url), scrub(_gist(error), self.url)
        if error.has_error_label("UnknownTransactionCommitResult") or (writes and _in_doubt(error)):
            return CommitInDoubt(
                f"No answer from {url}: {problem}. The write may or may not have been committed."
            )
        if isinstance(error, errors.ServerSelectionTimeoutError | errors.ConfigurationError):
            hint = f". {_REPLICA_SET}" if re.search("RSGhost|No replica set members", str(error)) else ""
            return StoreError(f"Cannot connect to {url}: {problem}{hint}")
        if isinstance(error, errors.ConnectionFailure):
            return StoreError(f"Lost the connection to {url}: {problem}")
        return StoreError(f"MongoDB at {url} refused a request: {problem}")


def _in_doubt(error: errors.PyMongoError) -> bool:
    if isinstance(error, errors.ServerSelectionTimeoutError):  # after a retry, PyMongo raises the first error
        return False
    if error.has_error_label("TransientTransactionError"):
        return False
    if isinstance(error, errors.BulkWriteError) and error.details.get("writeConcernErrors"):
        return True
    return error.timeout or isinstance(error, errors.ConnectionFailure | errors.WriteConcernError)


def _gist(error: errors.PyMongoError) -> str:
    """PyMongo's messages go on to quote the topology, or the documents with their arguments."""
    if isinstance(error, errors.BulkWriteError):
        return str((error.details["writeErrors"] or error.details["writeConcernErrors"])[0]["errmsg"])
    return re.split(r", full error:| \(configured timeouts|, Timeout: ", str(error))[0]
