"""Conversion of times to integer periods, which identify consecutive rows, gaps and waves."""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.messages import Caveat
from causaldir.formula.calendars import MIN_ADJACENT_FRACTION, find_calendar
from causaldir.formula.times import Times

MAX_LAG = 100

# The period is the median of the intervals up to this multiple of a low quantile.
_SHORT_INTERVAL_QUANTILE = 0.1
_MAX_SHORT_INTERVAL_RATIO = 1.3
_PERIOD_TOLERANCE = 0.15  # the distance from an integer, in periods, of a regular interval
_MIN_REGULAR_FRACTION = 0.8  # of the intervals, for the times to be regular
_MAX_WAVES = 30
_MIN_ROWS_PER_WAVE = 4
_MIN_GAP_RATIO = 2.5  # of a gap in irregular times, to the median interval
_MAX_INCREMENT = 1e9  # keeps the steps within the integer range

# The distances, in short intervals, that are tried in turn as the least between two waves.
_WAVE_SEPARATIONS = (0.5, 0.25, 0.1, 0.01)
_MAX_SHARED_WAVE_FRACTION = 0.01  # of a series' adjacent rows, that may fall in one wave
_MIN_MERGED_ROWS_PER_WAVE = 1.5  # on average; fewer are near each other by chance

_MAX_STRAY_TIMES = 3  # at each end of the range
_MAX_STRAY_FRACTION = 0.1  # of the rows
# The least distance of a stray time: in ranges of the central times, and in their intervals.
_MIN_STRAY_RANGES, _MIN_STRAY_INTERVALS = 0.5, 30


class Periods(NamedTuple):
    """The periods of rows that are sorted by series and time."""

    waves: Floats
    """Equal for the rows of one wave, and increasing with time. NaN for a row without a period."""
    increments: Ints
    """The periods since the series' previous row that has one: 0 if both have the same period."""


def convert_to_periods(times: Times, series: Ints, name: str, notes: list[str]) -> Periods:
    """Convert `times`, which are sorted by `series` and are distinct within each."""
    is_same_series = np.diff(series) == 0
    increments = np.full(len(series), MAX_LAG + 1)
    if not is_same_series.any():
        return Periods(times.values, increments)
    if not (calendar := find_calendar(times, series)):
        waves = _merge_waves(times.values, is_same_series)
        increments[1:][is_same_series] = _count_steps(waves, is_same_series, name, notes)
        return Periods(waves, increments)
    if calendar.has_closed_slots:
        notes.append(
            f"{name!r} skips the same days or hours in each week, such as weekends or nights. "
            "They do not count as periods."
        )
    rows = np.flatnonzero(calendar.is_on_calendar)
    is_continued = np.diff(series[rows]) == 0
    increments[rows[1:][is_continued]] = np.diff(calendar.periods[rows])[is_continued].clip(0)
    return Periods(np.where(calendar.is_on_calendar, calendar.periods, np.nan), increments)


def find_stray_times(times: Floats) -> Mask:
    """Find the few `times` that lie far from all the others, as a placeholder date does."""
    low, high = np.quantile(times, [_MAX_STRAY_FRACTION, 1 - _MAX_STRAY_FRACTION], method="nearest")
    levels = np.unique(times)
    central = levels[(levels >= low) & (levels <= high)]
    if len(central) < 2:
        return np.zeros(len(times), bool)
    min_gap = (high - low) * max(_MIN_STRAY_RANGES, _MIN_STRAY_INTERVALS / (len(central) - 1))
    blocks = np.append(0, np.cumsum(np.diff(levels) > min_gap))
    is_stray = (np.bincount(blocks)[blocks] <= _MAX_STRAY_TIMES) & (
        (levels < low) | (levels > high)
    )
    return np.isin(times, levels[is_stray])


def _compute_short_interval(intervals: Floats) -> float:
    return float(np.quantile(intervals, _SHORT_INTERVAL_QUANTILE, method="lower"))


def _merge_waves(times: Floats, is_same_series: Mask) -> Floats:
    """Replace the `times` of each wave of a panel by their mean, if they form distinct waves."""
    if is_same_series.all():
        return times
    short_interval = _compute_short_interval(np.diff(times)[is_same_series])
    levels, indices = np.unique(times, return_inverse=True)
    for separation in _WAVE_SEPARATIONS:
        waves = np.append(0, np.cumsum(np.diff(levels) > separation * short_interval))[indices]
        if np.mean(np.diff(waves)[is_same_series] == 0) <= _MAX_SHARED_WAVE_FRACTION:
            row_counts = np.bincount(waves)
            if row_counts.mean() < _MIN_MERGED_ROWS_PER_WAVE or len(row_counts) == len(levels):
                break
            return np.asarray((np.bincount(waves, times) / row_counts)[waves])
    return times


def _count_steps(times: Floats, is_same_series: Mask, name: str, notes: list[str]) -> Ints:
    """Count the periods in each interval of `times` that follow no calendar."""
    intervals = np.diff(times)[is_same_series]
    waves = np.unique(times)
    short_interval = _compute_short_interval(intervals)
    period = np.median(intervals[intervals < _MAX_SHORT_INTERVAL_RATIO * short_interval])
    periods = intervals / period
    is_integral = np.abs(periods - np.rint(periods)) < _PERIOD_TOLERANCE
    is_regular = np.mean(is_integral) >= _MIN_REGULAR_FRACTION
    if not (is_regular and np.mean(periods < 1.5) >= MIN_ADJACENT_FRACTION):
        if len(waves) <= min(_MAX_WAVES, len(times) / _MIN_ROWS_PER_WAVE):
            periods = np.diff(np.searchsorted(waves, times))[is_same_series]
            notes.append(f"The waves in {name!r} are unevenly spaced. Each counts as one period.")
        elif not is_regular:
            ratios = intervals / np.median(intervals)
            periods = np.where(ratios < _MIN_GAP_RATIO, 1, ratios)
            notes.append(
                Caveat(
                    f"The times in {name!r} are unevenly spaced. Each row counts as one period "
                    f"after the last, unless the interval is over {_MIN_GAP_RATIO} times the "
                    "usual one."
                )
            )
    return np.rint(periods.clip(1, _MAX_INCREMENT)).astype(np.int64)
