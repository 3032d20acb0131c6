"""The MongoDB backend, on PyMongo."""

from tenure.store.mongodb.store import MongoStore

BACKEND = MongoStore

__all__ = ["MongoStore"]
