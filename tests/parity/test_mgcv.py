"""Parity of the pygam models with mgcv's predictions, inside and outside the data's range."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from causaldir import direction_test

PARITY_DIRECTORY = Path(__file__).parent


@pytest.mark.parametrize(
    "case",
    list(pd.read_csv(PARITY_DIRECTORY / "smooths.csv").itertuples()),
    ids=lambda case: f"{case.file}-{case.bs}-{case.method}",
)
def test_predictions_and_standard_errors_match_mgcv(case):
    data = pd.read_csv(PARITY_DIRECTORY / "data" / f"{case.file}.csv")
    result = direction_test(data, "x", "y", 10, case.bs, case.method, n_permutations=99)
    model = result.fits["forward"]
    new_x = data.x.min() + np.ptp(data.x) * np.array([-0.1, 0.4, 1.1])
    edf = model.statistics_["edof"]
    half_widths = np.ptp(model.confidence_intervals(new_x), axis=1) / 2
    standard_errors = half_widths / stats.t.ppf(0.975, len(data) - edf)

    assert edf == pytest.approx(case.edf, abs=1e-5)
    assert model.terms[0].lam[0] == pytest.approx(case.sp, rel=1e-3)
    assert model.predict(new_x) == pytest.approx(
        [case.fit1, case.fit2, case.fit3], abs=1e-5 * data.y.std()
    )
    assert standard_errors == pytest.approx([case.se1, case.se2, case.se3], rel=1e-4)


@pytest.mark.parametrize(
    ("bs", "knots", "edf", "prediction_at_two"),
    [  # gam(y ~ s(x, bs = bs, k = 6), knots = list(x = knots), method = "REML")
        ("cc", [-1, 7], 4.651727, 0.796613),
        ("cc", [0, 1, 2, 4, 5, 6.5], 4.722564, 0.827070),
        ("cp", [-1, 7], 4.863923, 0.856509),
        ("ps", [-1, 7], 4.550230, 0.857681),
        ("bs", [-1, 7], 4.766075, 0.858312),
        ("cr", [0, 1, 2, 4, 5, 6.5], 5.697623, 0.827392),
        ("tp", [0, 1, 2, 3, 4, 5, 6, 6.5], 5.701490, 0.835781),
    ],
)
def test_fit_with_user_knots_matches_mgcv(bs, knots, edf, prediction_at_two):
    data = pd.read_csv(PARITY_DIRECTORY / "data" / "wave_150.csv")
    model = direction_test(data, "x", "y", 6, bs, knots={"x": knots}).fits["forward"]
    actual = model.statistics_["edof"], model.predict([2])[0]
    assert actual == pytest.approx((edf, prediction_at_two), abs=1e-4)
