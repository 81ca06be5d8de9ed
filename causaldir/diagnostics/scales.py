"""The scale of measurement and the design that a column's values suggest."""

import numpy as np

from causaldir.core.levels import MAX_RATING_LEVELS, Levels, compute_balance
from causaldir.core.variable import Variable

_MAX_COUNT_MEAN = 12  # a count with a larger mean is close to continuous
_MAX_COUNT_MEAN_FRACTION = 0.37  # of its range; a rating's mean lies nearer the middle
_MAX_COUNT_RANGE = 10_000  # in steps; beyond it any values seem to lie on a grid
_MIN_IMBALANCE = 1.5  # the largest count of a level over the smallest; designs have less
_MIN_TIE_COUNT = 4
_GRID_TOLERANCE = 0.01  # in steps
_SMALL_PROPORTION = 0.02  # a column in [0, 1] whose minimum is below this fraction of its maximum

_MAX_IRREGULAR_GRID_FRACTION = 0.35  # more means that rounding made the ties
# In a transformed grid, more than this fraction of adjacent gaps have a log ratio within the bound.
_MAX_SIMILAR_GAP_FRACTION, _SIMILAR_GAP_LOG_RATIO = 0.35, 0.25
_MIN_IRREGULAR_LEVELS, _MIN_ROWS_PER_LEVEL = 4, 1.5  # for ties to mark groups
_MAX_DOSE_COUNT = 8
_DOSE_SUBDIVISIONS = 4  # round doses lie on a grid of quarters of their smallest gap
_MONOTONE_TOLERANCE, _ROUND_DOSE_TOLERANCE = 1e-9, 1e-6  # for floating-point error


def infer_scale(variable: Variable) -> str | None:
    """Return "rating", "count" or "proportion", if `variable` looks like one."""
    low, high = variable.values.min(), variable.values.max()
    is_proportion = low >= 0 and high <= 1 and (low < 0.5 < high or low < _SMALL_PROPORTION * high)
    if discrete_scale := variable.compute_from_levels(infer_discrete_scale):
        return discrete_scale
    return "proportion" if is_proportion else None


def infer_discrete_scale(levels: Levels) -> str | None:
    """Return "rating" or "count", whatever the units. Doses in equal numbers are neither."""
    counts, gaps = levels.counts, np.diff(levels.values)
    if counts.max() < max(_MIN_IMBALANCE * counts.min(), _MIN_TIE_COUNT):
        return None
    steps = (levels.values - levels.values[0]) / gaps.min()
    if steps[-1] < _MAX_COUNT_RANGE and np.abs(steps - np.rint(steps)).max() < _GRID_TOLERANCE:
        mean = min(levels.compute_mean(steps), steps[-1] - levels.compute_mean(steps))
        if mean < min(_MAX_COUNT_MEAN, _MAX_COUNT_MEAN_FRACTION * steps[-1]):
            return "count"
    return "rating" if len(counts) <= MAX_RATING_LEVELS else None


def is_replicated_design(variable: Variable) -> bool:
    """Return whether `variable` has regular values, each repeated about equally often."""
    counts = variable.levels.counts
    if np.median(counts) < 2:
        return False
    if variable.compute_from_levels(has_irregular_ties):
        return False
    return bool(
        variable.compute_from_levels(compute_balance) > 0 or np.ptp(counts) <= 1 < counts.min()
    )


def has_irregular_ties(levels: Levels) -> bool:
    """Return whether most rows tie, on values that neither rounding nor a design would give."""
    max_level_count = len(levels.codes) / _MIN_ROWS_PER_LEVEL
    if not _MIN_IRREGULAR_LEVELS <= len(levels.counts) <= max_level_count:
        return False
    if np.median(levels.counts) < 2 or levels.grid_fraction > _MAX_IRREGULAR_GRID_FRACTION:
        return False
    gaps = np.diff(levels.values)
    is_similar = np.abs(np.diff(np.log(gaps))) < _SIMILAR_GAP_LOG_RATIO
    if is_similar.mean() > _MAX_SIMILAR_GAP_FRACTION:
        return False
    growth = np.diff(gaps)
    if growth.min() > -_MONOTONE_TOLERANCE or growth.max() < _MONOTONE_TOLERANCE:
        return False  # the gaps are monotone, as with doses that double
    steps = _DOSE_SUBDIVISIONS * gaps / gaps.min()
    is_round = np.abs(steps - np.rint(steps)).max() < _ROUND_DOSE_TOLERANCE
    return not (len(gaps) < _MAX_DOSE_COUNT and is_round)
