"""The search for products of covariates that explain a variable beyond their additive model."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causaldir.core.arrays import Floats, Ints, standardize_values
from causaldir.core.sample import Covariates
from causaldir.core.variable import Variable
from causaldir.regression.covariate_model import CovariateModel

MAX_STANDARDIZED = 4.0  # a product of outliers would fit single rows

_MAX_SEARCHED_COLUMNS = 24  # the first covariate columns; the candidates grow as their square
_MAX_CURVED_COVARIATES = 8  # with more numeric ones, only values and normal scores are multiplied
_ALPHA = 0.01  # over all the candidates, for each variable
_SHORTLIST_SIZE = 24  # the strongest candidates, among which forward selection runs
_BLOCK_SIZE = 16  # the candidates that are in memory at once
_MIN_VARIANCE = 1e-9  # a candidate with less is in the span of the additive model
_RCOND = 1e-10


class _Candidates(NamedTuple):
    """Products of two columns of `forms`. They are formed on demand, which bounds the memory."""

    forms: Floats
    """Transforms of the covariates, one to a column."""
    indices: Ints
    """The two columns of `forms` of each product, one pair to a row."""
    norms: Floats
    """The norm of each product, net of the additive model."""


def select_products(covariates: Covariates, targets: list[Floats], max_count: int) -> Floats:
    """Return the products that explain any of `targets`, up to `max_count` for each.

    A target holds the residuals of one variable, in one or more columns. Selecting for either
    variable of a test follows Belloni, Chernozhukov and Hansen (2014).
    """
    candidates = covariates.get_or_compute(_build_candidates)
    model = CovariateModel.from_covariates(covariates)
    selected: set[int] = set()
    for target in targets:
        if len(candidates.norms) and target.size:
            selected.update(_select_for_target(candidates, target, model, max_count))
    if not selected:
        return np.empty((len(candidates.forms), 0))
    return _form_unit_products(candidates, np.array(sorted(selected)), model)


def _select_for_target(
    candidates: _Candidates, target: Floats, model: CovariateModel, max_count: int
) -> list[int]:
    """Select candidates, one at a time, while they significantly explain `target`."""
    threshold = ndtri(_ALPHA / (2 * len(candidates.norms) * target.shape[1])) ** 2
    residuals = model.compute_unpenalized_residuals(target)
    forms, (first, second) = candidates.forms, candidates.indices.T
    # The residuals are orthogonal to the model, so the products need no projection here.
    sums = np.array([((forms.T * column) @ forms)[first, second] for column in residuals.T])
    statistics = _compute_statistics(sums.T / candidates.norms[:, None], residuals)
    if statistics.max() < threshold:
        return []
    shortlist = np.argsort(-statistics, kind="stable")[:_SHORTLIST_SIZE]
    columns = _form_unit_products(candidates, shortlist, model)
    selected: list[int] = []
    while len(selected) < max_count:
        norms = np.linalg.norm(columns, axis=0).clip(min=_MIN_VARIANCE**0.5)
        statistics = _compute_statistics(columns.T @ residuals / norms[:, None], residuals)
        if statistics[best := statistics.argmax()] < threshold:
            break
        selected.append(int(shortlist[best]))
        direction = columns[:, [best]] / norms[best]
        residuals = residuals - direction @ (direction.T @ residuals)
        columns = columns - direction @ (direction.T @ columns)
    return selected


def _compute_statistics(projections: Floats, residuals: Floats) -> Floats:
    """Compute each candidate's largest squared z-score over the columns of `residuals`."""
    return (projections**2 / residuals.var(axis=0).clip(min=_RCOND)).max(axis=1)


def _form_unit_products(candidates: _Candidates, rows: Ints, model: CovariateModel) -> Floats:
    products = _form_products(candidates.forms, candidates.indices[rows], model)
    return products / candidates.norms[rows]


def _form_products(forms: Floats, indices: Ints, model: CovariateModel) -> Floats:
    return model.compute_unpenalized_residuals(forms[:, indices[:, 0]] * forms[:, indices[:, 1]])


def _build_candidates(covariates: Covariates) -> _Candidates:
    """List the products of each two covariates: of their values, and of their transforms."""
    named_forms = [
        (variable.name, _compute_forms(variable)) for variable in covariates.numeric_variables
    ]
    form_count = None if len(named_forms) <= _MAX_CURVED_COVARIATES else 2
    for term, column in zip(covariates.terms, covariates.parametric.T, strict=True):
        if term not in covariates.linear_terms and ":" not in term:
            named_forms.append((term, [standardize_values(column)]))
    columns: list[Floats] = []
    ranges = []
    for name, forms in named_forms[:_MAX_SEARCHED_COLUMNS]:
        ranges.append((name, range(len(columns), len(columns) + len(forms[:form_count]))))
        columns += forms[:form_count]
    pairs: list[tuple[int, int]] = []
    for (first_name, first), (second_name, second) in combinations(ranges, 2):
        if first_name != second_name:  # two levels of one factor have the product 0
            pairs += {(first[0], second[0]), *product(first[1:] or first, second[1:] or second)}
    if not pairs:
        return _Candidates(covariates.parametric[:, :0], np.empty((0, 2), int), np.empty(0))

    matrix, indices = np.column_stack(columns), np.array(sorted(pairs))
    model = CovariateModel.from_covariates(covariates)
    blocks = np.split(indices, range(_BLOCK_SIZE, len(indices), _BLOCK_SIZE))
    norms = np.concatenate(
        [np.linalg.norm(_form_products(matrix, block, model), axis=0) for block in blocks]
    )
    is_new = norms**2 > _MIN_VARIANCE * len(matrix)
    return _Candidates(matrix, indices[is_new], norms[is_new])


def _compute_forms(variable: Variable) -> list[Floats]:
    """Return the values of `variable`, their normal scores, their ranks and the squared scores."""
    levels = variable.levels
    scores = ndtri(levels.ranks)[levels.codes]
    values = standardize_values(variable.values).clip(-MAX_STANDARDIZED, MAX_STANDARDIZED)
    return [values, scores, levels.ranks[levels.codes] - 0.5, scores**2 - 1]
