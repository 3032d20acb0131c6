"""Stores for the test database. They borrow the test's own connection where no other could see its jobs."""
