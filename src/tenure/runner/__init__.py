"""Runs handlers, on one event loop and a pool of threads, and reports to its engine."""
