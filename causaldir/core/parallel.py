"""Parallel execution of the outermost loop with joblib, and the division of work into batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from causaldir.core.threads import limit_blas_threads

TaskResult = TypeVar("TaskResult")

# A batch must be large enough to amortise Python's overhead, and still fit in the CPU cache.
_MAX_BATCH_ROWS = 2**14
_MAX_BATCH_SIZE = 50
_PROGRESS_DELAY_SECONDS = 2  # the delay before a progress bar appears


class Workers(NamedTuple):
    """The parallelism and progress settings of a loop."""

    n_jobs: int | None = 1
    progress: bool = False

    @property
    def worker_count(self) -> int:
        """The number of workers, from `n_jobs` or else from `joblib.parallel_config`."""
        from joblib import effective_n_jobs, parallel_config

        # joblib discards the configured `n_jobs` when a hint or a constraint selects threads.
        with parallel_config(prefer=None, require=None):
            return max(effective_n_jobs(self.n_jobs), 1)

    def run_tasks(
        self,
        task: Callable[..., TaskResult],
        arguments: Iterable[tuple[Any, ...]],
        total: int,
        unit: str,
        prefer: str | None = None,
    ) -> list[TaskResult]:
        """Call `task` with each tuple of `arguments`, and return the results in order.

        No backend is named, so that `joblib.parallel_config` can choose one. The progress bar
        counts tasks as they are dispatched, since not every backend returns results incrementally.
        """
        from joblib import Parallel, delayed

        if self.progress:
            from tqdm.auto import tqdm

            arguments = tqdm(
                arguments,
                total=total,
                unit=unit,
                delay=_PROGRESS_DELAY_SECONDS,
                disable=None,
                leave=False,
            )
        jobs = (
            delayed(_run_single_threaded)(task, *task_arguments) for task_arguments in arguments
        )
        return Parallel(self.worker_count, **({"prefer": prefer} if prefer else {}))(jobs)


def split_count(total: int, size: int) -> list[int]:
    """Split `total` into batch sizes of `max(size, 1)`. The last may be smaller."""
    size = max(size, 1)
    return [min(size, total - start) for start in range(0, total, size)]


def compute_batch_size(n: int) -> int:
    """Compute the number of samples of `n` rows in one batch."""
    return min(max(_MAX_BATCH_ROWS // n, 1), _MAX_BATCH_SIZE)


def compute_batch_sizes(n: int, draw_count: int) -> list[int]:
    """Compute the sizes of the batches that hold `draw_count` samples of `n` rows."""
    return split_count(draw_count, compute_batch_size(n))


def iter_blocks(rows: Any, size: int = 256) -> Iterator[Any]:
    """Yield slices of `rows` of length `size`, so that temporaries fit in the CPU cache."""
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _run_single_threaded(task: Callable[..., TaskResult], *arguments: Any) -> TaskResult:
    with limit_blas_threads(), np.errstate(under="ignore"):
        return task(*arguments)
