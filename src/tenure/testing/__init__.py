"""For testing code that uses Tenure: a throwaway database, a clock that can be moved, and no worker."""

from tenure.testing.harness import DrainLimitReached, Harness, isolated

__all__ = ["DrainLimitReached", "Harness", "isolated"]
