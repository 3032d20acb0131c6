"""The queues that are compared, behind one interface. Each module is also what its worker process loads."""

from abc import ABC, abstractmethod


class System(ABC):
    """A client of one queue, made with the URL of a new database, which it keeps as `url`."""

    url: str

    @abstractmethod
    def worker(self, concurrency):
        """The arguments of `python -m` that start a worker. It finds the URL in TENURE_DATABASE_URL."""

    @abstractmethod
    def enqueue_each(self, jobs):
        """Enqueue this many jobs, one at a time."""

    def fill(self, jobs):
        """Enqueue this many jobs, 1,000 a call if the system can."""
        self.enqueue_each(jobs)

    @abstractmethod
    def busy(self):
        """Whether the database still lacks some job's outcome."""

    def verify(self, jobs):
        """Raise unless this many jobs were drained."""
        if self.busy():
            raise RuntimeError(f"Some of the {jobs} jobs came back after the drain")

    def retire(self, worker):
        """End a worker whose measurement is over."""
        worker.close()

    @abstractmethod
    def close(self): ...


def batches(jobs):
    return (range(start, min(start + 1000, jobs)) for start in range(0, jobs, 1000))
