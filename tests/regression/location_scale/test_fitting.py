from collections import namedtuple

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from causaldir.regression.location_scale.fitting import (
    ModelSearch,
    Penalties,
    ResponseScale,
    SplinePredictor,
    run_searches,
)
from causaldir.regression.location_scale.kernels import (
    BAND_SHAPE,
    BIN_COUNT,
    NOISE_SCALE,
    fit_p_spline,
)

Candidate = namedtuple("Candidate", ["gain", "scale_index", "predictor_index", "fit"])


def fit_distribution(lower, upper, start_values, x=None):
    """Fit intervals with a constant location and scale, or with splines in `x` if it is passed."""
    n = len(start_values)
    codes = np.arange(n, dtype=np.int32)
    if x is None:
        predictor = SplinePredictor(np.zeros((2, n)), codes, (0, 0))
    else:
        positions = (x - x.min()) / np.ptp(x) * 0.999
        predictor = SplinePredictor(np.array([positions, positions]), codes, (20, 10))
    scale = ResponseScale(np.array([lower, upper, start_values]), np.ones(n))
    return run_searches([ModelSearch([scale], codes, [predictor])], Penalties())[0].first


def convert_to_bin_positions(noise):
    return (1 + noise / np.hypot(NOISE_SCALE, noise)) * BIN_COUNT / 2


def test_fisher_scoring_maximizes_interval_likelihood(rng):
    y = 1 + 2 * rng.logistic(size=500).clip(-5, 5)
    widths = rng.uniform(0.1, 2, (2, 500))
    lower, upper = y - widths[0], y + widths[1]

    def compute_negative_log_likelihood(parameters):
        location, scale = parameters
        a, b = (np.array([lower, upper]) - location) / scale
        return -np.log(expit(b) - expit(a)).sum()

    fit = fit_distribution(lower, upper, y)
    expected = minimize(compute_negative_log_likelihood, [1, 2]).x
    assert [fit.location[0], fit.scale[0]] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("order", [2, 3])
def test_fit_with_known_dispersion_matches_dense_reml(order):
    rng = np.random.default_rng(1)
    x, weights = rng.random(300), rng.uniform(2, 20, 300)
    y = np.sin(7 * x) + rng.normal(size=300) / np.sqrt(weights)
    basis = BSpline.design_matrix(x, np.arange(-3, 16) / 12, 3).toarray()
    differences = np.diff(np.eye(15), order, axis=0)
    gram = basis.T * weights @ basis
    right_hand_side = basis.T @ (weights * y)

    def build_penalized_gram(log_lambda):
        return gram + np.exp(log_lambda) * differences.T @ differences

    def compute_reml_criterion(log_lambda):
        matrix = build_penalized_gram(log_lambda)
        log_determinant = np.linalg.slogdet(matrix)[1] - (15 - order) * log_lambda
        return log_determinant - right_hand_side @ np.linalg.solve(matrix, right_hand_side)

    optimum = build_penalized_gram(minimize_scalar(compute_reml_criterion, bounds=(-5, 10)).x)
    fitted = np.empty(300)
    edf, _ = fit_p_spline(x, y, weights, (15, order), 0.0, 0, np.empty(BAND_SHAPE), fitted)
    assert fitted == pytest.approx(basis @ np.linalg.solve(optimum, right_hand_side), abs=0.005)
    assert edf == pytest.approx(np.linalg.solve(optimum, gram).trace(), abs=0.1)


def test_interval_probabilities_match_dense_bin_overlaps(rng):
    y = rng.normal(size=300)
    half_widths = 10 ** rng.uniform(-3, 1, 300)
    bounds = np.array([y - half_widths, y + half_widths])
    fit = fit_distribution(*bounds, y)
    lower, upper = convert_to_bin_positions((bounds - fit.location) / fit.scale)[:, :, None]
    overlaps = np.minimum(upper, np.arange(BIN_COUNT) + 1) - np.maximum(lower, np.arange(BIN_COUNT))
    assert fit.probabilities == pytest.approx(overlaps.clip(0) @ fit.bin_probabilities)


@pytest.mark.parametrize(
    ("distribution", "parameters", "entropy"),
    [("logistic", (), 2.0), ("normal", (0, 1.7), 1.9496), ("gumbel", (0, 1.4), 1.9137)],
)
def test_noise_density_recovers_entropy(distribution, parameters, entropy):
    values = getattr(np.random.default_rng(2), distribution)(*parameters, size=20000)
    probabilities = fit_distribution(values - 5e-5, values + 5e-5, values).probabilities
    assert -np.log(probabilities / 1e-4).mean() == pytest.approx(entropy, abs=0.02)


def test_location_and_scale_are_recovered_from_rounded_and_censored_values():
    rng = np.random.default_rng(3)
    x = rng.uniform(-2, 2, 4000)
    location, scale = np.sin(x), 0.3 * np.exp(0.3 * x)
    y = np.maximum(np.round(2 * (location + scale * rng.logistic(size=4000))) / 2, -1)
    fit = fit_distribution(np.where(y == -1, -100, y - 0.25), y + 0.25, y, x)
    assert np.abs(fit.location - location).mean() < 0.04
    assert np.abs(np.log(fit.scale / scale)).mean() < 0.06


@pytest.mark.parametrize("seed", range(6))
def test_search_matches_separate_fits_of_candidates(seed):
    rng = np.random.default_rng(seed)
    codes = np.arange(200, dtype=np.int32)
    x = rng.random(200)
    y = x ** rng.uniform(0.1, 2) + 0.05 * rng.normal(size=200)
    scales = []
    for values in (y, np.sinh(y), np.tanh(y)):
        intervals = np.array([values - 0.01, values + 0.01, values])
        scales.append(ResponseScale(intervals, np.full(200, 0.02), rng.uniform(0, 9)))
    predictors = [
        SplinePredictor(np.array([values, values]) * 0.99, codes, (20, 10))
        for values in (x, x**0.3)
    ]

    def fit_candidate(scale_index, predictor_index):
        scale = scales[scale_index]
        search = ModelSearch([scale], codes, [predictors[predictor_index]])
        fit = run_searches([search], Penalties())[0].best
        edf = fit.location_edf + fit.scale_edf - 2
        penalty = scale.penalty + 2 * edf + 1.5 * fit.noise_edf + 0.5 * predictor_index
        return Candidate(fit.log_likelihood_gain - penalty, scale_index, predictor_index, fit)

    candidates = [fit_candidate(scale_index, 0) for scale_index in range(3)]
    best = max(*candidates, fit_candidate(max(candidates).scale_index, 1))
    (result,) = run_searches([ModelSearch(scales, codes, predictors)], Penalties(2.0, 1.5, 0.5))
    assert (result.scale_index, result.predictor_index) == (best.scale_index, best.predictor_index)
    assert result.scale_gains == pytest.approx([candidate.gain for candidate in candidates])
    assert (result.best.row_values == best.fit.row_values).all()
    assert (result.first.row_values == candidates[0].fit.row_values).all()


def test_noise_quantiles_invert_cdf(rng):
    y = rng.gamma(2, size=300)
    probabilities = [1e-4, 0.1, 0.5, 0.98]
    fit = fit_distribution(y - 0.01, y + 0.01, y)
    positions = convert_to_bin_positions(fit.compute_noise_quantiles(probabilities))
    cdf = np.append(0, fit.bin_probabilities.cumsum())
    assert np.interp(positions, np.arange(BIN_COUNT + 1), cdf) == pytest.approx(probabilities)
