"""Tests of linear-Gaussian pairs that are rounded, and of discrete pairs that resemble them."""

import numpy as np
import pytest

from causaldir import orient
from causaldir.decision.rounding import impute_unrounded_pair
from causaldir.preprocessing.loading import load_pair

DRAW_COUNT = 10


def round_to_step(values, step):
    return step * np.round(values / step)


def count_linear_gaussian(draw_data, **options):
    results = [
        orient(draw_data(), "y ~ x", seed=1, n_subsamples=5, **options) for _ in range(DRAW_COUNT)
    ]
    return sum(result.reason_code == "linear_gaussian" for result in results)


@pytest.mark.parametrize("method", ["igci", "cdci"])
@pytest.mark.parametrize(
    ("row_count", "noise", "round_x", "round_y"),
    [
        (500, 1, np.round, np.asarray),
        (150, 1.5, lambda x: round_to_step(x, 0.5), lambda y: y.round(2)),
        (1000, 0.2, lambda x: round_to_step(x, 0.7), lambda y: round_to_step(y, 0.4)),
        (500, 1, lambda x: (2.54 * np.round(67 + 2 * x)).round().astype("float32"), np.asarray),
    ],
    ids=["one-column", "weak-relation", "little-noise", "converted-units"],
)
def test_a_rounded_pair_is_linear_gaussian(method, row_count, noise, round_x, round_y, rng):
    def draw_data():
        x, errors = rng.normal(size=(2, row_count))
        return {"x": round_x(x), "y": round_y(x + noise * errors)}

    assert count_linear_gaussian(draw_data, method=method) >= DRAW_COUNT - 2


def test_a_rounded_pair_with_a_covariate_is_linear_gaussian(rng):
    def draw_data():
        z, x, errors = rng.normal(size=(3, 500))
        return {"x": np.round(x + z), "y": x + errors - z, "z": z}

    assert count_linear_gaussian(draw_data, method="igci", adjust="~ z") >= DRAW_COUNT - 2


@pytest.mark.parametrize(
    "draw_cause",
    [
        lambda rng: rng.normal(3, 1, 300).round().clip(1, 5),
        lambda rng: rng.normal(4, 1.2, 300).round().clip(1, 7),
        lambda rng: rng.poisson(5, 300),
        lambda rng: rng.negative_binomial(8, 0.5, 300),
        lambda rng: rng.choice([0, 10, 20, 30, 40], 300),
        lambda rng: rng.uniform(20, 40, 300).round(),
    ],
    ids=["five-point", "seven-point", "count", "overdispersed", "dose", "uniform"],
)
def test_a_discrete_cause_is_not_linear_gaussian(draw_cause, rng):
    def draw_data():
        x = draw_cause(rng)
        return {"x": x, "y": x / x.std() + rng.normal(size=len(x))}

    assert count_linear_gaussian(draw_data) == 0


def test_rounding_does_not_hide_curvature(rng):
    def draw_data():
        x, errors = rng.normal(size=(2, 500))
        return {"x": round_to_step(x, 0.5), "y": np.tanh(x) + errors / 2}

    assert count_linear_gaussian(draw_data) <= 1


def test_imputation_is_invariant_to_units_row_order_and_swapping(rng):
    x, errors = rng.normal(size=(2, 200))
    x, y = x.round(), (x + errors).round(1)
    order = rng.permutation(len(x))
    expected, actual = (
        impute_unrounded_pair(load_pair(data, "y ~ x", None).build_sample())
        for data in ({"x": x, "y": y}, {"x": 1e6 * y[order], "y": 32 - 1.8 * x[order]})
    )
    np.testing.assert_allclose(actual, expected, atol=1e-6)
