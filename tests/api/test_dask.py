"""Tests on a local Dask cluster, whose workers are processes on the loopback address."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, WorkerPlugin

from causaldir import evaluate, orient, orient_pairs, simulate_grid

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning"),
]


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with Client(n_workers=2, threads_per_worker=1, **settings) as dask_client:
        yield dask_client


@pytest.fixture
def frame(rng):
    data = pd.DataFrame(rng.normal(size=(200, 9)), columns=list("abcdefghi"))
    return data.assign(b=data.a**3 + data.b)


def count_executed_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_dask_gives_the_same_results(client, frame):
    pairs = simulate_grid("cubic", [40, 80], draws=6, seed=1, noise=2)
    methods = {"builtin": "location-scale", "custom": lambda x, y: np.ptp(y) - np.ptp(x)}

    def run_analyses():
        screen = orient_pairs(frame, method="tra", adjust="~ s(i)", seed=1)
        return screen, evaluate(methods, pairs, seed=1)

    expected_screen, expected_metrics = run_analyses()
    with joblib.parallel_config(backend="dask"):
        actual_screen, actual_metrics = run_analyses()
    assert count_executed_tasks(client) > 0
    assert actual_screen == expected_screen
    pd.testing.assert_frame_equal(actual_metrics, expected_metrics)


def test_subgroups_run_on_the_dask_cluster(client, frame):
    data = frame.assign(group=frame.index % 4)
    initial_task_count = count_executed_tasks(client)
    with joblib.parallel_config(backend="dask"):
        actual = orient(data, "b ~ a", by="group", check=False)
    assert count_executed_tasks(client) > initial_task_count
    assert actual == orient(data, "b ~ a", by="group", check=False)


def test_a_worker_crash_does_not_change_the_result(client, frame, tmp_path):
    class CrashOncePlugin(WorkerPlugin):
        started_task_count = 0

        def transition(self, key, start, finish, **_):
            self.started_task_count += finish == "executing"
            if self.started_task_count == 3 and not (tmp_path / "crashed").exists():
                (tmp_path / "crashed").touch()
                os._exit(1)

    client.register_plugin(CrashOncePlugin())
    with joblib.parallel_config(backend="dask"):
        actual = orient_pairs(frame, seed=1)
    assert (tmp_path / "crashed").exists()
    assert actual == orient_pairs(frame, seed=1)
    client.wait_for_workers(2)  # closing the cluster during the restart can time out
