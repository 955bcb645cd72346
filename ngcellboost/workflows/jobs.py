"""Run one job per section: in threads here, or on a Dask cluster that shares the project folder.

A job writes its own files and returns something small. It never opens the label store.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import TypeVar

from ngcellboost.errors import InputError
from ngcellboost.workflows.progress import Advance, progress

Result = TypeVar("Result")


def core_count() -> int:
    """Return the cores that this process may use, which on a cluster's node is not all of them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Runner:
    """Where sections are worked on: on `workers` cores here, all by default, or through a Dask `scheduler`."""

    workers: int | None = None
    scheduler: str | None = None

    @property
    def threads(self) -> int:
        return self.workers or core_count()

    def run(
        self,
        title: str,
        jobs: Sequence[Callable[[], Result]],
        sizes: Sequence[float] = (),
        unit: str = "sections",
    ) -> list[Result]:
        """Return the jobs' results in order. `sizes` says how much of `unit` each one is."""
        sizes = sizes or [1] * len(jobs)
        if not jobs:
            return []
        with progress(title, sum(sizes), unit) as advance:
            return (self._on_cluster if self.scheduler else self._in_threads)(jobs, sizes, advance)

    def run_algebra(
        self, title: str, jobs: Sequence[Callable[[], Result]], unit: str = "sections"
    ) -> list[Result]:
        """Run jobs that multiply matrices. Each has a core, so BLAS must not start threads of its own.

        Finding the BLAS libraries takes milliseconds, which `run` does not spend. Dask limits its own workers.
        """
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):
            return self.run(title, jobs, unit=unit)

    def _in_threads(
        self, jobs: Sequence[Callable[[], Result]], sizes: Sequence[float], advance: Advance
    ) -> list[Result]:
        # The pixel loops, the codecs and tensorstore all release the GIL, and threads start at no cost.
        pool = ThreadPoolExecutor(self.threads)
        try:
            futures = {pool.submit(job): size for job, size in zip(jobs, sizes, strict=True)}
            for future in as_completed(futures):
                future.result()
                advance(futures[future])
            return [future.result() for future in futures]
        finally:
            pool.shutdown(cancel_futures=True)

    def _on_cluster(
        self, jobs: Sequence[Callable[[], Result]], sizes: Sequence[float], advance: Advance
    ) -> list[Result]:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "--scheduler needs Dask: install ngcellboost with the extra [cluster]."
            ) from None
        try:
            client = distributed.Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"No Dask scheduler answers at {self.scheduler}: check the address.") from None
        with client:
            futures = {client.submit(job, pure=False): size for job, size in zip(jobs, sizes, strict=True)}
            results = {}
            for future, result in distributed.as_completed(futures, loop=client.loop, with_results=True):
                results[future] = result
                advance(futures[future])
            return [results[future] for future in futures]


LOCAL = Runner()
