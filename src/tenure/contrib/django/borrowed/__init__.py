"""For Django's tests: stores and threads that borrow the test's connection, to see what only it can."""
