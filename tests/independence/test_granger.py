"""The Granger tests: their level, their power, and the checks on a direction from time order."""

import numpy as np
import pytest
from scipy.signal import lfilter

from causaldir import orient
from causaldir.independence.granger import LaggedSeries, compute_granger_pvalues
from causaldir.regression.lags import build_polynomial_terms


def test_precise_measurement_of_latent_series_does_not_cause_noisy_measurement(rng):
    """The lagged values of x predict y, but so do its future values."""
    latent = lfilter([1], [1, -0.8], rng.normal(size=2000))
    x = latent + 0.05 * rng.normal(size=2000)
    y = latent + 2 * rng.normal(size=2000)
    result = orient({"x": x, "y": y, "t": np.arange(2000)}, "y ~ x", time="t")
    assert result.p_lag_forward < 1e-10
    assert result.p_lag_reverse > 0.01
    assert (result.verdict, result.reason_code) == ("undecided", "conflicting_evidence")
    assert "its future does nearly as well" in result.reason


def simulate_ar1(rng, coefficient, shape):
    return lfilter([1], [1, -coefficient], rng.normal(size=shape))


def simulate_var(rng, shape, coefficients, effect=0.0, correlation=0.0, lag=1):
    """Draw AR(1) series along the last axis, with correlated innovations and an effect of x."""
    x_noise, y_noise = rng.normal(size=(2, *shape[:-1], shape[-1] + 30))
    x = lfilter([1], [1, -coefficients[0]], x_noise)
    y_noise = correlation * x_noise + np.sqrt(1 - correlation**2) * y_noise
    y = lfilter([1], [1, -coefficients[1]], effect * np.roll(x, lag, axis=-1) + y_noise)
    return x[..., 30:], y[..., 30:]


def orient_series(x, y, **options):
    return orient({"x": x, "y": y, "t": np.arange(len(x))}, "y ~ x", time="t", **options)


def orient_panel(x, y, **options):
    subjects, waves = np.indices(x.shape).reshape(2, -1)
    data = {"x": x.ravel(), "y": y.ravel(), "id": subjects, "t": waves}
    return orient(data, "y ~ x", cluster="id", time="t", **options)


def compute_lag_pvalues(x, y):
    """Run only the Granger tests with one lag, on one series or on a panel by subject and wave."""
    subjects, waves = np.indices(np.atleast_2d(x).shape).reshape(2, -1)
    terms = [build_polynomial_terms(values.ravel()) for values in (x, y)]
    if x.ndim == 1:
        trend = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(x)), 6)
        terms = [block - trend @ np.linalg.lstsq(trend, block, rcond=None)[0] for block in terms]
    series = LaggedSeries(
        polynomial_terms=terms,
        covariates=np.empty((x.size, 0)),
        covariate_lag_counts=np.empty(0, int),
        steps=1000 * subjects + waves,
        clusters=None if x.ndim == 1 else subjects,
        absorbed_df=6 if x.ndim == 1 else 0,
        trend_df=7 if x.ndim == 1 else len(x),
    )
    return compute_granger_pvalues(series, 1, 1)


@pytest.mark.parametrize("retention", [1, 0.85])
def test_a_running_total_does_not_predict_its_flow(rng, within_level, retention):
    flows = rng.normal(size=(60, 200))
    stocks = lfilter([1], [1, -retention], flows + 0.4 * rng.normal(size=flows.shape))
    p_values = [compute_lag_pvalues(*pair)[1] for pair in zip(flows, stocks, strict=True)]
    assert within_level([p_value <= 0.05 for p_value in p_values], 0.05)


def test_a_mean_beside_a_last_value_gives_no_direction(rng):
    x = simulate_ar1(rng, 0.95, 6000).reshape(600, 10)
    y = x + 0.5 * simulate_ar1(rng, 0.95, x.size).reshape(x.shape)
    result = orient_series(x.mean(axis=1), y[:, -1])
    assert result.p_lag_reverse < 1e-6
    assert (result.verdict, result.reason_code) == ("undecided", "conflicting_evidence")
    assert "Timing within the period" in result.reason


@pytest.mark.parametrize(("effect", "lag"), [(0.4, 2), (0.4, 3), (-0.4, 1)])
def test_a_lag_that_timing_cannot_explain_keeps_its_direction(rng, effect, lag):
    result = orient_series(*simulate_var(rng, (600,), (0.5, 0.4), effect, 0.8, lag))
    assert (result.verdict, result.reason_code, result.lag_forward) == (
        "forward",
        "time_order",
        lag,
    )


def test_a_direction_that_more_lags_reverse_is_conflicting_evidence(rng):
    x, y = rng.normal(size=(2, 1500))
    for i in range(3, 1500):
        x[i] += 0.6 * y[i - 3]
        y[i] += 0.2 * x[i - 1]
    result = orient_series(x, y, lags=1)
    assert result.p_lag_forward < 1e-6 < 0.01 < result.p_lag_reverse
    assert (result.verdict, result.reason_code) == ("undecided", "conflicting_evidence")
    assert "the data favour y -> x" in result.reason


def test_a_long_panel_of_persistent_series_has_power(rng):
    x, y = simulate_var(rng, (50, 17), (0.97, 0.97))
    result = orient_panel(x[:, 1:], y[:, 1:] + 0.3 * x[:, :-1])
    assert (result.verdict, result.reason_code) == ("forward", "time_order")
    assert result.p_lag_forward < 1e-8


@pytest.mark.parametrize(
    ("shape", "coefficients", "effect", "correlation"),
    [((300, 15), (0.3, 0.9), 0, 0.7), ((60, 20), (1, 1), 0, 0.6), ((200, 15), (0.8, 0.8), 0.4, 0)],
)
def test_demeaning_a_long_panel_gives_no_reverse_effect(
    rng, within_level, shape, coefficients, effect, correlation
):
    panels = [simulate_var(rng, shape, coefficients, effect, correlation) for _ in range(12)]
    assert within_level([compute_lag_pvalues(x, y)[1] <= 0.05 for x, y in panels], 0.05)
