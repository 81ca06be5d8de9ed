import multiprocessing
import os
import threading
import time

import pytest
from threadpoolctl import threadpool_limits

from causaldir.core import threads
from causaldir.core.threads import create_thread_pool, limit_blas_threads


@pytest.mark.parametrize("size", [1, 2, 5])
def test_pool_runs_each_task_once_and_preserves_order(size):
    calls = []

    def record_call(a, b):
        calls.append(a)
        time.sleep(0.001)
        return a * b

    with create_thread_pool(size) as pool:
        assert list(pool.map_tasks(record_call, range(30), range(30))) == [i * i for i in range(30)]
    assert sorted(calls) == list(range(30))


@pytest.mark.parametrize("failing_index", [0, 9])
def test_pool_propagates_the_exception_of_any_task(failing_index):
    with create_thread_pool(2) as pool, pytest.raises(ZeroDivisionError):
        list(pool.map_tasks(lambda i: 1 / (i - failing_index), range(10)))


def get_blas_thread_counts():
    return [library["num_threads"] for library in threads._get_blas_controller().info()]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks a process")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_inherits_neither_the_lock_nor_the_limit_of_another_thread():
    has_lock, has_forked = threading.Event(), threading.Event()

    def hold_lock_and_limit():
        with limit_blas_threads():
            with threads._blas_lock:
                has_lock.set()
                has_forked.wait(timeout=0.2)  # the fork blocks until the lock is released
            has_forked.wait()

    def check_child(expected_counts):
        with limit_blas_threads():
            assert set(get_blas_thread_counts()) <= {1}
        assert get_blas_thread_counts() == expected_counts

    with threadpool_limits(2):
        arguments = (get_blas_thread_counts(),)
        child = multiprocessing.get_context("fork").Process(target=check_child, args=arguments)
        thread = threading.Thread(target=hold_lock_and_limit)
        thread.start()
        has_lock.wait()
        child.start()
        has_forked.set()
        thread.join()
    child.join(timeout=30)
    child.kill()
    assert child.exitcode == 0
