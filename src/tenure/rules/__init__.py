"""Every change to stored state outside the hot path, written once for all stores.

A rule is a function of a `Transaction`. It reads, decides, and notes its writes; it may be run
again, so it does nothing else. `rules.transact` runs it and commits.
"""
