"""Writing where someone else's transaction may be in the way.

A transaction holds the documents that it wrote until it ends, which MongoDB enforces only after
`transactionLifetimeLimitSeconds` (60). Meanwhile another transaction fails on them at once, and a
plain write waits. Tenure's own transactions never pause, so one that is idle belongs to a frozen
or dead process, and whoever is held up aborts it. Its owner, if it wakes, sees a conflict.
"""

import contextlib
import random
import time
from collections.abc import Callable
from typing import TypeVar

import pymongo
from pymongo import ReadPreference, errors
from pymongo.client_session import ClientSession
from pymongo.read_concern import ReadConcern

from tenure.errors import Conflict, StoreError
from tenure.store.mongodb.schema import COUNTERS, Db, Document
from tenure.store.mongodb.server import DRIVER, MAJORITY

T = TypeVar("T")

_FROZEN_AFTER = 1.0
_LOOK_EVERY = 0.25
_FIRST_PATIENCE = 0.6
_COMMIT_TRIES = 3
_DUPLICATE, _TIME_LIMIT, _INTERRUPTED = 11000, 50, 11601
_FROZEN: list[Document] = [
    {"$currentOp": {"idleSessions": True}},
    {
        "$match": {
            "type": "idleSession",
            "clientMetadata.driver.name": {"$regex": rf"\|{DRIVER}\b"},
            "transaction.timeInactiveMicros": {"$gt": _FROZEN_AFTER * 1e6},
        }
    },
    {"$project": {"id": "$lsid.id", "_id": 0}},
]


class Contention:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._looked_at = 0.0

    def repeatable(self, db: Db, write: Callable[[], T], timeout: float | None = None) -> T:
        """Run plain writes that do no harm if they are done twice, in part or whole."""
        give_up_at = time.monotonic() + (timeout or self._timeout)
        patience = _FIRST_PATIENCE
        while True:
            try:
                with pymongo.timeout(patience):
                    return write()
            except errors.PyMongoError as error:
                left = give_up_at - time.monotonic()
                if not error.timeout or left <= 0 or isinstance(error, errors.ServerSelectionTimeoutError):
                    raise
            self.abort_frozen(db)
            patience = min(patience * 1.5, max(left, _FIRST_PATIENCE))

    def single(self, db: Db, collection: str, match: Document, update: Document) -> None:
        """Compare-and-set one document that exists, or raise `Conflict`."""
        try:
            before = db[collection].find_one_and_update(
                match, update, {"_id": 1}, hint="_id_", maxTimeMS=int(_FIRST_PATIENCE * 1000)
            )
        except errors.WriteConcernError as error:
            if error.code != _TIME_LIMIT:
                raise
            # The time ran out during replication. A later write waits for that, and a read tells the outcome.
            db[COUNTERS].update_one({"_id": "job"}, {"$inc": {"waits": 1}})
            if not db[collection].count_documents({"_id": match["_id"], **update["$set"]}):
                raise
            return
        except (errors.DuplicateKeyError, errors.ExecutionTimeout):
            self.abort_frozen(db)
            raise changed() from None
        if before is None:
            raise changed()

    def transaction(self, db: Db, work: Callable[[ClientSession], T]) -> T:
        """Run `work` once, all or none. If anyone is in its way, raise `Conflict` without waiting."""
        try:
            with db.client.start_session(causal_consistency=False) as session:
                session.start_transaction(ReadConcern("local"), MAJORITY, ReadPreference.PRIMARY)
                result = work(session)
                if session.in_transaction:
                    _commit(session)
                return result
        except errors.OperationFailure as error:
            if not _is_conflict(error):
                raise
        self.abort_frozen(db)
        raise changed()

    def persistent(self, db: Db, work: Callable[[ClientSession], T], timeout: float | None = None) -> T:
        """Run `work` in one transaction after another, until one gets through."""
        timeout = timeout or self._timeout
        give_up_at, pause, broken = time.monotonic() + timeout, 0.001, False
        while True:
            try:
                return self.transaction(db, work)
            except errors.AutoReconnect as error:
                # One more go finds the new primary after a failover.
                if broken or error.timeout or not error.has_error_label("TransientTransactionError"):
                    raise
                broken = True
            except Conflict:
                if time.monotonic() >= give_up_at:
                    raise StoreError(
                        f"Another transaction has been in the way for {timeout:g} s. "
                        "If that is your own open transaction, pass its session as `connection=`."
                    ) from None
            time.sleep(random.uniform(0, pause))
            pause = min(pause * 2, 0.05)

    def abort_frozen(self, db: Db) -> None:
        if time.monotonic() - self._looked_at < _LOOK_EVERY:
            return
        self._looked_at = time.monotonic()
        admin = db.client.get_database("admin", read_preference=ReadPreference.PRIMARY)
        # A user may list and end its own sessions. Where a host forbids that, the server's limit remains.
        with contextlib.suppress(errors.PyMongoError), pymongo.timeout(1):
            if sessions := admin.aggregate(_FROZEN).to_list():
                admin.command("killSessions", sessions)


def changed() -> Conflict:
    return Conflict("A job or record was changed by someone else.")


def _commit(session: ClientSession) -> None:
    """Committing again is how MongoDB tells what became of a commit whose answer was lost."""
    for left in reversed(range(_COMMIT_TRIES)):
        try:
            session.commit_transaction()
        except errors.PyMongoError as error:
            if error.has_error_label("TransientTransactionError"):
                raise
            if not left or error.timeout:
                raise errors.PyMongoError(str(error), ["UnknownTransactionCommitResult"]) from None
        else:
            return


def _is_conflict(error: errors.OperationFailure) -> bool:
    if isinstance(error, errors.BulkWriteError):
        return any(one["code"] in (_DUPLICATE, _INTERRUPTED) for one in error.details["writeErrors"])
    return error.code in (_DUPLICATE, _INTERRUPTED) or error.has_error_label("TransientTransactionError")
