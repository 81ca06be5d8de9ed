"""Values that unmistakably stand for a missing value: sentinel codes and imputed means."""

import re

import numpy as np

from causaldir.core.arrays import Floats, Ints, compute_std
from causaldir.core.variable import Placeholder

# Such as 99, 999.9, 9998, 777, -9 and the limits of 16-bit and 32-bit integers.
_SENTINEL_PATTERN = re.compile(
    r"-?(9{2,}(\.9+|[678])?|9[78]|7{2,}|8{2,}|6{3,}|3276[78]|65535|2147483647)|-[789]|-9\.9+"
)
_MAX_SENTINELS = 4  # at each end of a column, as in 996, 997, 998 and 999

# The gap between a sentinel and the other values, in ranges of those values. A repeated value of
# three or more digits is so unlikely to match the pattern by chance that a smaller gap suffices.
_MIN_GAP, _MIN_GAP_IF_REPEATED = 2.0, 0.5
_MIN_LONG_SENTINEL = 100  # a larger magnitude has three or more digits
_MAX_SINGLE_NEGATIVE_SENTINEL = -99  # in a non-negative column, a larger code must be repeated

_MIN_IMPUTED_COUNT = 5
_MIN_SPIKE_RATIO = 4  # the count of an imputed mean, over that of any other ungridded value
_MIN_UNGRIDDED_LEVELS = 20  # fewer could be a response surface design with centre points
# In standard deviations: a value that is rounded more coarsely matches the mean by chance, and a
# smaller difference is floating-point error.
_MAX_ROUNDING, _EXACT_TOLERANCE = 0.02, 1e-6
_MEAN_ERROR = 4  # of a computed mean, in units of floating-point spacing, which an offset widens
_GRID_TOLERANCE = 1e-3  # in steps of the grid


def find_column_placeholders(name: str, values: Floats) -> list[Placeholder]:
    """Find the sentinel codes of a column, and an imputed mean among its other values."""
    sentinels = find_sentinels(name, values)
    if sentinels:
        values = np.where(sentinels.mask, np.nan, values)
    candidates = sentinels, _find_imputed_mean(name, values)
    return [placeholder for placeholder in candidates if placeholder]


def find_sentinels(name: str, values: Floats) -> Placeholder | None:
    """Find the values that read as a missing-value code and lie far outside the others."""
    finite = values[np.isfinite(values)]
    if not (len(finite) and (_is_sentinel_like(finite.min()) or _is_sentinel_like(finite.max()))):
        return None
    levels, counts = np.unique(finite, return_counts=True)
    low_count, high_count = _count_sentinel_like(levels), _count_sentinel_like(levels[::-1])
    sentinels = [
        *_select_distant_levels(levels[: len(levels) - high_count], counts, low_count),
        *_select_distant_levels(levels[low_count:][::-1], counts[::-1], high_count),
    ]
    if not sentinels:
        return None
    explanation = "far from its other values, like a code for 'missing'"
    return Placeholder(name, tuple(sorted(sentinels)), np.isin(values, sentinels), explanation)


def _find_imputed_mean(name: str, values: Floats) -> Placeholder | None:
    """Find a spike at the mean of the other values, and off any grid that they lie on."""
    finite = values[np.isfinite(values)]
    if len(finite) <= _MIN_IMPUTED_COUNT:
        return None
    std = compute_std(finite)
    central = finite[np.abs(finite - finite.mean()) < _MAX_ROUNDING * std]
    if len(central) < _MIN_IMPUTED_COUNT:
        return None
    levels, counts = np.unique(central, return_counts=True)
    value, count = float(levels[counts.argmax()]), int(counts.max())
    others = finite[finite != value]
    if count < _MIN_IMPUTED_COUNT or not _is_rounded_mean(value, others.mean(), std):
        return None
    if not _is_off_grid_spike(value, count, others):
        return None
    explanation = "the mean of its other values, like a mean that was filled in"
    return Placeholder(name, (value,), values == value, explanation)


def _format_stored_value(value: float) -> str:
    """Return the shortest decimal text of `value`, ignoring the error of float32 storage."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    is_single = value % 1 != 0 and float(single) == value
    return np.format_float_positional(single if is_single else value, trim="-")


def _is_sentinel_like(value: float) -> bool:
    return bool(_SENTINEL_PATTERN.fullmatch(_format_stored_value(float(value))))


def _count_sentinel_like(levels: Floats) -> int:
    """Count the leading `levels` that read as a missing-value code."""
    matches = [_is_sentinel_like(level) for level in levels[:_MAX_SENTINELS]]
    return [*matches, False].index(False)


def _select_distant_levels(levels: Floats, counts: Ints, candidate_count: int) -> list[float]:
    """Return the longest prefix of the candidates that lies far from the remaining `levels`."""
    for size in range(min(candidate_count, len(levels) - 2), 0, -1):
        innermost, others = levels[size - 1], levels[size:]
        is_repeated = counts[:size].sum() > 1
        is_long = abs(innermost) > _MIN_LONG_SENTINEL
        min_gap = _MIN_GAP_IF_REPEATED if is_repeated and is_long else _MIN_GAP
        is_distant = abs(others[0] - innermost) > min_gap * np.ptp(others)
        is_only_negative = innermost < 0 <= others.min()
        is_typical_code = is_repeated or innermost <= _MAX_SINGLE_NEGATIVE_SENTINEL
        if is_distant or (is_only_negative and is_typical_code):
            return levels[:size].tolist()
    return []


def _is_rounded_mean(value: float, mean: float, std: float) -> bool:
    decimal_count = len(_format_stored_value(value).partition(".")[2])
    rounding_error = 0.5 * 10.0**-decimal_count
    tolerance = _EXACT_TOLERANCE * std + _MEAN_ERROR * np.spacing(abs(value))
    if rounding_error < _MAX_ROUNDING * std:
        tolerance = max(rounding_error, tolerance)
    return bool(abs(value - mean) <= tolerance)


def _is_off_grid_spike(value: float, count: int, others: Floats) -> bool:
    levels, counts = np.unique(others, return_counts=True)
    if len(levels) < 2:
        return False
    gaps = np.diff(levels)
    step = gaps.min()
    if _is_integral(gaps / step):
        # Half steps count as on the grid, since a design's centre point lies between two levels.
        return not _is_integral(2 * (value - levels[0]) / step)
    return bool(len(levels) >= _MIN_UNGRIDDED_LEVELS and count >= _MIN_SPIKE_RATIO * counts.max())


def _is_integral(values: Floats) -> bool:
    return bool(np.abs(values - np.rint(values)).max() < _GRID_TOLERANCE)
