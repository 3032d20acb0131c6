"""A worker is an engine and its runners."""

from tenure.worker.worker import Worker

__all__ = ["Worker"]
