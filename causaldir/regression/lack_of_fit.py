"""A test of whether residuals depend on a predictor, as in mgcv's `k.check` (Wood 2017, 5.9).

mgcv differences the residuals of neighbouring rows, which makes ties depend on the row order. This
compares their means over fine bins of the predictor.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from causaldir.core.arrays import Floats, Ints, compute_std
from causaldir.core.levels import Levels

_MIN_ROWS_PER_BIN = 4
_BINS_PER_COEFFICIENT = 4
_MIN_ROWS_PER_COEFFICIENT = 4  # with fewer, no larger k is suggested
_MIN_WITHIN_FRACTION = 1e-12  # of the total sum of squares; keeps the F statistic finite
_ALPHA = 0.001
# A basis is too small if the bins explain this fraction of the residual variance while the smooth
# uses nearly all its degrees of freedom.
_MIN_EXPLAINED_FRACTION, _MIN_EDF_FRACTION = 0.15, 0.85
# A curve far finer than the basis is shrunk to zero, so its edf is small. The bins then explain
# this fraction of the response's variance.
_MIN_UNRESOLVED_FRACTION = 0.25


class LackOfFit(NamedTuple):
    """A one-way analysis of variance of residuals."""

    f_statistic: float
    p_value: float
    explained_fraction: float
    """The adjusted R-squared of the group means."""


def assign_bins(levels: Levels, max_count: int) -> Ints:
    """Assign each row to one of at most `max_count` quantile bins. Tied rows share a bin."""
    bin_count = max(min(max_count, len(levels.codes) // _MIN_ROWS_PER_BIN), 2)
    return (bin_count * levels.ranks).astype(np.intp)[levels.codes]


def compute_lack_of_fit(residuals: Floats, groups: Ints, fitted_df: int = 0) -> LackOfFit:
    """Test whether the mean of `residuals` differs between `groups`, which count from 0.

    `fitted_df` is the number of contrasts between the groups that were already removed.
    """
    centered = residuals - residuals.mean()
    centered /= np.abs(centered).max() or 1.0  # the squares must not overflow
    group_sizes = np.bincount(groups)
    group_count = np.count_nonzero(group_sizes)
    total_ss = float(centered @ centered)
    between_ss = float(np.bincount(groups, centered) ** 2 @ (1 / group_sizes.clip(min=1)))
    between_df = group_count - 1 - fitted_df
    within_df = len(groups) - group_count
    if min(between_df, within_df) < 1 or not total_ss:
        return LackOfFit(0.0, 1.0, 0.0)
    within_variance = max(total_ss - between_ss, _MIN_WITHIN_FRACTION * total_ss) / within_df
    f_statistic = between_ss / between_df / within_variance
    explained_fraction = 1 - within_variance * (len(groups) - 1) / total_ss
    p_value = float(fdtrc(between_df, within_df, f_statistic))
    return LackOfFit(f_statistic, p_value, explained_fraction)


def check_basis_dimension(
    name: str, predictor: Levels, response: Floats, residuals: Floats, k: int, edf: float
) -> list[str]:
    """Return a note if `k` is too small for the smooth of `name`, whose `edf` omits the mean."""
    if k >= min(len(predictor.counts), len(residuals) // _MIN_ROWS_PER_COEFFICIENT):
        return []
    test = compute_lack_of_fit(residuals, assign_bins(predictor, _BINS_PER_COEFFICIENT * k))
    is_saturated = (
        edf >= _MIN_EDF_FRACTION * (k - 1) and test.explained_fraction >= _MIN_EXPLAINED_FRACTION
    )
    residual_fraction = (compute_std(residuals) / compute_std(response)) ** 2
    is_unresolved = test.explained_fraction * residual_fraction >= _MIN_UNRESOLVED_FRACTION
    if test.p_value >= _ALPHA or not (is_saturated or is_unresolved):
        return []
    return [
        f"The residuals show that k={k} is too small for the smooth of {name!r} (edf = {edf:.1f}). "
        f"Raise it, as in k={min(2 * k, len(predictor.counts))}."
    ]
