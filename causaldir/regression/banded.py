"""Banded design matrices, such as those of splines, and the kernels that loop over their rows."""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_kernel


class BandedMatrix(NamedTuple):
    """A design matrix whose row t is zero except for `values[t]`, from column `offsets[t]` on."""

    values: Floats
    offsets: Ints

    @classmethod
    def from_dense(cls, values: Floats) -> "BandedMatrix":
        """Wrap the dense matrix `values`, so that the band spans every column."""
        return cls(np.ascontiguousarray(values), np.zeros(len(values), np.int32))

    def to_dense(self, width: int) -> Floats:
        """Return the dense matrix, which has `width` columns."""
        n, bandwidth = self.values.shape
        if bandwidth == width:
            return self.values
        dense = np.zeros((n, width))
        np.put_along_axis(dense, self.offsets[:, None] + np.arange(bandwidth), self.values, axis=1)
        return dense


def evaluate_b_splines(positions: Floats, interval_count: int) -> BandedMatrix:
    """Evaluate the cubic B-splines with integer knots, extrapolating linearly.

    The base interval of `positions` is [0, `interval_count`].

    `scipy.interpolate.BSpline.design_matrix` gives the same values inside that interval, but
    extrapolates cubically and takes over ten times as long. It would slow a whole `tra` call by
    10% to 30%, and its import would add about 0.1 s to the first call.
    """
    matrix = BandedMatrix(np.empty((len(positions), 4)), np.empty(len(positions), np.int32))
    _fill_b_splines(positions, interval_count, *matrix)
    return matrix


def compute_gram_matrices(
    matrix: BandedMatrix,
    width: int,
    y: Floats,
    weights: Floats | None = None,
    groups: Ints | None = None,
    group_count: int = 1,
) -> Floats:
    """Compute [X y]' W [X y] for each group. The cost per row depends on the bandwidth only."""
    grams = np.zeros((group_count, width + 1, width + 1))
    weights = np.ones(len(y)) if weights is None else weights
    _accumulate_grams(*matrix, y, weights, _convert_groups(groups, len(y)), grams)
    return grams


def multiply_banded(
    matrix: BandedMatrix, coefficients: Floats, groups: Ints | None = None
) -> Floats:
    """Compute X beta, where each row of `matrix` uses the `coefficients` of its group."""
    n = len(matrix.offsets)
    product = np.empty(n)
    _multiply_rows(*matrix, np.atleast_2d(coefficients), _convert_groups(groups, n), product)
    return product


def _convert_groups(groups: Ints | None, row_count: int) -> Ints:
    """Return `groups` in the dtype of the kernels. None means a single group."""
    if groups is None:
        return np.zeros(row_count, np.int32)
    return groups.astype(np.int32, copy=False)


@compile_kernel
def _fill_b_splines(positions: Floats, interval_count: int, values: Floats, offsets: Ints) -> None:
    for t in range(len(positions)):
        clipped = min(max(positions[t], 0.0), interval_count)
        offsets[t] = min(int(clipped), interval_count - 1)
        excess = positions[t] - clipped
        u = clipped - offsets[t]
        v = 1 - u
        values[t, 0] = v * v * (v / 6 - excess / 2)
        values[t, 1] = 2 / 3 + u * u * (u / 2 - 1) + excess * u * (1.5 * u - 2)
        values[t, 2] = 2 / 3 + v * v * (v / 2 - 1) - excess * v * (1.5 * v - 2)
        values[t, 3] = u * u * (u / 6 + excess / 2)


@compile_kernel
def _accumulate_grams(
    values: Floats, offsets: Ints, y: Floats, weights: Floats, groups: Ints, out: Floats
) -> None:
    y_index = out.shape[1] - 1
    for t in range(len(y)):
        group = np.uint32(groups[t])
        offset = np.uint32(offsets[t])
        for i in range(values.shape[1]):
            weighted = weights[t] * values[t, i]
            column = np.uint32(offset + i)
            out[group, y_index, column] += weighted * y[t]
            for j in range(i + 1):
                out[group, column, np.uint32(offset + j)] += weighted * values[t, j]
        out[group, y_index, y_index] += weights[t] * y[t] * y[t]
    for k in range(len(out)):
        for i in range(y_index + 1):
            for j in range(i):
                out[k, j, i] = out[k, i, j]


@compile_kernel
def _multiply_rows(
    values: Floats, offsets: Ints, coefficients: Floats, groups: Ints, out: Floats
) -> None:
    for t in range(len(out)):
        group = np.uint32(groups[t])
        total = 0.0
        for i in range(values.shape[1]):
            total += values[t, i] * coefficients[group, np.uint32(offsets[t] + i)]
        out[t] = total
