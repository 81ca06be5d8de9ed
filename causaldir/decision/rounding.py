"""The imputation of rounded values under a bivariate normal model.

Ties alone make a normality test reject. If the pair was bivariate normal before rounding, so are
the imputed values. Each stays within its rounding interval, so any coarser departure remains.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from causaldir.core.arrays import Floats, compute_std, standardize_values
from causaldir.core.levels import MAX_RATING_LEVELS
from causaldir.core.sample import Sample
from causaldir.core.sampling import make_generator
from causaldir.core.ties import find_canonical_order
from causaldir.core.variable import Variable
from causaldir.regression.adjustment import get_covariate_residuals, get_marginal_directions
from causaldir.regression.linear_gaussian import MAX_SHAPIRO_ROWS

_MIN_LEVEL_COUNT = 4  # a normal distribution fits the frequencies of any three levels
_MIN_ROWS_PER_LEVEL = 1.1  # fewer ties affect neither a normality test nor a score
_MAX_TAIL_RATIO = 0.6  # of the count of both extreme values to the mode's; doses have no thin tails
_MAX_COUNT_MEAN = 12  # a count with a larger mean is close to normal
_MIN_COUNT_DISPERSION = 0.6  # the variance over the mean, which is 1 for a Poisson count
_MAX_JARQUE_BERA = 30  # a normality test would reject beyond this, so imputation is skipped
_SWEEP_COUNT = 6  # of the Gibbs sampler
_MIN_NOISE_VARIANCE = 1e-12  # prevents division by zero
_SORT_DIGITS = 9  # floating-point error must not affect the order of the rows


def impute_unrounded_pair(sample: Sample) -> list[Floats] | None:
    """Draw the residuals of x and y on any covariates, as they were before rounding.

    Return None if neither variable is rounded, or if either is far from normal. The rows are in a
    canonical order, and the draws are invariant to units, row order and swapping x and y.
    """
    is_rounded = [_is_rounded(variable) for variable in sample.variables]
    if not any(is_rounded):
        return None
    residuals = get_covariate_residuals(sample)
    if any(item.get_or_compute(_compute_jarque_bera) > _MAX_JARQUE_BERA for item in residuals):
        return None

    intervals = []
    for index, variable in enumerate(sample.variables):
        if is_rounded[index]:
            bounds = residuals[index].values + _compute_rounding_offsets(variable)
        else:
            bounds = np.tile(get_marginal_directions(sample).residuals[index].values, (2, 1))
        bounds = (bounds - bounds.mean()) / compute_std(bounds.ravel())
        intervals.append(bounds if (bounds**3).sum() >= 0 else -bounds[::-1])
    order, is_y_first = find_canonical_order(*(low.round(_SORT_DIGITS) for low, _ in intervals))
    step = -1 if is_y_first else 1
    return _sample_bivariate_normal([bounds[:, order] for bounds in intervals[::step]])


def _is_rounded(variable: Variable) -> bool:
    """Return whether the ties of `variable` suggest rounding, and not a dose, rating or count."""
    counts = variable.levels.counts
    if not _MIN_LEVEL_COUNT <= len(counts) <= len(variable.values) / _MIN_ROWS_PER_LEVEL:
        return False
    has_thin_tails = counts[0] + counts[-1] <= _MAX_TAIL_RATIO * counts.max()
    return has_thin_tails and not variable.get_or_compute(_is_rating_or_count)


def _is_rating_or_count(values: Floats) -> bool:
    """Return whether `values` are a short scale from 0 or 1, or a small, skewed count."""
    mean = values.mean()
    if values.min() < 0 or mean > _MAX_COUNT_MEAN or (values != np.rint(values)).any():
        return False
    if values.min() <= 1 and values.max() < MAX_RATING_LEVELS:
        return True
    # The third central moment of a count is at least variance^2 / mean, and a normal one's is 0.
    variance = values.var()
    is_skewed = np.mean((values - mean) ** 3) > variance**2 / mean / 2
    return bool(is_skewed and variance > _MIN_COUNT_DISPERSION * mean)


def _compute_jarque_bera(values: Floats) -> float:
    """Compute the Jarque-Bera statistic, for as many rows as the Shapiro-Wilk test uses."""
    z_scores = standardize_values(values)
    squares = z_scores**2
    skewness, kurtosis = squares @ z_scores / len(values), squares @ squares / len(values)
    return float(min(len(values), MAX_SHAPIRO_ROWS) * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24))


def _compute_rounding_offsets(variable: Variable) -> Floats:
    """Compute the offsets from each value to the lower and upper end of its rounding interval.

    Intervals meet midway between levels. That of an untied value, which may be an outlier, is no
    wider than the median gap.
    """
    levels = variable.levels
    half_gaps = np.pad(np.diff(levels.values), 1, mode="edge") * levels.scale / 2
    max_offsets = np.where(levels.counts > 1, np.inf, np.median(half_gaps))
    offsets = np.array([-half_gaps[:-1], half_gaps[1:]]).clip(-max_offsets, max_offsets)
    return offsets[:, levels.codes]


def _sample_bivariate_normal(intervals: list[Floats]) -> list[Floats]:
    """Draw two columns within `intervals`, by Gibbs sampling with re-estimated parameters."""
    rng = make_generator(0)
    columns = [rng.uniform(low, high) for low, high in intervals]
    rounded_indices = [index for index, (low, high) in enumerate(intervals) if (low < high).any()]
    for index in rounded_indices * _SWEEP_COUNT:
        column, predictor = columns[index], standardize_values(columns[1 - index])
        mean = column.mean() + predictor * (predictor @ column / len(column))
        std = np.sqrt(np.var(column - mean) + _MIN_NOISE_VARIANCE)
        low, high = ndtr((intervals[index] - mean) / std)
        quantiles = low + (high - low) * rng.random(len(column))
        columns[index] = (mean + std * ndtri(quantiles)).clip(*intervals[index])
    return columns
