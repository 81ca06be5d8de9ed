"""Rows that coincide in every variable of an analysis, more often than rounding explains."""

import math
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Ints, Mask
from causaldir.core.levels import Levels
from causaldir.core.sample import MIN_ROWS, Sample

_MIN_DUPLICATE_COUNT = 3
_MIN_DUPLICATED_FRACTION = 0.03  # of the distinct rows; fewer duplicates hardly affect a test
_MIN_CELL_COUNT = 10  # with fewer distinct rows, equal counts indicate a design
_MIN_RARE_RATE_RATIO = 0.5  # the duplication rate of rare combinations, over the overall rate
_MIN_GRID_FRACTION = 0.5  # above this `Levels.grid_fraction`, diagonal cells are adjacent too
_CHANCE_MULTIPLIER = 2  # on the expected chance coincidences, as a margin for heaping
_MIN_EXCESS_Z = 3  # of the duplicates beyond chance, in Poisson standard errors

# For duplicates to be unmistakable: the chance coincidences per duplicated row, and the distinct
# values of each of the two finest columns per distinct row.
_MAX_CHANCE_FRACTION, _MIN_DISTINCT_FRACTION = 0.1, 0.25


class Duplicates(NamedTuple):
    """The rows of a sample that repeat an earlier row."""

    mask: Mask
    cells: Ints
    """For each row, the index of its combination of values."""
    is_unmistakable: bool
    """Whether the columns are so fine that almost none of them can coincide by chance."""


def find_duplicates(sample: Sample, clusters: Ints | None = None) -> Duplicates | None:
    """Find the duplicates in `sample`. Rows of different `clusters` are never duplicates."""
    columns = [variable.levels for variable in sample.variables]
    if sample.n - max(len(levels.counts) for levels in columns) < _MIN_DUPLICATE_COUNT:
        return None
    strata: Ints = np.zeros(sample.n, np.intp) if clusters is None else clusters
    if covariates := sample.covariates:
        strata = combine_codes(strata, covariates.row_patterns)
        columns += [variable.levels for variable in covariates.numeric_variables]
    cells = combine_codes(strata.astype(np.int64) * sample.n + columns[0].codes, columns[1].codes)
    _, first_rows, counts = np.unique(cells, return_index=True, return_counts=True)
    duplicated_count = np.count_nonzero(counts > 1)
    if duplicated_count < max(_MIN_DUPLICATE_COUNT, _MIN_DUPLICATED_FRACTION * len(counts)):
        return None

    second_finest, finest = sorted(columns, key=lambda levels: len(levels.counts))[-2:]
    chance_count = _count_adjacent_cells(columns[0], columns[1], strata)
    if len(columns) > 2:
        unstratified_count = _count_adjacent_cells(finest, second_finest, np.zeros_like(strata))
        chance_count = max(chance_count, unstratified_count)
    is_fine = len(second_finest.counts) >= max(MIN_ROWS, _MIN_DISTINCT_FRACTION * len(counts))
    is_unmistakable = is_fine and chance_count <= _MAX_CHANCE_FRACTION * duplicated_count
    mask = np.ones(sample.n, bool)
    multiplicity = np.gcd.reduce(counts)
    if not is_unmistakable and multiplicity > 1 and len(counts) >= _MIN_CELL_COUNT:
        mask[np.argsort(cells, kind="stable")[::multiplicity]] = False
        return Duplicates(mask, cells, False)
    excess_count = duplicated_count - _CHANCE_MULTIPLIER * chance_count
    if excess_count < _MIN_EXCESS_Z * math.sqrt(1 + _CHANCE_MULTIPLIER**2 * chance_count):
        return None
    if not _has_duplicated_rare_cells(finest, second_finest, first_rows, counts > 1):
        return None
    mask[first_rows] = False
    return Duplicates(mask, cells, bool(is_unmistakable))


def select_copies(duplicates: Duplicates, identifier: Ints | None) -> Mask:
    """Select the `duplicates` that do not differ in `identifier`.

    A column with no more values than there are distinct rows, such as a visit number, does not
    identify subjects.
    """
    if identifier is None or len(np.unique(identifier)) <= np.count_nonzero(~duplicates.mask):
        return duplicates.mask
    copies = np.ones(len(identifier), bool)
    _, first_rows = np.unique(combine_codes(duplicates.cells, identifier), return_index=True)
    copies[first_rows] = False
    return copies


def combine_codes(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs of two arrays of non-negative codes."""
    keys = first.astype(np.int64) * (int(second.max()) + 1) + second
    return np.unique(keys, return_inverse=True)[1]


def _has_duplicated_rare_cells(
    first: Levels, second: Levels, first_rows: Ints, is_duplicated: Mask
) -> bool:
    """Return whether combinations of rare values are duplicated about as often as the others.

    Copying ignores the values, whereas heaping at round numbers duplicates only the common ones.
    `first_rows` holds one row of each distinct combination.
    """
    first_codes, second_codes = first.codes[first_rows], second.codes[first_rows]
    frequencies = np.bincount(first_codes)[first_codes] * np.bincount(second_codes)[second_codes]
    is_rare = frequencies <= np.median(frequencies)
    return bool(is_duplicated[is_rare].mean() >= _MIN_RARE_RATE_RATIO * is_duplicated.mean())


def _count_adjacent_cells(first: Levels, second: Levels, strata: Ints) -> int:
    """Estimate the number of chance coincidences in two columns, within `strata`.

    Rounding that puts two rows in one cell puts as many pairs of rows in adjacent cells.
    """
    width = len(second.counts) + 1
    occupied = np.unique(
        (strata.astype(np.int64) * (len(first.counts) + 1) + first.codes) * width + second.codes
    )
    offsets = [1, width]
    if min(first.grid_fraction, second.grid_fraction) > _MIN_GRID_FRACTION:
        offsets += [width - 1, width + 1]
    return max(int(np.isin(occupied + offset, occupied, True).sum()) for offset in offsets)
