"""Real servers, processes and network faults for the tests and the benchmarks.

`tests/conftest.py` turns these into fixtures, and is the place to start reading.
"""
