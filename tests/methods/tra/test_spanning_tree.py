import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from causaldir.core.ties import find_canonical_order
from causaldir.methods.ranks import compute_ordinal_ranks
from causaldir.methods.tra.spanning_tree import compute_persistence, find_short_edges

CLOUD_GENERATORS = {
    "uniform": lambda rng, n: rng.random((n, 2)),
    "ranks": lambda rng, n: np.column_stack([np.arange(n), rng.permutation(n)]) / n,
    "lattice with duplicates": lambda rng, n: rng.integers(0, 8, (n, 2)) / 8,
    "curve": lambda rng, n: rng.random((n, 1)) ** [1, 3],
    "vertical line": lambda rng, n: rng.random((n, 2)) * [0, 1],
    "identical points": lambda rng, n: np.zeros((n, 2)),
    "far outlier": lambda rng, n: np.vstack([rng.random((n - 1, 2)), [0.5, 1e9]]),
}


def compute_dense_tree_lengths(points):
    """Compute the sorted edge lengths of the minimum spanning tree of `points`, with SciPy."""
    # SciPy treats a zero as a missing edge. Adding 1 to every length does not change the tree.
    return np.sort(minimum_spanning_tree(squareform(pdist(points) + 1)).data) - 1


@pytest.mark.parametrize("kind", CLOUD_GENERATORS)
def test_short_edges_match_scipys_spanning_tree(kind, rng):
    for _ in range(25):
        points = CLOUD_GENERATORS[kind](rng, int(rng.integers(2, 150)))
        points = points[np.argsort(points[:, 0])]
        high = 10 ** rng.uniform(-2.5, 0.5)
        low, expected = high * rng.random(), compute_dense_tree_lengths(points)
        endpoints, lengths = find_short_edges(*points.T, high)
        assert lengths == pytest.approx(expected[expected < high], abs=1e-12)
        assert lengths == pytest.approx(
            np.hypot(*(points[endpoints[:, 0]] - points[endpoints[:, 1]]).T)
        )
        expected_persistence = (expected.clip(low, high) - low).mean() / (high - low)
        persistence = compute_persistence(points[:, 0].copy(), points[None, :, 1], low, high)
        assert persistence == pytest.approx(expected_persistence, abs=1e-9)


def test_ties_are_ranked_by_priority(rng):
    values, priority = rng.integers(0, 9, (4, 300)).astype(float), rng.permutation(300)
    expected = [np.argsort(np.lexsort([np.argsort(priority), row])) for row in values]
    assert np.array_equal(compute_ordinal_ranks(values, priority), expected)


def test_canonical_order_is_invariant_to_row_order_units_and_a_swap(rng):
    x, y = rng.integers(0, 6, (2, 80)).astype(float)
    order, is_y_first = find_canonical_order(x, y)
    permutation = rng.permutation(80)
    swapped_order, is_x_first = find_canonical_order(7 * y[permutation], x[permutation] - 3)
    assert is_y_first != is_x_first
    assert np.array_equal(
        [x[order], y[order]], [x[permutation][swapped_order], y[permutation][swapped_order]]
    )
