"""The distinct values of a column, and their counts."""

import math
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints

MIN_DISTINCT_VALUES = 3  # the minimum for fitting a smooth
MAX_RATING_LEVELS = 11  # as from 0 to 10

_TIE_TOLERANCE = 1e-11  # in units of `scale`; closer values differ by floating-point error only
_TRIM_FRACTION = 0.03  # of the rows at each end, so that outliers do not affect `scale`
_MAX_GRID_STEP_RATIO = 1.26  # of a gap that counts as one grid step, to the smallest gap
_SPACING_TOLERANCE = 1e-6  # the relative difference below which two gaps are equal

# Values differ by rounding error only if they span a few units of their own precision, or if they
# are the few close values that cancellation leaves, as in `(x + 19.99) - x`. A measurement with a
# large offset has many distinct values, or else a step above `_MAX_CANCELLATION_ERROR`.
_MAX_STORAGE_ERROR = 8  # in units of the precision of the values
MAX_ERROR_LEVELS = 64  # cancellation leaves about two values for each binary exponent of x
_MAX_CANCELLATION_ERROR = 1e-4
_MAX_RELATIVE_ERROR, _MAX_RELATIVE_SINGLE_ERROR = 1e-8, 3e-5  # in double and single precision
# Beside a constant near zero the error is relatively large. Its steps are then tiny and have short
# mantissas, unlike decimal steps such as 1e-9.
_BINARY_ERROR_RANGE = (1e-20, 1e-6)
_MAX_BINARY_ERROR_BITS = 16
_SINGLE_PRECISION = float(np.finfo(np.float32).eps)

_MAX_MATCH_PROBABILITY = 0.4  # no Poisson count above 0 is more probable than this
_MATCH_RATES = (0.5, 0.9)  # of adjacent counts: in a design with many lost rows, and with few
_DESIGN_LOG_PRIOR_ODDS = -2.0


class Levels(NamedTuple):
    """The sorted distinct values of a column, which equals `center + scale * values[codes]`."""

    values: Floats
    counts: Ints
    codes: Ints
    center: float
    scale: float
    ranks: Floats
    """Mid-ranks, between 0 and 1."""

    @property
    def grid_fraction(self) -> float:
        """The fraction of the gaps between adjacent levels that are one grid step."""
        gaps = self.values[1:] - self.values[:-1]
        return float(np.mean(gaps < _MAX_GRID_STEP_RATIO * gaps.min()))

    def compute_mean(self, level_values: Floats) -> float:
        """Compute the mean over the rows of `level_values`, which has one entry per level."""
        return float(self.counts @ level_values) / len(self.codes)

    def compute_std(self, level_values: Floats) -> float:
        """Compute the standard deviation over the rows of `level_values`."""
        return self.compute_mean((level_values - self.compute_mean(level_values)) ** 2) ** 0.5


def find_levels(column: Floats) -> Levels:
    """Find the levels of `column`, centred on its median and scaled by its trimmed range."""
    n = len(column)
    order = column.argsort()
    ordered = column.take(order)
    center = float(ordered[(n - 1) // 2] / 2 + ordered[n // 2] / 2)
    ordered -= center
    trim_count = max(1, round(_TRIM_FRACTION * n))
    scale = float(ordered[-1 - trim_count] - ordered[trim_count])
    if scale == 0:
        scale = float(np.median(np.abs(ordered[ordered != 0])))

    gaps = ordered[1:] - ordered[:-1]
    is_boundary = np.ones(n + 1, bool)
    is_boundary[1:-1] = gaps > _TIE_TOLERANCE * scale
    if np.count_nonzero(is_boundary) - 1 < MIN_DISTINCT_VALUES:
        is_boundary[1:-1] = gaps > 0
    (boundaries,) = is_boundary.nonzero()
    starts, ends = boundaries[:-1], boundaries[1:]
    counts = ends - starts
    codes = np.empty(n, np.int32)
    codes[order] = np.arange(len(counts), dtype=np.int32).repeat(counts)
    ranks = (starts + ends) / (2 * n)
    return Levels(ordered.take(starts) / scale, counts, codes, center, scale, ranks)


def remove_rounding_error(column: Floats, precision: float) -> Floats:
    """Make `column` exactly constant or two-valued, if it is so up to floating-point error.

    Any other `column` is returned as it is. `precision` is the relative precision of its storage.
    """
    if len(np.unique(column[: 2 * MAX_ERROR_LEVELS])) > MAX_ERROR_LEVELS:  # the usual case
        return column
    is_finite = np.isfinite(column)
    levels = np.unique(column[is_finite])
    if not 1 < len(levels) <= min(MAX_ERROR_LEVELS, is_finite.sum() / 2):
        return column
    magnitude = float(np.abs(levels).max())
    midpoint = levels[0] / 2 + levels[-1] / 2
    for groups in ([levels], [levels[levels <= midpoint], levels[levels > midpoint]]):
        if all(_is_rounding_error(group, magnitude, precision) for group in groups):
            shortest = [min(group.tolist(), key=lambda value: len(repr(value))) for group in groups]
            return np.where(
                is_finite, np.where(column <= midpoint, shortest[0], shortest[-1]), column
            )
    return column


def _is_rounding_error(levels: Floats, column_magnitude: float, precision: float) -> bool:
    """Return whether the sorted `levels` are one value up to floating-point error."""
    width = float(levels[-1]) - float(levels[0])
    magnitude = float(np.abs(levels).max())
    if width >= 1 > precision * magnitude:  # whole numbers of this magnitude are exact
        return False
    if width <= _MAX_STORAGE_ERROR * min(precision, _SINGLE_PRECISION) * magnitude:
        return True
    is_single = precision >= _SINGLE_PRECISION
    if not is_single and _BINARY_ERROR_RANGE[0] < width < _BINARY_ERROR_RANGE[1]:
        mantissas = np.ldexp(np.frexp(np.diff(levels))[0], _MAX_BINARY_ERROR_BITS)
        if (mantissas == np.rint(mantissas)).all():
            return True
    relative_error = _MAX_RELATIVE_SINGLE_ERROR if is_single else _MAX_RELATIVE_ERROR
    return width <= min(_MAX_CANCELLATION_ERROR, relative_error * column_magnitude)


def compute_balance(levels: Levels) -> float:
    """Compute the log odds of a balanced design against random sampling, or 0 if that is larger.

    Sampled counts of adjacent values seldom agree exactly, and designed ones mostly do. Values
    that occur once agree only if they are also evenly spaced.
    """
    counts, gaps = levels.counts, np.diff(levels.values)
    is_even = np.append(False, np.abs(np.diff(gaps)) < _SPACING_TOLERANCE * gaps[1:])
    is_match = (counts[1:] == counts[:-1]) & ((counts[1:] > 1) | is_even)
    match_probabilities = 1 / np.sqrt(2 * np.pi * counts[1:][is_match])
    match_probabilities = np.minimum(match_probabilities, _MAX_MATCH_PROBABILITY)
    mismatch_count = len(is_match) - len(match_probabilities)
    log_likelihood_ratio = max(
        np.log(rate / match_probabilities + 1 - rate).sum() + mismatch_count * math.log(1 - rate)
        for rate in _MATCH_RATES
    )
    return max(0.0, float(log_likelihood_ratio) + _DESIGN_LOG_PRIOR_ODDS)
