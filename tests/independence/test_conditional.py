"""The level and the power of the conditional independence test, for every type of variable."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import chi2_contingency

from causaldir.independence.conditional import compute_association_pvalue
from causaldir.independence.products import select_products
from causaldir.preprocessing.loading import load_pair

LEVELS = np.array(list("abcd"))
DRAW_BY_TYPE = {
    "continuous": lambda mean, rng: mean + rng.normal(size=len(mean)),
    "count": lambda mean, rng: rng.poisson(np.logaddexp(0, mean)),
    "binary": lambda mean, rng: rng.random(len(mean)) < expit(mean),
    "nominal": lambda mean, rng: LEVELS[
        np.digitize(mean + rng.logistic(size=len(mean)), [-1, 0, 1])
    ],
}


def compute_pvalue(data, adjust=None):
    return compute_association_pvalue(load_pair(data, "x", "y", adjust).build_sample())


def draw_confounded_pair(x_type, y_type, rng, effect=0.0, row_count=400):
    """Draw a pair whose confounders act through a curve and a product."""
    a, b = rng.normal(size=(2, row_count))
    mean, shared_noise = np.sin(2 * a) + a * b, effect * rng.normal(size=row_count)
    x, y = (DRAW_BY_TYPE[name](mean + shared_noise, rng) for name in (x_type, y_type))
    return {"x": x, "y": y, "a": a, "b": b}


@pytest.mark.parametrize(
    "types",
    [
        ("continuous", "continuous"),
        ("binary", "continuous"),
        ("binary", "binary"),
        ("nominal", "count"),
        ("nominal", "nominal"),
    ],
)
def test_curves_and_products_of_covariates_are_not_association(rng, types):
    p_values = [
        compute_pvalue(draw_confounded_pair(*types, rng), "~ s(a) + s(b)") for _ in range(30)
    ]
    assert np.count_nonzero(np.less(p_values, 0.05)) <= 5
    assert compute_pvalue(draw_confounded_pair(*types, rng, effect=2), "~ s(a) + s(b)") < 0.001


def test_the_selected_product_is_the_one_that_least_squares_finds(rng):
    a, b, c, noise = rng.normal(size=(4, 500))
    b, c = b.clip(-3, 3), c.clip(-3, 3)
    data = {"x": noise, "y": a + 2 * b * c + noise, "a": a, "b": b, "c": c}
    covariates = load_pair(data, "x", "y", "~ a + b + c").build_sample().covariates
    design = np.column_stack([np.ones(500), a, b, c])
    expected = b * c - design @ np.linalg.lstsq(design, b * c, rcond=None)[0]
    products = select_products(covariates, [data["y"][:, None]], max_count=3)
    np.testing.assert_allclose(products, expected[:, None] / np.linalg.norm(expected), atol=1e-10)
    assert select_products(covariates, [noise[:, None]], max_count=3).size == 0


def test_a_curved_product_of_covariates_is_not_association(rng):
    def draw_pvalue():
        a, b, x, y = rng.normal(size=(4, 500))
        mean = np.tanh(a) * (b**2 - 1)
        return compute_pvalue({"x": mean + x, "y": mean + y, "a": a, "b": b}, "~ s(a) + s(b)")

    assert sum(draw_pvalue() < 0.05 for _ in range(20)) <= 4


def test_a_rare_exposure_is_detected(rng):
    for _ in range(10):
        z, is_exposed = rng.normal(size=500), np.arange(500) < 8
        data = {"x": is_exposed, "y": z + 5 * is_exposed + rng.normal(size=500), "z": z}
        assert compute_pvalue(data, "~ s(z)") < 0.01


def test_two_rare_events_are_not_associated_by_chance(rng):
    def draw_pvalue():
        x, y = (rng.permutation(400) < 10 for _ in range(2))
        return compute_pvalue({"x": x, "y": y, "z": rng.normal(size=400)}, "~ z")

    assert np.mean([draw_pvalue() < 0.05 for _ in range(100)]) <= 0.1


def test_two_nominal_variables_agree_with_the_chi_square_test(rng):
    for copy_probability in (0.0, 0.15):
        x, y = rng.choice(LEVELS, (2, 2000))
        y = np.where(rng.random(2000) < copy_probability, x, y)
        table = [[np.sum((x == a) & (y == b)) for a in LEVELS] for b in LEVELS]
        expected = chi2_contingency(table).pvalue
        assert (
            (compute_pvalue({"x": x, "y": y}) < 0.01) == (expected < 0.01) == (copy_probability > 0)
        )
