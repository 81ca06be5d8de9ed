"""The likelihoods of many fits at once, against general-purpose optimisers and known entropies."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import log_softmax

from causaldir.discovery.likelihoods import (
    NORMAL_ENTROPY,
    compute_noise_gains,
    compute_ordinal_likelihoods,
    compute_transformation_likelihoods,
)
from causaldir.discovery.nodes import center_columns, encode_node

ROW_COUNT = 4000


def test_the_transformation_is_that_of_a_general_optimiser_and_undoes_an_exponential():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, ROW_COUNT)
    latent = x + 0.5 * rng.normal(size=ROW_COUNT)
    transformation = encode_node(np.exp(latent), False, center_columns, rng).transformation
    ramps, counts = transformation.ramps, transformation.counts
    residuals = center_columns(ramps - np.outer(x, np.polyfit(x, ramps, 1)[0]))
    products = residuals.T @ residuals
    _, (slopes,) = compute_transformation_likelihoods(products[None], transformation)

    def compute_loss(log_slopes):
        return np.exp(log_slopes) @ products @ np.exp(log_slopes) / 2 - counts @ log_slopes

    assert np.log(slopes) == pytest.approx(minimize(compute_loss, np.zeros(6)).x, abs=0.02)
    assert np.corrcoef(ramps @ slopes, latent)[0, 1] > 0.998


@pytest.mark.parametrize("level_count", [2, 5])
def test_the_binned_logit_is_close_to_the_maximum_likelihood(level_count):
    rng = np.random.default_rng(level_count)
    fitted = rng.normal(size=500)
    latent = 2 * fitted + rng.logistic(size=500)
    codes = np.digitize(latent, np.quantile(latent, np.arange(1, level_count) / (level_count + 1)))
    scores = np.linspace(-1, 1, level_count)

    def compute_loss(parameters):
        logits = parameters[0] * np.outer(fitted, scores) + parameters[1:]
        return -log_softmax(logits, axis=1)[range(500), codes].sum()

    expected = -minimize(compute_loss, np.zeros(level_count + 1)).fun
    assert compute_ordinal_likelihoods(fitted[None], codes, scores) == pytest.approx(
        expected, 0.015
    )


@pytest.mark.parametrize("distribution", [stats.norm(), stats.laplace(), stats.gamma(3)])
def test_the_gain_of_a_free_density_is_the_negentropy(distribution):
    residuals = distribution.rvs((1, ROW_COUNT), random_state=1) - distribution.mean()
    no_parents = np.empty((0, ROW_COUNT), np.uint8), np.empty((1, 0), bool)
    (gain,) = compute_noise_gains(residuals, np.zeros_like(residuals), *no_parents)
    expected = NORMAL_ENTROPY + np.log(distribution.std()) - distribution.entropy()
    assert gain / ROW_COUNT == pytest.approx(expected, abs=0.02)


def test_a_scale_that_follows_a_column_gains_only_in_the_fits_that_have_it_as_a_parent():
    rng = np.random.default_rng(0)
    bins = rng.integers(12, size=(1, ROW_COUNT), dtype=np.uint8)
    residuals = np.tile(np.exp(bins / 8) * rng.normal(size=ROW_COUNT), (2, 1))
    is_parent = np.array([[True], [False]])
    gains = compute_noise_gains(residuals, np.zeros_like(residuals), bins, is_parent) / ROW_COUNT
    assert gains[0] == pytest.approx(np.log(residuals.std()) - bins.mean() / 8, abs=0.02)
    assert gains[1] < gains[0] / 2
