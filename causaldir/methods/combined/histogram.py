"""The features of a column's histogram, which a small change of precision leaves unchanged.

Ties and gaps depend on the digits that were recorded. Here each level is first spread over one
grid step, and the histogram is smoothed over a fixed fraction of the standard deviation. What
remains is coarser than rounding: clusters of rows, point masses, and the even counts of a design.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.levels import Levels

_BIN_COUNT = 257  # odd, so that no level of an even grid lies on an edge
_GROUP_BIN_WIDTH = 0.171  # this and the next two are in robust standard deviations
_MAX_DISTANCE = 8.13  # from the median; values beyond it are outside the histogram
_BANDWIDTHS = np.array([1 / 12, 1 / 6, 1 / 3, 2 / 3])
# Each comparison of a fine with a coarse smooth, as indices of `_BANDWIDTHS`.
_FINE, _COARSE = np.array([[0, 1, 2, 0], [1, 2, 3, 2]])
_QUANTILE_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_NORMAL_IQR, _MAX_DECILE_RANGE = 1.35, 3.2  # the second applies if most rows are nearly tied
_MIN_WINDOW_COUNT = 0.05  # the expected rows in a smoothing window, below which it is empty


class Histogram(NamedTuple):
    """The counts of a column in `_BIN_COUNT` equal bins."""

    counts: Floats
    bins_per_std: float
    level_groups: Ints
    """For each level, the index of a wider bin, within which rows count as nearly tied."""


def build_histogram(levels: Levels) -> Histogram:
    """Bin `levels`, after spreading the rows of each level evenly over the smallest gap."""
    values = levels.values
    half_step = (values[1:] - values[:-1]).min() / 2
    cumulative_counts = levels.counts.cumsum()
    points = np.column_stack([values - half_step, values + half_step]).ravel()
    cdf = np.column_stack([cumulative_counts - levels.counts, cumulative_counts]).ravel()
    # Mid-ranks give quantiles that mirror exactly when the column changes sign.
    q10, q25, median, q75, q90 = np.interp(_QUANTILE_LEVELS, levels.ranks, values).tolist()
    std = max((q75 - q25) / _NORMAL_IQR, (q90 - q10) / _MAX_DECILE_RANGE)
    low = max(points[0], median - _MAX_DISTANCE * std)
    high = min(points[-1], median + _MAX_DISTANCE * std)
    edges = low + (high - low) / _BIN_COUNT * np.arange(_BIN_COUNT + 1)
    edge_cdf = np.interp(edges, points, cdf)
    groups = np.rint((values.clip(low, high) - median) / (_GROUP_BIN_WIDTH * std)).astype(np.intp)
    return Histogram(
        edge_cdf[1:] - edge_cdf[:-1], _BIN_COUNT * std / (high - low), groups - groups[0]
    )


def compute_histogram_features(histogram: Histogram, n: int) -> dict[str, float]:
    """Compare finer with coarser smooths of the `histogram` of `n` rows."""
    counts, bins_per_std, _ = histogram
    cosines, frequencies = _get_cosine_basis()
    bandwidths = _BANDWIDTHS * bins_per_std
    # A Gaussian kernel that is reflected at both ends is diagonal in the cosine basis.
    gains = np.exp(-0.5 * (bandwidths[:, None] * frequencies) ** 2)
    smooths = np.maximum((gains * (cosines @ counts)) @ cosines, 0)
    floors = _MIN_WINDOW_COUNT / bandwidths[_COARSE, None]
    fine, coarse = smooths[_FINE], smooths[_COARSE]
    # Each term has mean 1 if the counts are Poisson around the coarse smooth.
    variances = ((gains[_FINE] - gains[_COARSE]) ** 2).mean(axis=1)
    chi_squares = (fine - coarse) ** 2 / (coarse + floors) / variances[:, None]
    totals = chi_squares.sum(axis=1)
    expected = np.minimum(1, 2 * bandwidths[_COARSE, None] * coarse).sum(axis=1)
    typical = (np.sqrt(chi_squares) * coarse).sum(axis=1) / n
    by_comparison = {
        "dispersion": np.log(totals / expected + 0.05),
        "excess": np.arcsinh(20 * (totals - expected) * variances / n),
        "typical_dispersion": np.log(typical + 0.1),
    }
    features = {
        f"{name}_{index}": value
        for name, values in by_comparison.items()
        for index, value in enumerate(values.tolist())
    }
    finest, reference = smooths[0], smooths[2]
    ratios = (finest + floors[-1]) / (reference + floors[-1])
    density_scale = bins_per_std / n
    low_end, high_end = sorted([finest[0] * density_scale, finest[-1] * density_scale])
    return features | {
        "peak": math.log(finest.max() * density_scale),
        "peak_ratio": math.log((finest / (reference + 1 / bandwidths[2])).max()),
        "divergence": counts @ np.log(ratios) / n,
        "lower_end_density": math.log(low_end + 0.01),
        "higher_end_density": math.log(high_end + 0.01),
    }


@cache
def _get_cosine_basis() -> tuple[Floats, Floats]:
    """Return the orthonormal DCT-II matrix, and the frequency of each row in radians per bin."""
    frequencies = np.pi / _BIN_COUNT * np.arange(_BIN_COUNT)
    cosines = np.cos(np.outer(frequencies, np.arange(_BIN_COUNT) + 0.5))
    return cosines / np.linalg.norm(cosines, axis=1, keepdims=True), frequencies
