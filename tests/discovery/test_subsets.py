"""The regressions on every subset, against one least-squares fit for each."""

import numpy as np
import pytest
from scipy.special import logsumexp

from causaldir.discovery.subsets import find_best_subsets, fit_subsets, sum_over_subsets


@pytest.mark.parametrize("seed", range(5))
def test_every_subset_matches_a_direct_ridge_regression(seed):
    rng = np.random.default_rng(seed)
    requirements = np.append(rng.integers(0, 16, 8), [1, 2, 4, 8])
    precisions = rng.uniform(0.1, 5, len(requirements))
    matrix = rng.normal(size=(40, 14)) + rng.normal(size=(40, 1))
    predictors, responses = matrix[:, :12], matrix[:, 12:]
    fits = fit_subsets(matrix.T @ matrix, requirements, precisions, np.ones(16, bool), 100)
    for mask in range(16):
        is_used = requirements & ~mask == 0
        design, prior = predictors[:, is_used], np.diag(precisions[is_used])
        slopes = np.linalg.solve(design.T @ design + prior, design.T @ responses)
        log_determinant = (
            np.linalg.slogdet(design.T @ design + prior)[1] - np.linalg.slogdet(prior)[1]
        )
        assert fits.log_determinants[mask] == pytest.approx(log_determinant)
        assert fits.cross_products[mask] == pytest.approx(
            responses.T @ (responses - design @ slopes)
        )
        assert fits.coefficients[mask, is_used] == pytest.approx(slopes[:, 0])
        assert not fits.coefficients[mask, ~is_used].any()


def test_a_subset_with_too_many_columns_or_that_is_not_selected_is_omitted():
    is_fitted = np.arange(8) != 5
    fits = fit_subsets(np.eye(5), np.array([1, 2, 2, 4]), np.ones(4), is_fitted, 3)
    assert np.flatnonzero(np.isinf(fits.log_determinants)).tolist() == [5, 7]


def test_sums_and_maxima_over_subsets_match_enumeration():
    values = np.random.default_rng(0).normal(size=32)
    values[[3, 20]] = -np.inf
    subsets = [[subset for subset in range(32) if subset & ~mask == 0] for mask in range(32)]
    assert sum_over_subsets(values) == pytest.approx([logsumexp(values[each]) for each in subsets])
    assert find_best_subsets(values).tolist() == [each[values[each].argmax()] for each in subsets]
