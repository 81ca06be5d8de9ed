"""Generalised additive fits, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from causaldir.regression.additive import fit_additive
from causaldir.regression.generalized import BINOMIAL, GAUSSIAN, QUASI_POISSON, fit_generalized
from causaldir.regression.smooth_design import SmoothDesign


def build_smooth_matrix(x):
    design = SmoothDesign(x, "tp", 10)
    return design, np.column_stack([design.build_columns(design.basis_matrix), np.ones(len(x))])


@pytest.mark.parametrize(
    ("family", "expected_family"),
    [
        (GAUSSIAN, sm.families.Gaussian()),
        (BINOMIAL, sm.families.Binomial()),
        (QUASI_POISSON, sm.families.Poisson()),
    ],
)
def test_without_penalties_the_fit_is_maximum_likelihood(rng, family, expected_family):
    matrix = np.column_stack([rng.normal(size=(500, 2)), np.ones(500)])
    y = 1.0 * rng.binomial(1, expit(matrix @ [1, -0.5, 0.2]))
    fit = fit_generalized(y, matrix, [], family)
    expected = sm.GLM(y, matrix, expected_family).fit()
    np.testing.assert_allclose(fit.coefficients, expected.params, atol=1e-6)
    np.testing.assert_allclose(fit.inverse, expected.normalized_cov_params, rtol=1e-3)
    np.testing.assert_allclose(fit.edf, 1)


def test_a_gaussian_smooth_equals_the_additive_fit(rng):
    x = rng.uniform(-3, 3, 300)
    y = np.sin(x) + rng.normal(size=300) / 3
    design, matrix = build_smooth_matrix(x)
    fit = fit_generalized(y, matrix, [design], GAUSSIAN)
    expected = fit_additive(y, [design]).fitted_values
    np.testing.assert_allclose(fit.linear_predictor, expected, atol=1e-3)


def test_a_binomial_smooth_solves_its_penalized_score_equations(rng):
    x = rng.uniform(-3, 3, 2000)
    y = 1.0 * rng.binomial(1, expit(2 * np.sin(x)))
    design, matrix = build_smooth_matrix(x)
    fit = fit_generalized(y, matrix, [design], BINOMIAL)
    scores = (y - expit(fit.linear_predictor)) @ matrix
    np.testing.assert_allclose(scores, fit.penalty * fit.coefficients, atol=1e-3)
    assert np.abs(expit(fit.linear_predictor) - expit(2 * np.sin(x))).mean() < 0.03


def test_undersmoothing_keeps_curves_that_reml_would_remove(rng):
    x = rng.uniform(-3, 3, 300)
    y = x + rng.normal(size=300)
    design, matrix = build_smooth_matrix(x)
    fit = fit_generalized(y, matrix, [design], GAUSSIAN, undersmooths_first=True)
    assert fit_generalized(y, matrix, [design], GAUSSIAN).edf.sum() < 4 < fit.edf.sum() < 8
    expected = np.linalg.solve(matrix.T @ matrix + np.diag(fit.penalty), y @ matrix)
    np.testing.assert_allclose(fit.coefficients, expected, rtol=1e-5)


def test_a_prior_keeps_the_coefficients_finite_under_separation(rng):
    matrix = np.column_stack([rng.normal(size=100), np.ones(100)])
    y = 1.0 * (matrix[:, 0] > 0)
    fit = fit_generalized(y, matrix, [], BINOMIAL, np.array([1 / 25, 0]))
    assert 3 < fit.coefficients[0] < 30
