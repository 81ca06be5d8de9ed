"""The exact HSIC permutation test (Gretton et al. 2008), on R's random stream."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.parallel import split_count
from causaldir.core.r_random import RRandomStream
from causaldir.core.sampling import Sampling
from causaldir.core.threads import ThreadPool
from causaldir.independence.hsic.bandwidth import compute_median_distance
from causaldir.independence.hsic.features import (
    KernelFeatures,
    compute_features,
    compute_unrotated_features,
    has_feature_map,
)
from causaldir.independence.hsic.kernels import Kernel
from causaldir.independence.hsic.outer_products import TILE
from causaldir.independence.hsic.permuted_sums import (
    ACCUMULATION_LENGTH,
    sum_permuted_features,
    sum_permuted_matrices,
)
from causaldir.independence.monte_carlo import compute_monte_carlo_pvalue

# A batch of permutations covers this many rows of features, or entries of dense matrices.
_BATCH_ROWS = 2**17
_DENSE_BATCH_ENTRIES = 16 * _BATCH_ROWS
_TIE_TOLERANCE = 1e-10  # tied data give tied statistics, which rounding error must not order
_FLOAT32_ROUNDOFF = 2.0**-24

# The truncation error that screening allows, as a fraction of the null mean. Null sums average n,
# and their density decays exponentially above that. The fewer lie near the observed sum, the less
# precision the comparison needs, so the tolerance grows with the excess over _NULL_TAIL_START.
_MIN_TRUNCATION_TOLERANCE = 0.04
_NULL_TAIL_START, _MAX_EXCESS = 1.3, 10


def is_dense_test(x: Floats, y: Floats, kernel_x: Kernel, kernel_y: Kernel) -> bool:
    """Return whether the test needs kernel matrices, and so O(n^2) time and memory, not O(n)."""
    return not (has_feature_map(kernel_x, x.shape[1]) and has_feature_map(kernel_y, y.shape[1]))


def compute_gaussian_hsic(x: Floats, y: Floats) -> float:
    """Compute the HSIC of the vectors `x` and `y`, under Gaussian kernels of median bandwidth."""
    stream = RRandomStream.from_seed(1)
    features = []
    for points in (x[:, None], y[:, None]):
        kernel = Kernel(bandwidth=compute_median_distance(points, stream))
        features.append(compute_unrotated_features(kernel, points))
    a, b = features
    identity = np.arange(len(x), dtype=np.int32)
    return float(_sum_features(a, b, identity[None])[0]) * a.scale * b.scale / len(x) ** 2


class HsicStatistic:
    """The statistic trace(HKH HLH) / n^2 of `x` and `y`, and its permutation distribution."""

    def __init__(
        self,
        x: Floats,
        y: Floats,
        kernels: tuple[Kernel, Kernel],
        sampling: Sampling,
        pool: ThreadPool,
    ) -> None:
        self._n = n = len(x)
        self._sampling = sampling
        self._pool = pool
        self._identity = np.arange(n, dtype=np.int32)
        self._compute_sums: Callable[[Ints], Floats]
        if is_dense_test(x, y, *kernels):
            matrices = pool.map_tasks(Kernel.compute_centered_matrix, kernels, (x, y))
            self._compute_sums = partial(sum_permuted_matrices, *matrices)
            self._scale = n**-2.0
            self._batch_size = _DENSE_BATCH_ENTRIES // n**2
        else:
            a, b = pool.select_map(n)(compute_features, kernels, (x, y))
            self._features = a, b
            self._compute_sums = partial(_sum_features, a, b)
            self._scale = a.scale * b.scale / n**2
            self._batch_size = _BATCH_ROWS // n
        self._observed_sum = float(self._compute_sums(self._identity[None])[0])
        self._threshold = self._observed_sum - _TIE_TOLERANCE * abs(self._observed_sum)
        self.statistic = float(self._observed_sum * self._scale)

    def run_test(self, stream: RRandomStream, permutation_count: int) -> tuple[float, Floats]:
        """Compute the p-value, and the statistic under each permutation."""
        batches = self._map_permutations(self._compute_sums, stream, permutation_count)
        sums = np.concatenate(list(batches))
        exceedance_count = int((sums >= self._threshold).sum())
        return compute_monte_carlo_pvalue(exceedance_count, permutation_count), sums * self._scale

    def start_test(self, stream: RRandomStream, permutation_count: int) -> Callable[[], float]:
        """Start computing the p-value of `run_test`, and return a function that waits for it.

        This is several times faster, and needs kernels with feature maps. Each permutation is
        first screened in single precision on the leading axes alone. The error of that has a
        strict bound, and only sums within it of the threshold are computed in full.
        """
        n, threshold = self._n, self._threshold
        a, b = self._features
        bound_a, bound_b = a.eigenvalue_bound, b.eigenvalue_bound
        excess = min(max(self._observed_sum / n - _NULL_TAIL_START, 0), _MAX_EXCESS)
        min_tolerance = _MIN_TRUNCATION_TOLERANCE * n
        max_tolerance = max(self._observed_sum / 3, min_tolerance)
        tolerance = min(min_tolerance * math.exp(2 * excess), max_tolerance)
        truncated_b, loss_b = b.truncate_core(tolerance / 2 / (bound_a or 1), TILE)
        max_loss_a = (tolerance - loss_b * bound_a) / (bound_b or 1)
        truncated_a, loss_a = a.truncate_core(max_loss_a, TILE // 4)
        rounding_error = (ACCUMULATION_LENGTH + 4) * _FLOAT32_ROUNDOFF * n
        upper_limit = (math.sqrt(max(threshold, 0)) + rounding_error) ** 2
        truncated_threshold = max(threshold - loss_a * bound_b - loss_b * bound_a, 0)
        lower_limit = max(math.sqrt(truncated_threshold) - rounding_error, 0) ** 2

        def compute_screened_sums(permutations: Ints) -> Floats:
            sums = _sum_features(truncated_a, truncated_b, permutations)
            is_ambiguous = (sums >= lower_limit) & (sums <= upper_limit)
            if is_ambiguous.any():
                sums[is_ambiguous] = self._compute_sums(permutations[is_ambiguous])
            return sums

        batches = self._map_permutations(compute_screened_sums, stream, permutation_count)

        def wait_for_pvalue() -> float:
            exceedance_count = sum(int((sums >= threshold).sum()) for sums in batches)
            return compute_monte_carlo_pvalue(exceedance_count, permutation_count)

        return wait_for_pvalue

    def _map_permutations(
        self, compute_sums: Callable[[Ints], Floats], stream: RRandomStream, permutation_count: int
    ) -> Iterator[Floats]:
        """Apply `compute_sums` to batches of permutations, in the thread pool.

        Each batch has a separate segment of `stream`, so the thread count cannot affect the result.
        """
        counts = split_count(permutation_count, self._batch_size)
        substreams = (stream.split_stream(count * (self._n - 1)) for count in counts)

        def run_batch(substream: RRandomStream, count: int) -> Floats:
            permutations = substream.draw_permutations(self._identity, count)
            return compute_sums(self._sampling.restrict_permutations(permutations))

        return self._pool.map_tasks(run_batch, substreams, counts)


def _sum_features(a: KernelFeatures, b: KernelFeatures, permutations: Ints) -> Floats:
    return sum_permuted_features((a.core, a.width, a.tail), (b.core, b.width, b.tail), permutations)
