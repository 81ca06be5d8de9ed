"""Values that are far more common than their neighbours, and may stand for something else."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.levels import Levels
from causaldir.core.messages import format_count
from causaldir.core.sample import Sample
from causaldir.core.variable import Variable
from causaldir.core.verdicts import ReasonCode
from causaldir.diagnostics.finding import Finding, TestableFinding, make_reanalysis_test
from causaldir.diagnostics.hints import describe_exclusion, format_exclusion
from causaldir.diagnostics.scales import is_replicated_design
from causaldir.preprocessing.prepare import PreparedPair

_MAX_LEVELS = 3  # of the point masses at one end of a column, or inside its range
_MAX_COARSE_LEVELS = 12  # a column with more levels is no rating or dose
_MIN_COUNT, _MIN_FRACTION = 5, 0.02  # a smaller point mass hardly affects a fit
_NEIGHBOR_COUNT = 5  # the adjacent levels whose counts set the expected count

# The count of a point mass over those of its neighbours: for it to be a candidate, and for it to
# need no confirmation from the other variable.
_MIN_COUNT_RATIO, _CERTAIN_COUNT_RATIO = 4, 16
# The gap between a point mass and the other values, in ranges of those values: likewise. The last
# is for a coarse column, whose range says less.
_MIN_GAP, _CERTAIN_GAP, _CERTAIN_COARSE_GAP = 0.25, 4.0, 12.0
_MIN_SEPARATED_COUNT = 4  # rarer values beyond a gap are left to the check of outliers
_MAX_GAP_RATIO = 3.1  # of adjacent gaps in a transformed grid; reciprocals of integers reach 3
_EVEN_SPACING_RATIO = 1.01  # of the largest gap to the smallest
_MIN_SKIPPED_STEPS = 1.5  # between the end of an evenly spaced rating and a separate value

# The rows adjacent to a point mass: about this many, within these fractions of the other rows.
_ADJACENT_ROW_COUNT, _ADJACENT_FRACTIONS = 30, (0.15, 0.4)
_MIN_DEPARTURE_Z, _MIN_TREND_Z = 2.5, 2.0
_RANK_BIN_COUNT = 6
_INTERIOR_ADJACENT_FRACTION = 0.25  # of the other rows, which are adjacent to an interior mass
_MIN_LOG_LIKELIHOOD_RATIO, _MIN_LOG_LIKELIHOOD_RATIO_PER_ROW = 3.0, 0.05


class Location(Enum):
    """Where a point mass lies in its column."""

    SEPARATED = auto()
    """Beyond a gap, at one end."""
    BOUNDARY = auto()
    INTERIOR = auto()


class PointMass(NamedTuple):
    """Levels of one column that are suspiciously common."""

    levels: Ints
    location: Location
    is_certain: bool
    """If not, it counts only if its rows differ from the adjacent rows in the other variable."""


def check_placeholders(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Report the placeholders of an analysis that keeps every row, as `direction_test` does."""
    for placeholder in prepared.pair.placeholders:
        if placeholder.mask[prepared.rows].any():
            finding = Finding(
                ReasonCode.MISSING_VALUE_CODE,
                placeholder.format_description(),
                "without those rows",
                f"Analyse {format_exclusion(placeholder.column, placeholder.values)}.",
                invalidates_tests=True,
            )
            yield TestableFinding(finding, lambda direction, reanalyze: False)


def check_point_masses(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Find the point masses of each variable."""
    sample = prepared.sample
    for variable, other in (sample.variables, sample.variables[::-1]):
        point_masses = variable.compute_from_levels(find_point_masses)
        if not point_masses or variable.is_nominal or is_replicated_design(variable):
            continue
        for point_mass in point_masses:
            if other.is_nominal and not point_mass.is_certain:  # no trend can confirm it
                continue
            mask = np.isin(variable.levels.codes, point_mass.levels)
            is_at_end = point_mass.location is not Location.INTERIOR
            if _is_anomalous(point_mass, mask, variable.levels, other.levels):
                test = make_reanalysis_test(partial(prepared.exclude_rows, mask))
                yield TestableFinding(_describe_point_mass(variable, mask, sample), test)
            elif is_at_end and _is_fine(variable.levels, point_mass):
                # Censored rows follow the trend. Without them the relation is truncated, which
                # hides true directions, so this finding is only reported.
                finding = _describe_point_mass(
                    variable, mask, sample, ", like a floor or a ceiling"
                )
                yield TestableFinding(finding, lambda direction, reanalyze: None)


def _describe_point_mass(
    variable: Variable, mask: Mask, sample: Sample, explanation: str = ""
) -> Finding:
    values = np.unique(variable.values[mask]).tolist()
    location = " or ".join(f"{value:.7g}" for value in values)
    row_count = format_count(int(mask.sum()), "row")
    return Finding(
        ReasonCode.POINT_MASS,
        f"{variable.name!r} has a point mass at {location} ({row_count}){explanation}",
        "without those rows",
        f"If such values are not measurements, {describe_exclusion(variable, values, sample)}.",
    )


def _is_fine(levels: Levels, point_mass: PointMass) -> bool:
    """Return whether a column has too many other levels to be a rating or a small count."""
    return len(levels.counts) > _MAX_COARSE_LEVELS + len(point_mass.levels)


def find_point_masses(levels: Levels) -> list[PointMass]:
    """Find the candidates in one column."""
    if len(levels.counts) <= _MAX_LEVELS or levels.counts.max() < 2:
        return []
    order = np.arange(len(levels.counts))
    end_masses = [_find_end_mass(levels, order), _find_end_mass(levels, order[::-1])]
    return [mass for mass in end_masses if mass] + _find_interior_masses(levels)


def _find_end_mass(levels: Levels, order: Ints) -> PointMass | None:
    """Find a few levels beyond a wide gap, or else one at the boundary, at the start of `order`."""
    values, counts = levels.values[order], levels.counts[order]
    for size in range(min(_MAX_LEVELS, len(values) - 3), 0, -1):
        is_fine = len(values) - size > _MAX_COARSE_LEVELS
        # A point mass at the other end must not count towards the range.
        last_value = values[-1 - _MAX_LEVELS] if is_fine else values[-1]
        gap = (values[size] - values[size - 1]) / (last_value - values[size])
        is_repeated = size == 1 or counts[:size].min() > 1
        if gap > _MIN_GAP and is_repeated and _is_separated_mass(values, counts, size, is_fine):
            is_certain = gap > (_CERTAIN_GAP if is_fine else _CERTAIN_COARSE_GAP)
            return PointMass(order[:size], Location.SEPARATED, bool(is_certain))
    expected_count = counts[1 : 1 + _NEIGHBOR_COUNT].max()
    if counts[0] >= max(_MIN_COUNT_RATIO * expected_count, _compute_min_count(levels)):
        return PointMass(order[:1], Location.BOUNDARY, False)
    return None


def _is_separated_mass(values: Floats, counts: Ints, size: int, is_fine: bool) -> bool:
    """Return whether the first `size` levels are common, and break the others' spacing."""
    if counts[:size].sum() < _MIN_SEPARATED_COUNT:
        return False
    gaps = np.abs(np.diff(values[size - 1 :]))
    if not is_fine:  # a rating is evenly spaced; doses that double are not
        is_even = gaps[1:].max() < _EVEN_SPACING_RATIO * gaps[1:].min()
        return bool(is_even and gaps[0] > _MIN_SKIPPED_STEPS * gaps[1])
    first, second, third = gaps[:3]
    # The gaps of a transformed grid widen towards one end, as from log(2) to log(1).
    is_grid = first < _MAX_GAP_RATIO * second and third < second < _MAX_GAP_RATIO * third
    is_common = counts[:size].sum() >= counts[size : size + _NEIGHBOR_COUNT].mean()
    return bool(is_common and not (is_grid and counts[size] > 1))


def _find_interior_masses(levels: Levels) -> list[PointMass]:
    counts = levels.counts
    if len(counts) <= _MAX_COARSE_LEVELS:
        return []
    *most_frequent, reference = 1 + np.argsort(-counts[1:-1], kind="stable")[: _MAX_LEVELS + 1]
    min_count = max(_compute_min_count(levels), _MIN_COUNT_RATIO * counts[reference])
    point_masses = []
    for level in most_frequent:
        if counts[level] >= min_count:
            neighbors = np.r_[counts[:level][-_MAX_LEVELS:], counts[level + 1 :][:_MAX_LEVELS]]
            is_certain = counts[level] >= _CERTAIN_COUNT_RATIO * neighbors.max()
            point_masses.append(PointMass(np.array([level]), Location.INTERIOR, bool(is_certain)))
    return point_masses


def _compute_min_count(levels: Levels) -> float:
    return max(_MIN_COUNT, _MIN_FRACTION * len(levels.codes))


def _is_anomalous(point_mass: PointMass, mask: Mask, levels: Levels, other: Levels) -> bool:
    """Return whether the rows of `mask` differ from the adjacent rows, in the `other` variable."""
    if point_mass.is_certain:
        return True
    if point_mass.location is Location.INTERIOR:
        return _is_unlike_neighbors(point_mass, mask, levels, other)
    return _is_off_trend(point_mass, mask, levels, other)


def _is_off_trend(point_mass: PointMass, mask: Mask, levels: Levels, other: Levels) -> bool:
    """Compare mean ranks. Censored rows continue the trend, and coded rows resemble all rows."""
    is_separated = point_mass.location is Location.SEPARATED
    is_isolated = is_separated and _is_fine(levels, point_mass)
    ranks = other.ranks[other.codes]
    inside, outside = ranks[mask], ranks[~mask]
    if is_isolated and np.ptp(inside) == 0:
        return True
    fraction = np.clip(_ADJACENT_ROW_COUNT / len(outside), *_ADJACENT_FRACTIONS)
    distances = np.abs(levels.codes[~mask] - point_mass.levels[0])
    adjacent = outside[distances <= np.quantile(distances, fraction)]
    trend, shift = adjacent.mean() - outside.mean(), inside.mean() - outside.mean()
    if shift * trend > trend**2 / 2:  # the point mass continues at least half of the trend
        return False
    standard_error = outside.std() * math.sqrt(1 / len(inside) + 1 / len(adjacent))
    is_departure = abs(shift - trend) > _MIN_DEPARTURE_Z * standard_error
    if is_separated:
        return bool(is_departure or is_isolated)
    # Without a gap, only a significant trend can show that the point mass does not follow it.
    return bool(is_departure and abs(trend) > _MIN_TREND_Z * outside.std() / len(adjacent) ** 0.5)


def _is_unlike_neighbors(point_mass: PointMass, mask: Mask, levels: Levels, other: Levels) -> bool:
    """Return whether the rows of `mask` are distributed over `other` as all the rows are.

    The rows of a value that is merely common, such as 12 years of school, resemble adjacent rows.
    """
    bins = (_RANK_BIN_COUNT * other.ranks).astype(int)[other.codes]
    distances = np.abs(levels.values - levels.values[point_mass.levels[0]])[levels.codes]
    max_distance = np.quantile(distances[~mask], _INTERIOR_ADJACENT_FRACTION)
    is_adjacent = ~mask & (distances <= max_distance)
    inside, adjacent, outside = (
        np.bincount(bins[rows], minlength=_RANK_BIN_COUNT) for rows in (mask, is_adjacent, ~mask)
    )
    adjacent, outside = ((counts + 1) / (counts + 1).sum() for counts in (adjacent, outside))
    threshold = max(_MIN_LOG_LIKELIHOOD_RATIO, _MIN_LOG_LIKELIHOOD_RATIO_PER_ROW * inside.sum())
    return bool(inside @ np.log(outside / adjacent) > threshold)
