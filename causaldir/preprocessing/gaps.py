"""Long gaps in the times of a series, which must not use up its trend or its periodogram."""

import numpy as np

from causaldir.core.arrays import Floats, Ints

# A gap is long if it exceeds this fraction of the observed periods, and this number of periods.
_LONG_GAP_FRACTION, _MIN_LONG_GAP = 0.2, 10
_MIN_ROWS_PER_SEGMENT = 10  # on average, for each segment to get its own intercept

_DENSE_STEPS_PER_ROW = 4
_MIN_DENSE_FRACTION = 0.9  # of the rows; if a dense window has as many, the others are ignored
_MAX_SPARSE_STEPS = 250_000  # bounds the size of the Fourier transform of a sparse series


def close_long_gaps(times: Floats | Ints) -> tuple[Floats, tuple[Ints, ...]]:
    """Rescale `times` to [0, 1], with each long gap reduced to one period.

    Also return the factor of the segments between those gaps, in a tuple that is empty if there
    is one segment or there are too many.
    """
    distinct_times, indices = np.unique(times, return_inverse=True)
    intervals = np.diff(distinct_times)
    period = np.median(intervals)
    is_long = intervals > period * max(_LONG_GAP_FRACTION * len(distinct_times), _MIN_LONG_GAP)
    positions = np.append(0, np.where(is_long, period, intervals).cumsum())
    segments = np.append(0, is_long.cumsum())
    has_intercepts = 0 < segments[-1] < len(times) / _MIN_ROWS_PER_SEGMENT
    return positions[indices] / positions[-1], (segments[indices],) if has_intercepts else ()


def select_dense_rows(steps: Ints) -> Ints:
    """Select the consecutive rows of the increasing `steps` that a periodogram can cover."""
    dense_length = _DENSE_STEPS_PER_ROW * len(steps)
    rows = _find_fullest_window(steps, dense_length)
    if len(rows) < _MIN_DENSE_FRACTION * len(steps):
        rows = _find_fullest_window(steps, max(dense_length, _MAX_SPARSE_STEPS))
    # An isolated row at either end adds nothing to the periodogram but its length.
    has_successor = np.flatnonzero(np.diff(steps[rows]) == 1)
    return rows[has_successor[0] : has_successor[-1] + 2] if len(has_successor) else rows[:0]


def _find_fullest_window(steps: Ints, length: int) -> Ints:
    """Find the rows in the window of `length` steps that has the most."""
    ends = np.searchsorted(steps, steps + length)
    start = np.argmax(ends - np.arange(len(steps)))
    return np.arange(start, ends[start])
