import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import brentq

from causaldir import orient
from causaldir.regression.smoothing_spline import (
    SmoothingSpline,
    SmoothingSplineRegressor,
    SortedSamples,
    compute_rss_by_df,
)


@pytest.fixture
def wave(rng):
    x = np.append([0, 1], rng.random(58))
    return x, np.sin(6 * x) + 0.3 * rng.normal(size=60)


def fit_scipy_spline(x, y, penalty):
    return make_smoothing_spline(np.sort(x), y[np.argsort(x)], lam=penalty)


def compute_scipy_df(x, penalty):
    return sum(fit_scipy_spline(x, unit, penalty)(x) @ unit for unit in np.eye(len(x)))


@pytest.mark.parametrize("penalty", [1e-6, 1e-3, 1])
def test_fit_and_degrees_of_freedom_match_scipy(wave, penalty):
    x, y = wave
    samples = SortedSamples.from_arrays(x[None], y[None])
    rss, df, residuals = samples.fit(np.array([[-np.log(penalty)]]))
    expected = y - fit_scipy_spline(x, y, penalty)(x)
    assert samples.restore_order(residuals)[0] == pytest.approx(expected, abs=1e-6)
    assert (rss[0, 0], df[0, 0]) == pytest.approx(
        (expected @ expected, compute_scipy_df(x, penalty)), rel=1e-5
    )


def test_gcv_fit_matches_scipy_and_is_stable_under_ties(wave):
    x, y = wave
    grid = np.linspace(0, 1, 30)
    expected = fit_scipy_spline(x, y, None)(grid)
    assert SmoothingSpline(x, y).predict(grid) == pytest.approx(expected, abs=0.02)
    tied = SmoothingSpline(x.round(1), y).predict(grid)
    nearly_tied = SmoothingSpline(x.round(1) + 1e-13 * x, y).predict(grid)
    assert tied == pytest.approx(nearly_tied, abs=1e-4)


@pytest.mark.parametrize("folds", [3, 20])
def test_out_of_fold_residuals_match_a_fit_on_the_other_folds(wave, folds):
    x, y = wave
    actual = SmoothingSplineRegressor().compute_residuals(x[None], y[None], np.arange(60), folds)[0]
    samples = SortedSamples.from_arrays(x[None], y[None], np.arange(60) % folds)
    for fold in (2, folds - 1):
        is_test = np.arange(60) % folds == fold
        curve = fit_scipy_spline(
            x[~is_test], y[~is_test], np.exp(-samples.select_log_roughness(fold)[0])
        )
        assert actual[is_test] == pytest.approx(y[is_test] - curve(x[is_test]), abs=1e-6)


def test_sloppy_minimizes_its_cost_over_integer_degrees_of_freedom(wave):
    x, y = wave
    y = (y - y.min()) / np.ptp(y)
    rss = [60 * y.var(), np.polyfit(x, y, 1, full=True)[1][0]]

    # The hat matrix is (I + penalty * K)^-1, so its eigenvalues at one penalty give every df.
    reference_penalty = 1e-3
    hat_matrix = [fit_scipy_spline(x, unit, reference_penalty)(x) for unit in np.eye(len(x))]
    eigenvalues = np.linalg.eigvalsh(hat_matrix)

    def compute_df_error(log_penalty, df):
        ratio = np.exp(log_penalty) / reference_penalty
        return (eigenvalues / (eigenvalues + ratio * (1 - eigenvalues))).sum() - df

    for df in range(3, 7):
        log_penalty = brentq(compute_df_error, -9, 2, args=(df,), xtol=0.01)
        rss.append(((y - fit_scipy_spline(x, y, np.exp(log_penalty))(x)) ** 2).sum())
    actual = compute_rss_by_df(x[None], y[None], np.arange(2, 7))[0]
    assert actual == pytest.approx(rss[1:], rel=0.02)
    for penalty, cost_per_df in (("aic", 2), ("bic", np.log2(60))):
        costs = 60 * np.log2(1 + np.array(rss) / 60) + cost_per_df * np.arange(1, 7)
        result = orient(
            {"x": x, "y": y}, "y ~ x", method="sloppy", penalty=penalty, abstain="never"
        )
        assert 60 * result.statistic_forward == pytest.approx(costs.min(), rel=0.005)
