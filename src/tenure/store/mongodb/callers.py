"""Writing in a transaction that belongs to the caller."""

import weakref
from collections.abc import Callable
from typing import Any

from bson import CodecOptions
from pymongo import ReadPreference
from pymongo.asynchronous.client_session import AsyncClientSession
from pymongo.client_session import ClientSession

from tenure.errors import ConfigurationError
from tenure.store.awaiting import awaited
from tenure.store.mongodb.schema import MIGRATIONS, Document
from tenure.store.mongodb.server import Server
from tenure.store.urls import redact


class Session:
    """A session of either kind, on Tenure's database. The driver's errors pass through, labels and all."""

    def __init__(self, session: ClientSession | AsyncClientSession, database: str) -> None:
        self._session = session
        self._db = session.client.get_database(database, CodecOptions(), ReadPreference.PRIMARY)

    def write(self, collection: str, operations: list[Any]) -> Any:
        return self._do(collection, lambda on: on.bulk_write(operations, session=self._session))

    def find(
        self, collection: str, match: Document, fields: Document, *, outside: bool = False
    ) -> list[Document]:
        session = None if outside else self._session
        found: list[Document] = self._do(
            collection, lambda on: on.find(match, fields, session=session).to_list()
        )
        return found

    def _do(self, collection: str, call: Callable[[Any], Any]) -> Any:
        if isinstance(self._session, AsyncClientSession):
            return awaited(lambda: call(self._db[collection]))
        return call(self._db[collection])


class Callers:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._known: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
        """The clients that were found to be connected to this database."""

    def join(self, connection: object) -> Session:
        if not isinstance(connection, ClientSession | AsyncClientSession):
            raise ConfigurationError(
                "connection= must be a PyMongo ClientSession or AsyncClientSession for this app, not a "
                f"{type(connection).__name__}. Get one from `client.start_session()`."
            )
        if not connection.in_transaction:
            raise ConfigurationError(
                "connection= is a session with no open transaction. Call its `start_transaction()` or "
                "`with_transaction()` first, or leave connection= out."
            )
        session, client = Session(connection, self._server.name), connection.client
        if id(client) not in self._known:
            # Another server would make the collection without a word, and no worker would look there.
            first, fields = {"_id": 1}, {"applied_at": 1}
            ours = self._server.run(lambda db: db[MIGRATIONS].find(first, fields).to_list())
            if session.find(MIGRATIONS, first, fields, outside=True) != ours:
                raise ConfigurationError(f"connection= is to another server than {redact(self._server.url)}.")
            self._known[id(client)] = client
        return session
