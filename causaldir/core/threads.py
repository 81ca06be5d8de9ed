"""A thread pool for use within one call, and a limit of one BLAS thread."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

_MAX_SERIAL_ROWS = 4000  # on fewer rows, threads that run NumPy code only contend for the GIL

_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_caller_thread_ids: list[int] = []  # one entry for each active `limit_blas_threads`


class ThreadPool:
    """Worker threads. The calling thread also runs tasks once it requests the results.

    One worker per core would compete for a core with a calling thread that is still computing.
    """

    def __init__(self, executor: ThreadPoolExecutor | None) -> None:
        self._executor = executor

    def map_tasks(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> Iterator[Any]:
        """Apply `function` to `arguments` as `map` does, but start the workers immediately."""
        if not self._executor:
            return map(function, *arguments)
        tasks = (partial(function, *values) for values in zip(*arguments, strict=True))
        return _collect_results([(task, self._executor.submit(task)) for task in tasks])

    def select_map(self, row_count: int) -> Callable[..., Iterator[Any]]:
        """Return the threaded or the serial `map`, for NumPy code on `row_count` rows."""
        return self.map_tasks if row_count > _MAX_SERIAL_ROWS else map


def _collect_results(submitted: list[tuple[Callable[[], Any], Future[Any]]]) -> Iterator[Any]:
    """Run the pending tasks from last to first, and then yield all the results in order."""
    caller_results = []
    while submitted and submitted[-1][1].cancel():
        task, _ = submitted.pop()
        caller_results.append(task())
    yield from (future.result() for _, future in submitted)
    yield from reversed(caller_results)


@contextmanager
def create_thread_pool(size: int | None = None) -> Iterator[ThreadPool]:
    """Create a pool of `size` threads, including the calling thread.

    The default is one per core, or NUMBA_NUM_THREADS, which joblib sets in its workers.
    """
    size = size or numba.config.NUMBA_NUM_THREADS
    with ExitStack() as exit_stack:
        executor = ThreadPoolExecutor(size - 1) if size > 1 else None
        if executor:
            exit_stack.callback(executor.shutdown, cancel_futures=True)  # Ctrl-C skips queued tasks
        yield ThreadPool(executor)


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread until the last concurrent caller exits.

    The matrices have few columns, so BLAS threads only compete with those of `ThreadPool`. Their
    summation order would also make the last digits depend on the number of cores.
    """
    thread_id = threading.get_ident()
    with _blas_lock:
        if not _caller_thread_ids:
            # A context manager would have to exit in the thread that entered it.
            _blas_limit.callback(_get_blas_controller().limit(limits=1).restore_original_limits)
        _caller_thread_ids.append(thread_id)
    try:
        yield
    finally:
        with _blas_lock:
            _caller_thread_ids.remove(thread_id)
            if not _caller_thread_ids:
                _blas_limit.close()


def _reset_after_fork() -> None:
    """Discard the callers in other threads, which do not exist in a forked child."""
    thread_id = threading.get_ident()
    _caller_thread_ids[:] = [thread_id] * _caller_thread_ids.count(thread_id)
    _blas_lock.release()
    if not _caller_thread_ids:
        _blas_limit.close()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    # The forking thread holds the lock, so that the child inherits a consistent state.
    os.register_at_fork(
        before=_blas_lock.acquire,
        after_in_parent=_blas_lock.release,
        after_in_child=_reset_after_fork,
    )
