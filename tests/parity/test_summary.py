"""Parity of `fits[...].summary()` with mgcv's `summary.gam`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from causaldir import direction_test
from causaldir.regression.term_tests import compute_upper_tail

PARITY_DIRECTORY = Path(__file__).parent
EXPECTED_SUMMARIES = pd.read_csv(PARITY_DIRECTORY / "summaries.csv", keep_default_na=False)
CASES = dict(list(EXPECTED_SUMMARIES.groupby(["file", "bs", "method", "adjust"])))


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_names_coefficients_tests_and_deviance_match_mgcv(case):
    file, bs, method, adjust = case
    data = pd.read_csv(PARITY_DIRECTORY / "data" / f"{file}.csv")
    adjust = f"~ {adjust}" if adjust else None
    result = direction_test(
        data, "x", "y", -1, bs, method, n_permutations=99, adjust=adjust, check=False
    )
    summary = result.fits["forward"].summary()
    fit_statistics = [summary.r_squared, summary.deviance_explained, summary.scale, summary.n]
    terms = [*summary.coefficients.index, *summary.smooths.index, "fit"]
    assert terms == CASES[case].term.tolist()
    # mgcv's routine for the p-values is accurate to about 2e-5.
    expected = pytest.approx(CASES[case][list("abcd")].to_numpy(), rel=2e-3, abs=2e-6)
    assert np.vstack([summary.coefficients, summary.smooths, fit_statistics]) == expected


@pytest.mark.parametrize("df", [5, 200, 1_000_000])
@pytest.mark.parametrize("statistic", [1e-6, 2, 30, 400])
def test_equal_weights_give_the_f_distribution_far_into_the_tail(df, statistic):
    expected = stats.f.sf(statistic / 3, 3, df)
    actual = compute_upper_tail(np.full(3, 2.0), 2 * statistic, df)
    assert actual == pytest.approx(expected, rel=1e-5, abs=0)
