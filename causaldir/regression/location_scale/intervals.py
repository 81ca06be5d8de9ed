"""Censoring intervals of recorded values, and the monotonic transformations applied to them.

Each recorded value represents an interval: all the values that would be recorded as it.
"""

import numpy as np
from scipy.special import ndtri

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.levels import Levels

# A level is depleted if a point mass is near it, and has a significantly higher count.
_POINT_MASS_RADIUS = 1.26  # in ranks, as a multiple of the count of the point mass
_MIN_COUNT_Z = 2
_MIN_POINT_MASS_COUNT = 7  # no smaller count can exceed another by _MIN_COUNT_Z

# Skewness is measured by the ratio of the distances from the median to the outer quantiles.
_SKEW_QUANTILES = (0.05, 0.5, 0.95)
_MAX_TAIL_RATIO = 100
_SYMMETRIC_TAIL_RATIO = 0.75  # of the shorter distance to the longer
_MIN_LOG_ARGUMENT = 0.1  # relative to the argument at the quantile of the shorter tail


def compute_normal_edges(levels: Levels) -> Floats:
    """Compute the edges between the intervals of `levels`, on the scale of normal scores."""
    return ndtri(np.cumsum(levels.counts[:-1]) / len(levels.codes))


def compute_recorded_edges(levels: Levels) -> Floats:
    """Compute the edges between the intervals of `levels`, on the recorded scale.

    They are midpoints, except near a point mass that has absorbed rows from its neighbours, as ages
    that end in 0 do. There they are interpolated by rank, so its width matches its count.
    """
    values, counts = levels.values, levels.counts
    n = len(levels.codes)
    midpoints = (values[1:] + values[:-1]) / 2
    is_reliable = ~_find_depleted_levels(counts)
    if is_reliable.all():
        return midpoints
    ranks = levels.ranks.copy()
    # A point mass at either end is censored, so its value marks the inner side of its interval.
    ranks[0] = (counts[0] - counts[:2].min() / 2) / n
    ranks[-1] = 1 - (counts[-1] - counts[-2:].min() / 2) / n
    scores = ndtri(ranks[is_reliable])
    interpolated = np.interp(compute_normal_edges(levels), scores, values[is_reliable])
    return np.where(is_reliable[1:] & is_reliable[:-1], midpoints, interpolated)


def apply_soft_clip(values: Floats, low: float, high: float, softness: float) -> Floats:
    """Keep `values` between `low` and `high` unchanged, and compress the others logarithmically."""
    clipped = np.clip(values, low, high)
    return clipped + softness * np.arcsinh((values - clipped) / softness)


def remove_skew(levels: Levels) -> Floats | None:
    """Apply the shifted logarithm that puts the median midway between the 5% and 95% quantiles.

    Return None if `levels` is nearly symmetric already.
    """
    low, median, high = np.interp(_SKEW_QUANTILES, levels.ranks, levels.values)
    upper_tail = max(high - median, (median - low) / _MAX_TAIL_RATIO)
    lower_tail = max(median - low, (high - median) / _MAX_TAIL_RATIO)
    short_tail, long_tail = sorted((upper_tail, lower_tail))
    if short_tail >= _SYMMETRIC_TAIL_RATIO * long_tail:
        return None
    argument = 1 + (1 / lower_tail - 1 / upper_tail) * (levels.values - median)
    # Values near the logarithm's pole, or beyond it, follow its tangent and are then soft-clipped.
    min_argument = _MIN_LOG_ARGUMENT * (short_tail / long_tail)
    clipped = np.maximum(argument, min_argument)
    transformed = np.log(clipped) + np.arcsinh((argument - clipped) / min_argument)
    return np.sign(upper_tail - lower_tail) * transformed


def _find_depleted_levels(counts: Ints) -> Mask:
    """Find the interior levels that are significantly rarer than an interior level near in rank."""
    interior = counts[1:-1]
    mid_ranks = np.cumsum(interior) - interior / 2
    offsets = np.array([[-_POINT_MASS_RADIUS], [_POINT_MASS_RADIUS]])
    is_depleted = np.zeros(len(counts), bool)
    # Levels of equal count are processed together, and there are at most sqrt(2 n) such groups.
    for count in np.unique(interior[interior >= _MIN_POINT_MASS_COUNT]):
        starts, ends = np.searchsorted(mid_ranks, mid_ranks[interior == count] + offsets * count)
        sizes = ends - starts
        neighbors = np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)
        neighbor_counts = interior[neighbors]
        is_rarer = count - neighbor_counts > _MIN_COUNT_Z * np.sqrt(count + neighbor_counts)
        is_depleted[1 + neighbors[is_rarer]] = True
    return is_depleted
