"""The scores of a variable, and the regression basis of a conditioning set.

Every matrix has one row for each row of the data, with zeros where the variable is missing. It is
cached on the variable, so each test only selects its complete rows.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import ndtri
from scipy.stats import rankdata

from causaldir.core.arrays import Floats, Ints, standardize_values
from causaldir.core.variable import Variable

_SPLINE_DEGREE = 3
_MAX_SCORE = 2.5  # beyond this normal score, 0.6% of the rows, a spline is constant
_MAX_PRODUCT_LEVELS = 8  # the commonest levels of a nominal variable, which enter products


def get_scores(variable: Variable) -> Floats:
    """Return the indicators of the levels, or the normal scores and their bounded polynomials."""
    if variable.is_nominal or is_binary(variable):
        return variable.get_or_compute(_compute_indicators)
    return variable.get_or_compute(_compute_polynomials)


def get_standardized_values(variable: Variable) -> Floats:
    """Return the values of a numeric `variable` with mean 0 and variance 1, as one column."""
    return variable.get_or_compute(_standardize_observed)


def get_score_levels(variable: Variable) -> Floats:
    """Return the level that each of the scores of a categorical `variable` indicates."""
    return variable.get_or_compute(_find_indicator_levels)


def count_levels(variable: Variable) -> int:
    """Count the distinct values of `variable`, apart from missing ones."""
    return variable.get_or_compute(_count_levels)


def is_binary(variable: Variable) -> bool:
    """Return whether `variable` has at most two distinct values."""
    return count_levels(variable) <= 2


def build_main_effects(variable: Variable, basis_size: int) -> Floats:
    """Build the additive term of `variable`, which has about `basis_size` columns if numeric."""
    if variable.is_nominal or count_levels(variable) <= basis_size + 1:
        return variable.get_or_compute(_compute_indicators)
    if basis_size == 1:
        return get_standardized_values(variable)
    if basis_size <= _SPLINE_DEGREE + 1:
        curve = get_scores(variable)[:, : basis_size - 1]
    else:
        curve = build_spline_basis(get_scores(variable)[:, 0], basis_size - 1)
    return np.hstack([get_standardized_values(variable), curve])


def build_spline_basis(scores: Floats, size: int) -> Floats:
    """Build `scores`, which are about standard normal, and `size` - 1 cubic B-splines of them."""
    inner_knots = np.linspace(-_MAX_SCORE, _MAX_SCORE, size - _SPLINE_DEGREE + 1)
    knots = np.pad(inner_knots, _SPLINE_DEGREE, mode="edge")
    splines = BSpline(knots, np.eye(size)[:, 1:], _SPLINE_DEGREE)
    return np.column_stack([scores, splines(scores.clip(-_MAX_SCORE, _MAX_SCORE))])


def build_linear_splines(ranks: Floats, size: int) -> Floats:
    """Build `size` linear B-splines of `ranks`, which lie in [0, 1], with equally spaced knots."""
    return (1 - np.abs((size - 1) * ranks[:, None] - np.arange(size))).clip(min=0)


def iter_products(variables: Sequence[Variable], rows: Ints, degree: int) -> Iterator[Floats]:
    """Yield the products of `degree` scores of two or more `variables`, in blocks of columns."""
    factors = [_get_product_factors(variable)[rows] for variable in variables]
    is_numeric = [not (variable.is_nominal or is_binary(variable)) for variable in variables]
    for indices in combinations_with_replacement(range(len(variables)), degree):
        repeats_level = any(i == j and not is_numeric[i] for i, j in combinations(indices, 2))
        if len(set(indices)) > 1 and not repeats_level:
            block = factors[indices[0]]
            for index in indices[1:]:
                block = multiply_columns(block, factors[index])
            yield block
    if degree == 2:  # a product of amounts is not a product of their normal scores
        for first, second in combinations(range(len(variables)), 2):
            if is_numeric[first] or is_numeric[second]:
                left, right = (
                    get_standardized_values(variables[i])[rows] if is_numeric[i] else factors[i]
                    for i in (first, second)
                )
                yield multiply_columns(left, right)


def multiply_columns(left: Floats, right: Floats) -> Floats:
    """Multiply each column of `left` by each column of `right`."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def compute_normal_scores(values: Floats) -> Floats:
    """Compute the normal quantiles of the mid-ranks of `values`."""
    return ndtri((rankdata(values) - 0.5) / len(values))


def _get_product_factors(variable: Variable) -> Floats:
    return get_scores(variable)[:, : _MAX_PRODUCT_LEVELS if variable.is_nominal else 1]


def _count_levels(values: Floats) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _find_indicator_levels(values: Floats) -> Floats:
    """Find the higher of two levels, or else all the levels with the commonest first."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return levels[-1:] if len(levels) <= 2 else levels[np.argsort(-counts, kind="stable")]


def _compute_indicators(values: Floats) -> Floats:
    return (values[:, None] == _find_indicator_levels(values)).astype(float)


def _compute_polynomials(values: Floats) -> Floats:
    is_observed = ~np.isnan(values)
    scores = np.zeros(len(values))
    scores[is_observed] = standardize_values(compute_normal_scores(values[is_observed]))
    bounded = scores.clip(-_MAX_SCORE, _MAX_SCORE)
    return np.column_stack([scores, bounded**2, bounded**2 * bounded])


def _standardize_observed(values: Floats) -> Floats:
    is_observed = ~np.isnan(values)
    standardized = np.zeros((len(values), 1))
    standardized[is_observed, 0] = standardize_values(values[is_observed])
    return standardized
