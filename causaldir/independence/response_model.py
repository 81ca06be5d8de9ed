"""The regression of a variable on a conditioning set, which its independence tests share."""

import heapq
from collections.abc import Sequence
from enum import Enum, auto
from itertools import combinations
from operator import itemgetter

import numpy as np
from scipy import sparse
from scipy.special import betaincc, ndtr

from causaldir.core.arrays import Floats, Ints, standardize_rows, standardize_values
from causaldir.core.variable import Variable
from causaldir.independence.conditioning import (
    build_linear_splines,
    build_main_effects,
    build_spline_basis,
    compute_normal_scores,
    count_levels,
    get_scores,
    get_standardized_values,
    is_binary,
    iter_products,
    multiply_columns,
)

# A smooth's approximation error must fall faster than the standard error, so its basis grows with
# the fourth root of the row count: 6 columns at 300 rows, 9 at 2,000 and 16 at 20,000.
_BASIS_SIZE_FACTOR = 1.35
_MAX_BASIS_SIZE = 20
_ROWS_PER_MAIN_COLUMN = 4  # with fewer, the smooths get smaller bases
_REFINEMENT_FACTORS = (2, 6)  # of the basis size, for a smooth that lacks fit
_MAX_REFINED_SIZE = 64
_SELECTION_ALPHA = 0.05  # a needless term costs a little power, and a missing one the level
_ROWS_PER_OPTIONAL_COLUMN = 6  # so one set of terms takes at most a sixth of the residual df
_MAX_PRODUCTS = 64  # of one degree; enough for every cell of two factors of eight levels
_MAX_VARIABLES_BY_DEGREE = {2: 24, 3: 5, 4: 3}  # the candidate products grow as a power of them
_MAX_SURFACES = 3  # the pairs of variables that may get a tensor product of cubics
_INDEX_BASIS_SIZE = 5  # of the smooth of the fitted values, which stands for a link function
_MIN_ROWS_FOR_INDEX = 60
_MAX_RAW_VARIANCE_RATIO = 0.95  # raw values replace normal scores only if they fit clearly better
_MAX_STANDARDIZED_RESIDUAL = 3.0  # bounds the influence of an outlier
_MIN_EIGENVALUE = 1e-10  # of the Gram matrix of unit-norm columns; a smaller one is collinearity
_MIN_RESIDUAL_FRACTION = 1e-10  # of a column's sum of squares; less is rounding error


class Level(Enum):
    """The observations of a regression."""

    ROWS = auto()
    WITHIN_CLUSTERS = auto()
    CLUSTER_MEANS = auto()


class Projector:
    """Least-squares residuals on an intercept, or one for each cluster, and on added columns."""

    def __init__(self, rows: Ints, clusters: Ints | None, level: Level) -> None:
        """`clusters` has an entry for each of `rows`, and is numbered consecutively from 0."""
        self.rows, self.clusters, self.level = rows, clusters, level
        self.observation_count, self._intercept_count = len(rows), 1
        if clusters is not None:
            sizes = np.bincount(clusters)
            entries = 1 / sizes[clusters], (clusters, np.arange(len(rows)))
            self._mean_operator = sparse.csr_array(entries)
            if level is Level.CLUSTER_MEANS:
                self.observation_count = len(sizes)
            else:
                self._intercept_count = len(sizes)
        self._basis = np.empty((self.observation_count, 0))

    @property
    def residual_df(self) -> int:
        """The number of observations minus the rank of the model."""
        return self.observation_count - self._intercept_count - self._basis.shape[1]

    def aggregate_rows(self, columns: Floats) -> Floats:
        """Convert `columns`, which have an entry for each of `rows`, to the observations."""
        return self._mean_operator @ columns if self.level is Level.CLUSTER_MEANS else columns

    def center_columns(self, columns: Floats) -> Floats:
        """Subtract the intercepts from `columns`, which have an entry for each observation."""
        if self.level is Level.WITHIN_CLUSTERS:
            return columns - (self._mean_operator @ columns)[self.clusters]
        return columns - columns.mean(axis=0)

    def compute_residuals(self, columns: Floats) -> Floats:
        """Compute the residuals of `columns`. A column in the span of the model becomes 0."""
        residuals = self.center_columns(columns)
        residuals -= self._basis @ (self._basis.T @ residuals)
        is_nonzero = sum_squares(residuals) > _MIN_RESIDUAL_FRACTION * sum_squares(columns)
        return residuals if is_nonzero.all() else residuals * is_nonzero

    def add_columns(self, columns: Floats, targets: Floats | None = None) -> bool:
        """Extend the model by `columns`, which may be collinear, and return whether it did so.

        With `targets`, the columns are added only if an F test finds that they explain one of them.
        """
        residuals = self.compute_residuals(columns)
        norms = np.sqrt(sum_squares(columns))
        norms[norms == 0] = 1
        eigenvalues, vectors = np.linalg.eigh(residuals.T @ residuals / np.outer(norms, norms))
        is_kept = eigenvalues > _MIN_EIGENVALUE
        whitening = vectors[:, is_kept] / np.sqrt(eigenvalues[is_kept]) / norms[:, None]
        if targets is not None:
            targets = self.compute_residuals(targets)
            explained = sum_squares(whitening.T @ (residuals.T @ targets))
            fraction = (explained / sum_squares(targets).clip(min=_MIN_EIGENVALUE)).max()
            rank = whitening.shape[1]
            p_value = betaincc(rank / 2, (self.residual_df - rank) / 2, min(fraction, 1))
            if not (rank and p_value * targets.shape[1] < _SELECTION_ALPHA):
                return False
        self._basis = np.hstack([self._basis, residuals @ whitening])
        return True


def fit_response(projector: Projector, response: Variable, given: Sequence[Variable]) -> Floats:
    """Extend `projector` by the model of `response` on `given`, and return the residual scores.

    The model has a smooth of each variable, products of them, and a smooth of its own fitted
    values. The scores of a categorical response are the indicators of its levels. Those of a
    numeric one are its winsorised residual and the magnitude of that.
    """
    rows = projector.rows
    is_categorical = response.is_nominal or is_binary(response)
    targets = get_scores(response)[rows]
    if not is_categorical:
        targets = np.hstack([targets[:, :1], get_standardized_values(response)[rows]])
    targets = projector.aggregate_rows(targets)
    if given:
        basis_size = _add_main_effects(projector, given)
        pairs = _find_interacting_pairs(projector, given, targets)
        _add_products(projector, given, targets, 2)
    if not is_categorical:
        targets = _select_scale(projector, targets)
    if given:
        _refine_smooths(projector, given, targets, basis_size)
        for first, second in pairs:
            surface = multiply_columns(get_scores(first)[rows], get_scores(second)[rows])
            if surface.shape[1] * _ROWS_PER_OPTIONAL_COLUMN <= projector.residual_df:
                projector.add_columns(surface, targets)
        for degree in (3, 4):
            _add_products(projector, given, targets, degree)
    if len(given) > 1 and not response.is_nominal:
        _add_index(projector, targets)
    residuals = projector.compute_residuals(targets)
    if is_categorical:
        return residuals
    bounded = standardize_values(residuals[:, 0]).clip(
        -_MAX_STANDARDIZED_RESIDUAL, _MAX_STANDARDIZED_RESIDUAL
    )
    return projector.compute_residuals(np.column_stack([bounded, np.abs(bounded)]))


def sum_squares(columns: Floats) -> Floats:
    """Sum the squares in each of `columns`."""
    return np.einsum("ij,ij->j", columns, columns)


def _add_main_effects(projector: Projector, given: Sequence[Variable]) -> int:
    """Add a term for each of `given`, and return the basis size of the numeric ones."""
    df = projector.residual_df
    affordable_size = df // (_ROWS_PER_MAIN_COLUMN * len(given))
    size = max(min(round(_BASIS_SIZE_FACTOR * df**0.25), affordable_size, _MAX_BASIS_SIZE), 1)
    columns = np.hstack([build_main_effects(variable, size)[projector.rows] for variable in given])
    projector.add_columns(projector.aggregate_rows(columns))
    return size


def _refine_smooths(
    projector: Projector, given: Sequence[Variable], targets: Floats, basis_size: int
) -> None:
    """Add finer splines of each of `given` whose smooth misses a step or an oscillation."""
    for variable in given:
        if variable.is_nominal or count_levels(variable) <= basis_size + 1:
            continue
        ranks = ndtr(get_scores(variable)[projector.rows, 0])
        for factor in _REFINEMENT_FACTORS:
            size = min(factor * basis_size, _MAX_REFINED_SIZE)
            if size * _ROWS_PER_OPTIONAL_COLUMN > projector.residual_df:
                break
            columns = projector.aggregate_rows(build_linear_splines(ranks, size))
            if not projector.add_columns(columns, targets):
                break


def _find_interacting_pairs(
    projector: Projector, given: Sequence[Variable], targets: Floats
) -> list[tuple[Variable, Variable]]:
    """Find the few pairs of `given`, not nominal, whose products best explain `targets`."""
    variables = [variable for variable in given if not variable.is_nominal]
    if len(variables) < 2 or projector.level is Level.CLUSTER_MEANS:
        return []
    scores = np.column_stack([get_scores(variable)[projector.rows, 0] for variable in variables])
    scores = standardize_rows(scores.T)
    residuals = projector.compute_residuals(targets)
    gains = sum(((scores * column) @ scores.T) ** 2 for column in residuals.T)
    pairs = heapq.nlargest(
        _MAX_SURFACES, combinations(range(len(variables)), 2), key=np.asarray(gains).__getitem__
    )
    return [(variables[first], variables[second]) for first, second in pairs]


def _add_products(
    projector: Projector, given: Sequence[Variable], targets: Floats, degree: int
) -> None:
    """Add the products of `degree` of `given`, or those that best explain `targets` if too many.

    Above degree 2 they are added only if they are jointly significant.
    """
    max_count = min(projector.residual_df // _ROWS_PER_OPTIONAL_COLUMN, _MAX_PRODUCTS)
    if max_count <= 0 or not 1 < len(given) <= _MAX_VARIABLES_BY_DEGREE[degree]:
        return
    residuals = projector.compute_residuals(targets)
    selected: list[tuple[float, Floats]] = []
    for block in map(projector.aggregate_rows, iter_products(given, projector.rows, degree)):
        norms = sum_squares(projector.center_columns(block)).clip(min=_MIN_EIGENVALUE)
        gains = sum_squares(residuals.T @ block) / norms
        candidates = [*selected, *zip(gains, block.T, strict=True)]
        selected = heapq.nlargest(max_count, candidates, key=itemgetter(0))
        # A view would keep its whole block in memory.
        selected = [(gain, np.ascontiguousarray(column)) for gain, column in selected]
    if selected:
        products = np.column_stack([column for _, column in selected])
        projector.add_columns(products, targets if degree > 2 else None)


def _select_scale(projector: Projector, targets: Floats) -> Floats:
    """Select the column of `targets`, normal scores or raw values, that the model explains best."""
    totals = sum_squares(projector.center_columns(targets)).clip(min=_MIN_EIGENVALUE)
    score_fraction, raw_fraction = sum_squares(projector.compute_residuals(targets)) / totals
    return targets[:, [int(raw_fraction < _MAX_RAW_VARIANCE_RATIO * score_fraction)]]


def _add_index(projector: Projector, target: Floats) -> None:
    if projector.residual_df >= _MIN_ROWS_FOR_INDEX:
        fitted = (target - projector.compute_residuals(target))[:, 0]
        # Rounding keeps the ties of a discrete conditioning set.
        scores = compute_normal_scores(standardize_values(fitted).round(6))
        projector.add_columns(build_spline_basis(scores, _INDEX_BASIS_SIZE))
