"""Detection of a variable that is an exact function of the other, of any functional form."""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask, standardize_values
from causaldir.core.sample import MIN_ROWS, Sample
from causaldir.core.variable import Variable

# Ties in x are evidence only if they are this many, not counting those of the mode.
_MIN_TIE_COUNT, _MIN_TIE_FRACTION = 10, 0.25
_MIN_TIED_STEP_COUNT = 4  # the changes in y that such evidence also needs
_DUPLICATED_DISTINCT_RATIO = 0.75  # distinct y over distinct x, above which ties may be copies

_WINDOW_SIZE = 8
_MAX_WINDOW_COUNT = 200
_MIN_STEPS_PER_TURN = 3  # y that changes direction more often is not a smooth curve
_NOISE_QUANTILE = 0.7  # the fraction of the windows that must be free of noise
# The noise tolerance is a multiple of the resolution, within these fractions of the MAD of y.
_RESOLUTION_MULTIPLE = 10
_MIN_TOLERANCE, _MAX_TOLERANCE = 1e-6, 1e-3
_TINY = 1e-100

_BOUNDARY_GAP_COUNT = 2  # on each side of a boundary between groups
_MIN_SEPARATION = 1.5  # the mean gap at a boundary over that in the sparser group; binning gives 1


class _SortedPredictor(NamedTuple):
    """The sort order and the ties of a predictor, which are cached for all its pairs."""

    order: Ints
    is_new_value: Mask
    """Whether each sorted value after the first exceeds the previous one."""
    has_many_ties: bool
    """Whether many values are tied, apart from those at the mode."""


def is_deterministic(sample: Sample) -> bool:
    """Return whether either variable of `sample` is a function of the other."""
    resolution = sample.predictor.resolution + sample.response.resolution
    x, y = sample.variables
    return is_function_of(x, y, resolution) or is_function_of(y, x, resolution)


def is_function_of(predictor: Variable, response: Variable, resolution: float) -> bool:
    """Return whether `response`, y, is a noise-free function of `predictor`, x.

    That holds if y is monotonic in x, if tied x always have tied y, or if most windows of
    consecutive points lie on a polynomial to within `resolution`. It does not hold if y only
    labels groups of x that happen not to overlap.
    """
    order, is_new_x, has_many_ties = predictor.get_or_compute(_sort_predictor)
    y = response.values.take(order)
    y_steps = y[1:] - y[:-1]
    if np.count_nonzero(y_steps[~is_new_x]):
        return False
    x = predictor.values.take(order)
    if _has_separated_groups(x, y_steps, is_new_x):
        return False
    is_increase = y_steps[y_steps != 0] > 0
    step_count = len(is_increase)
    turn_count = np.count_nonzero(is_increase[1:] != is_increase[:-1])
    if turn_count == 0:
        return True
    # Duplicated rows have tied y too, but then many values of x each have a distinct y.
    is_duplicated = (
        predictor.distinct_count >= MIN_ROWS
        and response.distinct_count > _DUPLICATED_DISTINCT_RATIO * predictor.distinct_count
    )
    if has_many_ties and not is_duplicated and step_count >= _MIN_TIED_STEP_COUNT:
        return True
    if turn_count > step_count / _MIN_STEPS_PER_TURN or step_count < 2 * _WINDOW_SIZE:
        return False
    is_distinct = np.append(True, is_new_x)
    return _is_locally_polynomial(x[is_distinct], standardize_values(y[is_distinct]), resolution)


def _sort_predictor(values: Floats) -> _SortedPredictor:
    n = len(values)
    order = np.argsort(values)
    is_new_value = np.diff(values[order]) > 0
    run_starts = np.flatnonzero(np.concatenate([[True], is_new_value, [True]]))
    tie_count = n - np.diff(run_starts).max() - is_new_value.sum()
    has_many_ties = bool(tie_count >= max(_MIN_TIE_FRACTION * n, _MIN_TIE_COUNT))
    return _SortedPredictor(order, is_new_value, has_many_ties)


def _is_locally_polynomial(x: Floats, y: Floats, resolution: float) -> bool:
    """Return whether the divided differences of `y` vanish in most windows of increasing `x`."""
    last_start = len(x) - _WINDOW_SIZE
    starts = np.linspace(0, last_start, min(last_start + 1, _MAX_WINDOW_COUNT)).astype(int)
    indices = starts[:, None] + np.arange(_WINDOW_SIZE)
    x_windows, y_windows = x[indices], y[indices]
    gaps = x_windows[:, :, None] - x_windows[:, None, :]
    gaps = gaps / np.ptp(x_windows, axis=1)[:, None, None] + np.eye(_WINDOW_SIZE)
    contrasts = 1 / np.maximum(np.abs(gaps.prod(axis=2)), _TINY) * (-1) ** np.arange(_WINDOW_SIZE)
    noise = np.abs((contrasts * y_windows).sum(axis=1)) / np.linalg.norm(contrasts, axis=1)
    # The scale is robust, so that an outlier cannot make the other points look exact.
    mad = np.median(np.abs(y - np.median(y)))
    tolerance = min(_RESOLUTION_MULTIPLE * resolution, _MAX_TOLERANCE * mad)
    tolerance = max(_MIN_TOLERANCE * mad, tolerance)
    return bool(np.quantile(noise[np.ptp(y_windows, axis=1) > 0], _NOISE_QUANTILE) < tolerance)


def _has_separated_groups(x: Floats, y_steps: Floats, is_new_x: Mask) -> bool:
    """Return whether y is constant on groups of the sorted `x` that lie apart from each other.

    Rounding or binning cuts a continuous range, so x is as dense at the cuts as between them. With
    noisy responses to a few doses, x is sparse where the dose changes.
    """
    gaps = np.diff(x)[is_new_x]
    boundaries = np.flatnonzero(y_steps[is_new_x])
    if 2 * len(boundaries) >= len(gaps):  # most groups have one value of x
        return False
    edges = np.concatenate([[-1], boundaries, [len(gaps)]])
    inner_counts = np.diff(edges) - 1
    totals = np.append(0, gaps.cumsum())
    inner_gaps = (totals[edges[1:]] - totals[edges[:-1] + 1]) / inner_counts.clip(min=1)
    margins = np.minimum(inner_counts // 3, _BOUNDARY_GAP_COUNT)
    starts = boundaries - margins[:-1]
    ends = boundaries + 1 + margins[1:]
    boundary_gaps = (totals[ends] - totals[starts]) / (ends - starts)
    reference_gaps = np.maximum(inner_gaps[:-1], inner_gaps[1:])
    is_measurable = reference_gaps > 0
    ratios = boundary_gaps[is_measurable] / reference_gaps[is_measurable]
    return bool(len(ratios) and np.median(ratios) > _MIN_SEPARATION)
