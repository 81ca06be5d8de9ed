"""The search for columns that sum to a constant, such as percentages of a whole.

Two searches propose sets of columns, and each set is then verified on its own complete rows.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.levels import MIN_DISTINCT_VALUES
from causaldir.core.messages import format_names
from causaldir.core.sample import MIN_ROWS
from causaldir.core.variable import Variable

_MIN_COMPLETE_ROWS = 10  # to verify a sum, and beyond the number of columns to run a regression
_MAX_MAGNITUDE = 1e100  # so that squares do not overflow
_MAX_SEARCH_ROWS = 5000
_MAX_RUN_ROWS = 100  # the search of adjacent columns is quadratic in their number
_MAX_REGRESSIONS = 50  # that find no composition
_RIDGE = 1e-9  # makes a singular correlation matrix invertible
_MIN_VARIANCE_INFLATION = 3  # of a column that could be a part
_MAX_WEIGHT_ERROR = 0.5  # a part's regression weight is 1
_MAX_WEIGHT_SE = 0.2  # a column on a much smaller scale than the rounding has an arbitrary weight

_CONSTANT_QUANTILE = 0.9  # of the rows must have the total; the others can be errors of entry
# The sum's deviation, relative to the standard deviation that independent parts would give it.
_MAX_RELATIVE_DEVIATION = 0.4
_MAX_DECIMALS = 6
_FLOAT_TOLERANCE = 1e-6  # relative to a column's spread; it covers single precision
# Measured proportions, or those with few significant digits, miss their total by this fraction.
_MAX_CLOSURE_ERROR = 0.01


class Composition(NamedTuple):
    """Columns that sum to `total`."""

    parts: dict[str, None]
    """Their names, as an ordered set."""
    total: float

    def format_description(self) -> str:
        """Return a sentence without its full stop."""
        return (
            f"{format_names(list(self.parts))} sum to {self.total:.4g}, so they are compositional: "
            "the constant sum alone associates them"
        )


def find_compositions(variables: Sequence[Variable]) -> list[Composition]:
    """Find the sets of `variables` whose sum is constant, to within rounding.

    Two-valued columns are omitted, as the indicators of a factor are no composition.
    """
    variables = [variable for variable in variables if not variable.is_nominal]
    if len(variables) < 2 or (n := len(variables[0].values)) < MIN_ROWS:
        return []
    step = math.ceil(n / _MAX_SEARCH_ROWS)
    matrix = _stack_columns([variable.values[::step] for variable in variables])
    distinct_counts = 1 + (np.diff(np.sort(matrix, axis=0), axis=0) > 0).sum(axis=0)
    if len(usable := np.flatnonzero(distinct_counts >= MIN_DISTINCT_VALUES)) < 2:
        return []
    matrix = matrix[:, usable] - np.nanmean(matrix[:, usable], axis=0)

    compositions = []
    is_part = np.zeros(len(usable), bool)
    for candidate in _iter_candidates(matrix, is_part):
        indices = _prune_candidate(matrix, candidate)
        if len(indices) < 2 or is_part[indices].all():
            continue
        parts = [variables[index] for index in usable[indices]]
        if (total := _find_total(_stack_columns([part.values for part in parts]))) is not None:
            compositions.append(Composition(dict.fromkeys(part.name for part in parts), total))
            is_part[indices] = True
    return compositions


def _stack_columns(columns: list[Floats]) -> Floats:
    """Stack `columns`, with NaN for infinite and extreme values."""
    matrix = np.column_stack(columns)
    return np.where(np.abs(matrix) < _MAX_MAGNITUDE, matrix, np.nan)


def _iter_candidates(centered: Floats, is_part: Mask) -> Iterator[Ints]:
    """Yield sets of column indices. The caller marks the verified columns in `is_part`."""
    from_regression: Iterator[Ints] = iter(())
    inflation = _compute_variance_inflation(np.nan_to_num(centered))
    order = np.argsort(-inflation, kind="stable")
    # Regress on as many of the most collinear columns as leave enough complete rows.
    is_complete = ~np.logical_or.accumulate(np.isnan(centered[:, order]), axis=1)
    has_enough_rows = is_complete.sum(axis=0) > np.arange(len(order)) + _MIN_COMPLETE_ROWS
    if (count := int(has_enough_rows.sum())) > 1:
        complete = centered[np.ix_(is_complete[:, count - 1], order[:count])]
        from_regression = _iter_regression_candidates(complete, order[:count], is_part)
    from_runs = _iter_adjacent_candidates(centered) if count < len(order) else ()
    return chain(from_regression, from_runs)


def _compute_variance_inflation(centered: Floats) -> Floats:
    normalized = centered / np.linalg.norm(centered, axis=0).clip(min=1 / _MAX_MAGNITUDE)
    correlations = normalized.T @ normalized
    return np.linalg.inv(correlations + _RIDGE * np.eye(len(correlations))).diagonal()


def _iter_regression_candidates(complete: Floats, indices: Ints, is_part: Mask) -> Iterator[Ints]:
    """Regress minus each collinear column on the others, and yield the columns of weight 1.

    The weights are non-negative, which separates a composition from a subtotal of its parts.
    `indices` identifies the columns of `complete`.
    """
    centered = complete - complete.mean(axis=0)
    inflation = _compute_variance_inflation(centered)
    if not len(targets := np.flatnonzero(inflation > _MIN_VARIANCE_INFLATION)):
        return
    from scipy.optimize import nnls

    norms = np.linalg.norm(centered, axis=0).clip(min=1 / _MAX_MAGNITUDE)
    r_factor = np.asarray(np.linalg.qr(centered / norms, "r"))
    failure_count = 0
    for target in targets[np.argsort(-inflation[targets], kind="stable")]:
        if is_part[indices[target]]:
            continue
        others = np.delete(np.arange(len(indices)), target)
        try:
            weights, residual_norm = nnls(r_factor[:, others], -r_factor[:, target])
        except (RuntimeError, np.linalg.LinAlgError):  # it did not converge
            continue
        scales = norms[target] / norms[others]
        is_selected = np.abs(weights * scales - 1) < _MAX_WEIGHT_ERROR
        is_selected &= residual_norm * scales < _MAX_WEIGHT_SE * math.sqrt(len(complete))
        yield np.sort(indices[np.append(others[is_selected], target)])
        failure_count += not is_part[indices[target]]
        if failure_count == _MAX_REGRESSIONS:
            return


def _iter_adjacent_candidates(centered: Floats) -> Iterator[Ints]:
    """For each column, yield the run from it on whose sum varies least relative to its parts.

    This needs no more rows than columns, and only the rows that are complete within the run.
    """
    rows = np.argsort(np.isnan(centered).sum(axis=1), kind="stable")[:_MAX_RUN_ROWS]
    centered = centered[rows]
    variances = np.nansum(centered**2, axis=0) / len(rows)
    for start in range(centered.shape[1] - 1):
        sums = centered[:, start:].cumsum(axis=1)
        sums = sums[:, (~np.isnan(sums)).sum(axis=0) >= _MIN_COMPLETE_ROWS]
        if sums.shape[1] < 2:
            continue
        independent_variances = variances[start:].cumsum()[: sums.shape[1]]
        ratios = np.nanvar(sums, axis=0) / independent_variances.clip(min=1 / _MAX_MAGNITUDE)
        if ratios.min() < _MAX_RELATIVE_DEVIATION**2:
            yield start + np.arange(ratios.argmin() + 1)


def _prune_candidate(matrix: Floats, indices: Ints) -> Ints:
    """Remove from `indices` the columns without which the sum of the others varies no more."""
    columns = matrix[:, indices]
    columns = columns[~np.isnan(columns).any(axis=1)]
    if len(columns) < _MIN_COMPLETE_ROWS:
        return indices
    sums = columns.sum(axis=1, keepdims=True)
    is_needed = (sums - columns).var(axis=0) > sums.var()
    return indices if is_needed.all() else _prune_candidate(matrix, indices[is_needed])


def _find_total(parts: Floats) -> float | None:
    """Return the constant sum of the columns of `parts`, or None if it is not constant."""
    parts = parts[~np.isnan(parts).any(axis=1)]
    if len(parts) < _MIN_COMPLETE_ROWS:
        return None
    sums = parts.sum(axis=1)
    total = float(np.median(sums))
    is_typical = np.abs(sums - total) <= np.quantile(np.abs(sums - total), _CONSTANT_QUANTILE)
    deviation = np.abs(sums[is_typical] - total).max()
    # On the same rows, or columns that are mostly zero would have a constant sum.
    independent_sd = math.sqrt(parts[is_typical].var(axis=0).sum())
    if deviation >= _MAX_RELATIVE_DEVIATION * independent_sd:
        return None
    tolerance = sum(map(_compute_rounding_error, parts.T))
    # Two such columns could as well be a regression with slope -1 and little noise.
    if parts.shape[1] > 2 and total > 0 and (parts >= 0).all():
        whole = 10.0 ** round(math.log10(total))  # such as 1, 100 or a million
        if abs(total - whole) <= _MAX_CLOSURE_ERROR * whole:
            tolerance = max(tolerance, _MAX_CLOSURE_ERROR * whole)
    if deviation > tolerance:
        return None
    return total if abs(total) > deviation else 0.0


def _compute_rounding_error(values: Floats) -> float:
    """Bound the rounding error of `values` by half of their last decimal place."""
    float_error = _FLOAT_TOLERANCE * float(np.ptp(values))
    for decimals in range(_MAX_DECIMALS + 1):
        if np.abs(values - values.round(decimals)).max() <= float_error:
            return 0.5 * 10.0**-decimals + float_error
    return float_error
