"""Imputation by chained equations with predictive mean matching (van Buuren 2018)."""

import numpy as np

from causaldir.core.arrays import Floats, Ints, standardize_values
from causaldir.core.levels import find_levels
from causaldir.discovery.nodes import Projection, center_columns, compute_normal_scores
from causaldir.discovery.table import Table

_SWEEP_COUNT = 4
_MAX_PREDICTORS, _MIN_ROWS_PER_PREDICTOR = 12, 20
_MAX_DONOR_OFFSET = 3  # in the order of the predictions, on either side of the recipient
_MAX_LEVELS = 12  # the most frequent levels of a nominal column, which get an indicator
_RIDGE = 5.0  # in rows


def impute_values(table: Table, project: Projection, rng: np.random.Generator) -> Floats:
    """Return the values of `table`, with each missing one taken from a similar row."""
    values = table.values.copy()
    is_missing = np.isnan(values)
    incomplete = np.flatnonzero(is_missing.any(axis=1))
    if not len(incomplete):
        return values
    for index in incomplete:
        column, mask = values[index], is_missing[index]
        column[mask] = rng.choice(column[~mask], mask.sum())
    blocks = list(map(_expand_column, values, table.is_nominal))
    for _ in range(_SWEEP_COUNT):
        for index in incomplete:
            column, mask = values[index], is_missing[index]
            targets = blocks[index] if table.is_nominal[index] else blocks[index][:, :1]
            others = [*blocks[:index], *blocks[index + 1 :], targets - project(targets)]
            predictions = _predict_targets(targets, others, np.flatnonzero(~mask))
            order = np.lexsort([rng.random((~mask).sum()), predictions[~mask]])
            # A tie of the predictions is broken at random, or all would have the same donors.
            low, high = (
                np.searchsorted(predictions[~mask][order], predictions[mask], side)
                for side in ("left", "right")
            )
            donors = rng.integers(low - _MAX_DONOR_OFFSET, high + _MAX_DONOR_OFFSET)
            column[mask] = column[~mask][order[donors.clip(0, len(order) - 1)]]
            blocks[index] = _expand_column(column, table.is_nominal[index])
    return values


def _expand_column(values: Floats, is_nominal: bool) -> Floats:
    """Return indicators of the levels, or else the normal scores and functions of the values."""
    if is_nominal:
        columns = [values == level for level in np.unique(values)[:_MAX_LEVELS]]
    else:
        scores = compute_normal_scores(find_levels(values))
        columns = [scores, values, scores**2, np.tanh(2 * scores)]
    return np.column_stack([standardize_values(column.astype(float)) for column in columns])


def _predict_targets(targets: Floats, blocks: list[Floats], rows: Ints) -> Floats:
    """Regress `targets` on the most correlated `blocks` in `rows`; return the leading component."""
    weights = np.zeros_like(targets)
    weights[rows] = center_columns(targets[rows])
    strengths = np.array([np.abs(block.T @ weights).max() for block in blocks])
    count = min(_MAX_PREDICTORS, len(rows) // _MIN_ROWS_PER_PREDICTOR + 1)
    matrix = np.hstack([blocks[i] for i in np.argsort(-strengths, kind="stable")[:count]])
    observed = center_columns(matrix[rows])
    gram = observed.T @ observed + _RIDGE * np.eye(matrix.shape[1])
    coefficients = np.linalg.solve(gram, observed.T @ weights[rows])
    _, vectors = np.linalg.eigh(coefficients.T @ gram @ coefficients)
    return matrix @ (coefficients @ vectors[:, -1])
