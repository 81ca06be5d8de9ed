"""The search for a calendar on which each row of a series has a period of its own."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.formula.times import Times

MIN_ADJACENT_FRACTION = 0.5  # of the intervals, that must be one period long

_DAYS_PER_MONTH = 365.2425 / 12
_DAYS_PER_WEEK = 7
_MINUTES = (720, 480, 360, 240, 180, 120, 60, 30, 20, 15, 10, 5, 2, 1)
# The lengths of the periods, in days, from the longest to the shortest.
_PERIOD_LENGTHS = (
    *(months * _DAYS_PER_MONTH for months in (12, 6, 3, 1, 0.5)),
    *(_DAYS_PER_WEEK, 1),
    *(minutes / 1440 for minutes in _MINUTES),
)
_MIN_LENGTH_RATIO, _MAX_LENGTH_RATIO = 0.3, 1.5  # of a period, to the median interval
_MAX_DAYS = 1e7  # larger numbers are not days of any calendar
_ROUNDING_TOLERANCE = 1e-6  # in periods
_MAX_DRIFT_Z = 3  # in standard errors, between the mean interval and the period's length
_FIXED_STEP_TOLERANCE = 0.4  # of the median interval; allows days as years to three decimals
_MAX_UNIT_INTERVAL = 1.3  # in periods, for the median interval to be one period
# Up to this fraction of the days may have two rows. They are then an error, and not uneven times.
_MAX_COLLISION_FRACTION = 0.02

_MIN_EMPTY_PHASE_RANGE = 0.75  # of a period, for the times to be at one phase of it
_BOUNDARY_COUNT = 24  # the boundaries that are tried in a period: each hour of a day

_MAX_CLOSED_OCCUPANCY = 1 / 3  # of a closed slot, relative to that of the open slots
_MAX_OPEN_OCCUPANCY = 0.99  # so that one missing row is never proof of a closed slot
_CLOSED_SLOT_ALPHA = 0.01  # for all the slots of a cycle together
_MAX_OFF_CALENDAR_FRACTION = 0.05  # of the rows; with more, only empty slots are closed


class Calendar(NamedTuple):
    """The period of each row, on a calendar that may skip closed hours and days."""

    periods: Ints
    is_on_calendar: Mask
    """False for a row in a closed slot, such as one Saturday among weekdays."""
    has_closed_slots: bool


def find_calendar(times: Times, series: Ints) -> Calendar | None:
    """Find the coarsest calendar that fits `times`, which are sorted by `series` and time.

    Numbers of an unknown unit are tried as days, which they often are.
    """
    if np.abs(times.values).max() > _MAX_DAYS:
        return None
    median_interval = np.median(np.diff(times.values)[np.diff(series) == 0])
    clocks = [days for days in (times.local_values, times.values) if days is not None]
    for length in _PERIOD_LENGTHS:
        if _MIN_LENGTH_RATIO * median_interval < length < _MAX_LENGTH_RATIO * median_interval:
            fits = [_fit_calendar(days, series, length, times.is_in_days) for days in clocks]
            if calendars := [calendar for calendar in fits if calendar]:
                return min(calendars, key=lambda calendar: _count_defects(calendar.periods, series))
    return None


def _fit_calendar(days: Floats, series: Ints, length: float, is_in_days: bool) -> Calendar | None:
    """Assign `days` to periods of `length`, or return None if that is not their step."""
    is_same_series = np.diff(series) == 0
    # Three rows within one length share a period at any boundary, so the search can be skipped.
    is_crowded = (days[2:] - days[:-2] < length) & (series[2:] == series[:-2])
    if is_crowded.sum() > _MAX_COLLISION_FRACTION * is_same_series.sum():
        return None
    positions = _compute_positions(days, length)
    boundary_count = _DAYS_PER_WEEK if length == _DAYS_PER_WEEK else _BOUNDARY_COUNT
    periods = _assign_periods(positions, series, boundary_count)
    max_collision_fraction = _MAX_COLLISION_FRACTION if is_in_days and length == 1 else 0
    if np.mean(np.diff(periods)[is_same_series] < 1) > max_collision_fraction:
        return None

    calendar = Calendar(periods, np.ones(len(days), bool), False)
    if length == 1 or (length < 1 and is_in_days):
        calendar, slots_per_day = _skip_closed_slots(calendar, round(1 / length))
        calendar, _ = _skip_closed_slots(calendar, _DAYS_PER_WEEK * slots_per_day)
    is_adjacent = is_same_series & (np.diff(calendar.periods) <= 1)
    if is_adjacent.sum() < MIN_ADJACENT_FRACTION * is_same_series.sum():
        return None
    drifts = np.diff(positions - periods)[is_adjacent]
    standard_error = drifts.std() / np.sqrt(_count_waves(periods))
    # A step of about 10 days also has one row in most weeks, but its phase drifts through them.
    if abs(drifts.mean()) > _MAX_DRIFT_Z * standard_error + _ROUNDING_TOLERANCE:
        return None
    return None if _breaks_fixed_step(calendar, days / length, is_same_series) else calendar


def _breaks_fixed_step(calendar: Calendar, positions: Floats, is_same_series: Mask) -> bool:
    """Return whether `positions` have a fixed step, which `calendar` does not always count as 1."""
    median_interval = np.median(np.diff(positions)[is_same_series])
    ratios = np.diff(positions) / median_interval
    is_single_step = is_same_series & (ratios < _MAX_LENGTH_RATIO)
    if (np.abs(ratios[is_single_step] - 1) > _FIXED_STEP_TOLERANCE).any():
        return False
    if median_interval > _MAX_UNIT_INTERVAL and not calendar.is_on_calendar.all():
        return True  # a step of several periods leaves some slots almost empty by chance
    is_counted = is_single_step & calendar.is_on_calendar[1:] & calendar.is_on_calendar[:-1]
    return bool((np.diff(calendar.periods)[is_counted] != 1).any())


def _compute_positions(days: Floats, length: float) -> Floats:
    """Express `days` in periods of `length`, so that each period starts at an integer."""
    if length <= _DAYS_PER_WEEK:
        return days / length
    months = np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[M]")
    starts, ends = (
        (months + np.timedelta64(offset, "M")).astype("M8[D]").astype(np.int64) for offset in (0, 1)
    )
    positions = months.astype(np.int64) + (days - starts) / (ends - starts)
    return np.asarray(positions * (_DAYS_PER_MONTH / length))


def _assign_periods(positions: Floats, series: Ints, boundary_count: int) -> Ints:
    """Round `positions` down, at the boundary that best separates rows and aligns series.

    Midnight is the wrong boundary for times a few seconds either side of it, or in another zone.
    """
    positions = positions + _ROUNDING_TOLERANCE
    phases = np.unique(positions % 1)
    empty_ranges = np.diff(phases, append=phases[0] + 1)
    emptiest_phase = phases[empty_ranges.argmax()] + empty_ranges.max() / 2
    if empty_ranges.max() > _MIN_EMPTY_PHASE_RANGE:
        boundaries = [emptiest_phase, 0]
    else:
        boundaries = [0, emptiest_phase, *np.arange(1, boundary_count) / boundary_count]
    candidates = (np.floor(positions - boundary).astype(np.int64) for boundary in boundaries)
    return min(candidates, key=lambda periods: _count_defects(periods, series))


def _count_defects(periods: Ints, series: Ints) -> tuple[int, int, int]:
    """Count the rows that share a period in a series, the waves and the gaps. Fewer are better."""
    increments = np.diff(periods)[np.diff(series) == 0]
    return int((increments < 1).sum()), _count_waves(periods), int((increments > 1).sum())


def _count_waves(periods: Ints) -> int:
    return int(np.count_nonzero(np.diff(np.sort(periods)))) + 1


def _skip_closed_slots(calendar: Calendar, cycle_length: int) -> tuple[Calendar, int]:
    """Remove the slots of a cycle that hold almost no rows. Also return how many remain."""
    waves, row_counts = np.unique(calendar.periods[calendar.is_on_calendar], return_counts=True)
    # A wave counts once at most, since the series of a panel share their holidays and outages.
    weights = (row_counts / np.median(np.repeat(row_counts, row_counts))).clip(max=1)
    counts = np.bincount(waves % cycle_length, weights, cycle_length)
    open_count = np.median(counts[counts > counts.max() / 2])
    span = np.diff(waves).clip(max=cycle_length).sum() + 1
    cycle_count = round(max(span / cycle_length, open_count))
    occupancy = min(open_count / cycle_count, _MAX_OPEN_OCCUPANCY)
    p_values = bdtr(np.rint(counts).clip(max=cycle_count), cycle_count, occupancy)
    is_closed = counts < _MAX_CLOSED_OCCUPANCY * open_count
    is_closed &= p_values < _CLOSED_SLOT_ALPHA / cycle_length

    cycles, slots = np.divmod(calendar.periods, cycle_length)
    if is_closed[slots].mean() > _MAX_OFF_CALENDAR_FRACTION:
        is_closed &= counts == 0
    open_slot_count = int((~is_closed).sum())
    calendar = Calendar(
        cycles * open_slot_count + (np.cumsum(~is_closed) - 1)[slots],
        calendar.is_on_calendar & ~is_closed[slots],
        calendar.has_closed_slots or bool(is_closed.any()),
    )
    return calendar, open_slot_count
