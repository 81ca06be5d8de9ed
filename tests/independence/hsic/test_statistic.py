import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from causaldir.core.r_random import RRandomStream
from causaldir.core.sampling import Sampling
from causaldir.core.threads import create_thread_pool
from causaldir.independence.hsic.bandwidth import compute_median_distance
from causaldir.independence.hsic.kernels import Kernel
from causaldir.independence.hsic.statistic import HsicStatistic
from causaldir.regression.linear_gaussian import compute_shapiro_pvalue

SAMPLERS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "counts": lambda rng, n: rng.poisson(1, n).astype(float),
    "zero-inflated": lambda rng, n: rng.lognormal(0, 3, n) * (np.arange(n) % 5 == 0),
    "outlier": lambda rng, n: np.append(rng.normal(size=n - 1), 1e12),
}


def compute_dense_statistics(x, y, kernels, seed, permutation_count):
    """Compute the observed statistic and then the permuted ones, from the n-by-n matrices."""
    n = len(x)
    centering = np.eye(n) - 1 / n
    x_gram, y_gram = (
        centering @ np.exp(-(squareform(pdist(points / kernel.bandwidth)) ** 2) / 2) @ centering
        for points, kernel in zip((x, y), kernels, strict=True)
    )
    identity = np.arange(n, dtype=np.int32)
    permutations = RRandomStream.from_seed(seed).draw_permutations(identity, permutation_count)
    sums = [np.vdot(x_gram, y_gram[np.ix_(order, order)]) for order in (identity, *permutations)]
    return np.array(sums) / n**2


@pytest.mark.parametrize("bandwidth_factor", [1, 0.02, 30])
@pytest.mark.parametrize("y_distribution", ["normal", "cauchy", "counts"])
@pytest.mark.parametrize("x_distribution", SAMPLERS)
def test_feature_maps_match_dense_matrices(x_distribution, y_distribution, bandwidth_factor, rng):
    n = int(rng.integers(30, 250))
    x = SAMPLERS[x_distribution](rng, n)[:, None]
    y = SAMPLERS[y_distribution](rng, n)[:, None]
    kernels = tuple(
        Kernel(bandwidth=bandwidth_factor * compute_median_distance(points, None))
        for points in (x, y)
    )
    observed, *expected_null = compute_dense_statistics(x, y, kernels, 4, 99)
    with create_thread_pool() as pool:
        hsic = HsicStatistic(x, y, kernels, Sampling(n), pool)
        p_value, actual_null = hsic.run_test(RRandomStream.from_seed(4), 99)
        assert hsic.start_test(RRandomStream.from_seed(4), 99)() == p_value
    assert hsic.statistic == pytest.approx(observed, rel=1e-8)
    assert actual_null == pytest.approx(expected_null, rel=1e-8)
    assert p_value == (1 + sum(value >= observed * (1 - 1e-10) for value in expected_null)) / 100


@pytest.mark.parametrize("distribution", ["normal", "cauchy"])
@pytest.mark.parametrize("slope", [0, 0.02, 0.05, 1])
def test_single_precision_screening_preserves_pvalue(distribution, slope, rng):
    x = SAMPLERS[distribution](rng, 4000)[:, None]
    y = slope * x + SAMPLERS[distribution](rng, 4000)[:, None]
    with create_thread_pool() as pool:
        hsic = HsicStatistic(x, y, (Kernel(), Kernel()), Sampling(4000), pool)
        expected, _ = hsic.run_test(RRandomStream.from_seed(1), 400)
        assert hsic.start_test(RRandomStream.from_seed(1), 400)() == expected


@pytest.mark.parametrize("distribution", SAMPLERS)
def test_median_distance_matches_brute_force(distribution, rng):
    for n in rng.integers(10, 400, 20):
        points = SAMPLERS[distribution](rng, n)[:, None]
        distances = np.sort(pdist(points, "cityblock"))
        distances = distances[distances > 0]
        assert compute_median_distance(points, None) == distances[len(distances) // 2]


def test_bandwidth_keeps_units_when_subsample_is_constant():
    points = np.zeros((100_000, 1))
    points[:2, 0] = 1e-9, 2e-9
    assert compute_median_distance(points, RRandomStream.from_seed(1)) == 1e-9


@pytest.mark.parametrize("n", [20, 21, 300, 5000])
def test_shapiro_pvalue_matches_scipy_at_any_scale(n, rng):
    values = rng.standard_t(12, n)
    expected = stats.shapiro(values).pvalue
    assert compute_shapiro_pvalue(values * 1e-22) == pytest.approx(expected, rel=1e-3)
