import threading

import joblib
import pandas as pd
import pytest

from causaldir import orient, orient_pairs
from causaldir.api.pipeline import runner


@pytest.mark.parametrize(
    ("settings", "by"),
    [({}, None), ({"prefer": "threads"}, "group"), ({"require": "sharedmem"}, "group")],
)
def test_parallel_config_sets_the_worker_count(settings, by, monkeypatch, rng):
    data = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcd"))
    barrier = threading.Barrier(2, timeout=60)
    thread_ids = set()
    run_batch = runner._run_batch

    def run_after_both_workers_start(jobs):
        if threading.get_ident() not in thread_ids:
            thread_ids.add(threading.get_ident())
            barrier.wait()
        return run_batch(jobs)

    monkeypatch.setattr(runner, "_run_batch", run_after_both_workers_start)
    with joblib.parallel_config(n_jobs=2, **settings):
        if by:
            orient(data.assign(group=data.index % 2), "b ~ a", by=by)
        else:
            orient_pairs(data)
    assert len(thread_ids) == 2
