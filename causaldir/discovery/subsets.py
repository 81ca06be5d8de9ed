"""Ridge regressions on every subset of a few candidate parents, from one Gram matrix.

A subset is a bit mask of the candidates, and it indexes the first axis of every array.
"""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.jit import compile_reduction


class SubsetFits(NamedTuple):
    """The regressions of some responses on each subset of the candidates."""

    log_determinants: Floats
    """Of the posterior precision over the prior precision. It is infinite for an omitted subset."""
    cross_products: Floats
    """The responses' residual sums of squares and products, including the ridge penalty."""
    coefficients: Floats
    """Those of the first response, with zeros for the columns that the subset lacks."""


def fit_subsets(
    gram: Floats, requirements: Ints, precisions: Floats, is_fitted: Mask, max_column_count: int
) -> SubsetFits:
    """Fit the subsets that `is_fitted` selects, unless they have over `max_column_count` columns.

    `gram` holds the cross products of the predictor columns, and then of the responses. A column
    enters a subset that contains its mask in `requirements`, with its prior in `precisions`.
    """
    column_count = len(requirements)
    response_count = len(gram) - column_count
    fits = SubsetFits(
        np.full(len(is_fitted), np.inf),
        np.tile(gram[column_count:, column_count:], (len(is_fitted), 1, 1)),
        np.zeros((len(is_fitted), column_count)),
    )
    factor = np.zeros((column_count, column_count))
    projections = np.zeros((response_count, column_count))
    sizes, columns = np.zeros(len(is_fitted), np.int64), np.zeros(column_count, np.int64)
    workspace = factor, projections, sizes, columns, np.zeros(column_count)
    _extend_factors(gram, requirements, precisions, is_fitted, max_column_count, *workspace, *fits)
    return fits


def sum_over_subsets(log_values: Floats) -> Floats:
    """For each mask on the last axis, compute the log of the sum of `exp` over its subsets."""
    sums = log_values.copy()
    for bit in range(sums.shape[-1].bit_length() - 1):
        halves = sums.reshape(-1, 2, 1 << bit)
        halves[:, 1] = np.logaddexp(halves[:, 0], halves[:, 1])
    return sums


def find_best_subsets(values: Floats) -> Ints:
    """For each mask, find the subset of it that has the largest of `values`."""
    best = np.arange(len(values))
    for bit in range(len(values).bit_length() - 1):
        without, with_bit = best.reshape(-1, 2, 1 << bit).swapaxes(0, 1)
        np.copyto(with_bit, without, where=values[without] >= values[with_bit])
    return best


@compile_reduction
def _extend_factors(
    gram: Floats,
    requirements: Ints,
    precisions: Floats,
    is_fitted: Mask,
    max_column_count: int,
    factor: Floats,
    projections: Floats,
    sizes: Ints,
    columns: Ints,
    solution: Floats,
    log_determinants: Floats,
    cross_products: Floats,
    coefficients: Floats,
) -> None:
    """Visit the masks in increasing order, and append rows to one Cholesky factor.

    The leading rows of `factor` are then always those of the mask without its lowest bit.
    """
    column_count, response_count = len(requirements), len(projections)
    for mask in range(len(is_fitted)):
        prefix = mask & (mask - 1)
        if mask and not (is_fitted[mask] and log_determinants[prefix] < np.inf):
            continue
        start = size = sizes[prefix]
        for column in range(column_count):
            required = requirements[column]
            if required & ~mask == 0 and (mask == 0 or required & ~prefix):
                columns[size] = column
                size += 1
        if mask and size > max_column_count:
            continue
        sizes[mask] = size
        log_determinant = log_determinants[prefix] if mask else 0.0
        for row in range(start, size):
            column = columns[row]
            for i in range(row + 1):
                value = gram[column, columns[i]]
                for j in range(i):
                    value -= factor[row, j] * factor[i, j]
                if i < row:
                    factor[row, i] = value / factor[i, i]
                else:
                    pivot = max(value, 0.0) + precisions[column]
                    factor[row, row] = np.sqrt(pivot)
                    log_determinant += np.log(pivot / precisions[column])
            for response in range(response_count):
                value = gram[column, column_count + response]
                for j in range(row):
                    value -= factor[row, j] * projections[response, j]
                projections[response, row] = value / factor[row, row]
        log_determinants[mask] = log_determinant

        for first in range(response_count):
            for second in range(response_count):
                value = cross_products[prefix, first, second]
                for row in range(start, size):
                    value -= projections[first, row] * projections[second, row]
                cross_products[mask, first, second] = value
        for row in range(size):
            solution[row] = projections[0, row]
        for row in range(size - 1, -1, -1):
            value = solution[row] / factor[row, row]
            coefficients[mask, columns[row]] = value
            for j in range(row):
                solution[j] -= factor[row, j] * value
