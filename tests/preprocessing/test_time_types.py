"""The result of an analysis does not depend on how its times are written."""

import numpy as np
import pandas as pd
import pytest

from causaldir import orient, orient_pairs

MONTHS = pd.date_range("1990-01-01", periods=240, freq="MS")
WEEKDAYS = pd.bdate_range("2020-01-01", periods=240)


def make_seasonal_series(rng, period):
    angles = 2 * np.pi * np.arange(240) / period
    x, y = 3 * np.sin([angles, angles - 1]) + rng.normal(size=(2, 240))
    return pd.DataFrame({"x": x, "y": y, "t": np.arange(240)})


@pytest.mark.parametrize(
    ("times", "period"),
    [
        (MONTHS.strftime("%Y%m").astype(int), 12),
        (MONTHS.strftime("%Y %b"), 12),
        (pd.date_range("2021-03-01 09:00", periods=240, freq="bh"), 8),
        (WEEKDAYS, 5),
    ],
)
def test_a_shared_season_is_found_on_every_calendar(rng, times, period):
    data = make_seasonal_series(rng, period)
    expected, result = (orient(frame, "y ~ x", time="t") for frame in (data, data.assign(t=times)))
    assert (result.verdict, result.seasons) == ("undecided", [period])
    assert (result.n, result.p_lag_forward) == (expected.n, pytest.approx(expected.p_lag_forward))


def test_each_subgroup_gets_the_result_that_it_gets_alone(rng):
    groups = {
        name: make_seasonal_series(rng, 12).assign(t=times, group=name)
        for name, times in {"months": MONTHS, "weekdays": WEEKDAYS}.items()
    }
    data = pd.concat(groups.values(), ignore_index=True)
    grouped = orient(data, "y ~ x", time="t", by="group")
    screens = orient_pairs(data, time="t", by="group")
    for name, frame in groups.items():
        expected = orient(frame, "y ~ x", time="t")
        for result in (grouped.results[name], screens.results[name].results["x", "y"]):
            assert (result.n, result.notes) == (expected.n, expected.notes)
            assert result.p_lag_forward == pytest.approx(expected.p_lag_forward)
