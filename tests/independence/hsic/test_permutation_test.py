import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats

from causaldir import ArgumentError, CausaldirWarning, DataError, hsic_test, kernel_spec


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw_sample",
    [
        lambda rng: rng.normal(size=60),
        lambda rng: rng.standard_cauchy(60),
        lambda rng: rng.integers(0, 2, 30),
        lambda rng: rng.normal(size=(40, 2)),
    ],
    ids=["normal", "cauchy", "binary", "matrix"],
)
def test_type_one_error_is_controlled(draw_sample, rng, within_level):
    p_values = np.empty(500)
    for seed in range(500):
        x, y = draw_sample(rng), draw_sample(rng)
        p_values[seed] = hsic_test(x, y, n_permutations=99, seed=seed).p_value
    for alpha in (0.01, 0.05, 0.2):
        assert within_level(p_values <= alpha, alpha)
    assert (p_values <= 0.5).mean() > 0.3


def test_null_distribution_is_independent_of_container_type(base):
    expected = hsic_test(base.x, base.y, seed=1).null_distribution
    for x in (
        base.x.tolist(),
        base[["x"]],
        base[["x"]].to_numpy(),
        pl.Series(base.x),
        base.x.astype(str),
    ):
        assert hsic_test(x, base.y, seed=1).null_distribution == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("kernel_type", ["rbf", "matern", "linear"])
def test_statistic_is_invariant_to_large_offset(base, kernel_type):
    kernel = kernel_spec(kernel_type)
    original = hsic_test(base.x, base.y, kernel, kernel, seed=1)
    shifted = hsic_test(base.x + 1.7e9, base.y, kernel, kernel, seed=1)
    assert shifted.statistic == pytest.approx(original.statistic, rel=1e-6)


def test_polynomial_kernel_matches_dense_formula(rng):
    x, y = rng.normal(size=(50, 3)), rng.normal(size=(50, 1))
    kernel = kernel_spec("polynomial", degree=3, offset=0.5)
    centering = np.eye(50) - 1 / 50
    y_gram = centering @ (y @ y.T + 0.5) ** 3 @ centering
    # Three columns have 20 monomials, and twelve have too many for a feature map.
    for columns in (x, np.tile(x, 4)):
        x_gram = centering @ (columns @ columns.T + 0.5) ** 3 @ centering
        expected = np.vdot(x_gram, y_gram) / 50**2
        assert hsic_test(columns, y, kernel, kernel).statistic == pytest.approx(expected)


def test_incomplete_rows_are_dropped_and_result_is_json_serializable(base):
    result = hsic_test(base.x.where(base.index > 2), base.y, seed=1)
    assert (result.n, result.n_dropped, result.verdict) == (197, 3, "dependent")
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert result.tidy().p_value.tolist() == [1 / 501]
    complete = hsic_test(base.x[3:], base.y[3:], result.kernel_x, result.kernel_y)
    assert complete.statistic == result.statistic


def test_default_kernel_uses_linear_memory(rng):
    x, y = rng.standard_t(2, (2, 30_000))
    hsic_test(x[:50], y[:50])
    tracemalloc.start()
    hsic_test(x, y, n_permutations=19)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2000 * 30_000


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: hsic_test(x[:50], x[:40]), DataError, "must match"),
        (lambda x: hsic_test(x[:9], x[:9]), DataError, "at least 10"),
        (lambda x: hsic_test(pd.Series(0 * x, name="dose"), x), DataError, "'dose' is constant"),
        (lambda x: hsic_test("x", "y"), DataError, "must be a vector"),
        (lambda x: hsic_test(x, x, kernel_spec("matern")), DataError, "limited to 10,000 rows"),
        (lambda x: hsic_test(x * 1e150, x, kernel_spec("linear")), DataError, "Rescale"),
        (lambda x: hsic_test(x, x, n_permutations=10**6), ArgumentError, "exceeds the limit"),
        (lambda x: hsic_test(x, x, "rbf"), ArgumentError, "kernel_spec"),
        (lambda x: kernel_spec("gaussian"), ArgumentError, '"rbf"'),
        (lambda x: kernel_spec(bandwidth=0), ArgumentError, "positive"),
        (lambda x: kernel_spec(nu=2), ArgumentError, "0.5, 1.5 or 2.5"),
    ],
)
def test_invalid_input_raises_specific_error(call, error, message, rng):
    with pytest.raises(error, match=message):
        call(rng.normal(size=20_000))


def test_series_with_different_indexes_are_rejected(base):
    for x in (base.x, base[["x"]]):
        with pytest.raises(DataError, match="different indexes"):
            hsic_test(x, base.y.sort_values())


def test_verdict_compares_pvalue_with_alpha(rng):
    x, y = rng.normal(size=(2, 50))
    p_value = hsic_test(x, y, seed=1).p_value
    verdicts = [hsic_test(x, y, alpha=alpha, seed=1).verdict for alpha in (p_value, 0.99 * p_value)]
    assert verdicts == ["dependent", "undecided"]


@pytest.mark.parametrize(
    ("kernel_type", "container", "matrix_argument"),
    [
        ("rbf", np.asarray, "x"),
        ("matern", pd.DataFrame, "y"),
        ("linear", pl.DataFrame, "x"),
        ("polynomial", np.asarray, "y"),
    ],
)
def test_unequal_scales_withhold_the_null_result(kernel_type, container, matrix_argument, rng):
    large, small, noise = rng.normal(size=(3, 80))
    large[0] = np.nan
    matrix, vector = container(np.column_stack([1e4 * large, small])), small + noise / 2
    x, y = (matrix, vector) if matrix_argument == "x" else (vector, matrix)
    kernel = kernel_spec(kernel_type)
    with pytest.warns(CausaldirWarning, match=f"columns of `{matrix_argument}` differ"):
        result = hsic_test(x, y, kernel, kernel, 199, seed=1)
    unchecked = hsic_test(x, y, kernel, kernel, 199, seed=1, check=False)
    assert (result.statistic, result.p_value) == (unchecked.statistic, unchecked.p_value)
    assert (result.verdict, result.reason_code) == ("undecided", "unequal_scales")
    assert "no relationship" not in str(result)
    hint = result.notes[0].split("Standardise them: ")[1].removesuffix(".")
    namespace = {"hsic_test": hsic_test, "scipy": scipy, "numpy": np, "x": x, "y": y}
    assert eval(hint, namespace).verdict == "dependent"


def test_unequal_scales_do_not_affect_an_independent_pair(rng):
    x, y = rng.normal(size=(100, 2)) * [1e4, 1], rng.normal(size=100)
    assert hsic_test(x, y, seed=1) == hsic_test(x, y, seed=1, check=False)
