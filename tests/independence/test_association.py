import numpy as np
import pytest

from causaldir.core.levels import find_levels
from causaldir.independence.association import compute_rank_polynomials, compute_rank_pvalue

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, 300))
COLUMNS = {
    "heavy-tailed": RNG.standard_cauchy(300),
    "three values": np.arange(300) % 3.0,
    "mostly zero": np.where(np.arange(300) < 15, X, 0),
    "nearly all zero": np.where(np.arange(300) < 3, X, 0),
}


def build_polynomials(values):
    return compute_rank_polynomials(find_levels(values))


@pytest.mark.parametrize("name", COLUMNS)
def test_polynomials_are_orthonormal(name):
    scores = build_polynomials(COLUMNS[name]).row_values
    assert scores @ scores.T / 300 == pytest.approx(np.eye(len(scores)), abs=1e-9)
    assert scores.mean(axis=1) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("name", COLUMNS)
def test_type_one_error_is_controlled_under_permutation(name):
    rng = np.random.default_rng(1)
    x = build_polynomials(COLUMNS[name])
    permuted = (build_polynomials(rng.permutation(COLUMNS[name])) for _ in range(500))
    p_values = np.array([compute_rank_pvalue(x, y) for y in permuted])
    assert np.mean(p_values <= 0.05) < 0.07
    assert np.mean(p_values <= 0.01) < 0.02


@pytest.mark.parametrize(
    "y",
    [X + NOISE, X**2 + NOISE, X * NOISE, np.sin(4 * X) + NOISE / 3],
    ids=["linear", "quadratic", "heteroscedastic", "periodic"],
)
def test_dependence_is_detected_symmetrically(y):
    first, second = build_polynomials(X), build_polynomials(y)
    p_value = compute_rank_pvalue(first, second)
    assert p_value < 1e-6
    assert compute_rank_pvalue(second, first) == pytest.approx(p_value, rel=1e-9, abs=0)


def test_only_untied_columns_reuse_cached_polynomials(rng):
    x, y = rng.normal(size=(2, 300))
    first, second, tied = map(build_polynomials, (x, y, y.round(2)))
    assert first.level_values is second.level_values
    for polynomials in (first, second, tied):
        scores = polynomials.row_values
        assert scores @ scores.T / 300 == pytest.approx(np.eye(7), abs=1e-10)
