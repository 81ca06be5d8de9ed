"""The projection that removes nuisance terms, so that large factors need no dummy columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from causaldir.core.arrays import Floats, Ints
from causaldir.core.cached_property import cached_property
from causaldir.core.sample import AbsorbedTerms

_SWEEP_TOLERANCE = 1e-11  # relative to the largest centred value of a column
_MAX_CONTRACTION = 0.5  # of the change from one sweep to the next; slower sweeps are abandoned
_RIDGE = 1e-11  # relative to a level's row count; makes the normal equations non-singular
_REFINEMENT_COUNT = 3  # solves of the normal equations, each of which reduces the ridge's bias
_RANK_TOLERANCE = 1e-11  # for the eigenvalues of the Gram matrix of the normalised columns
_MIN_RESIDUAL_FRACTION = 1e-9  # of a column's reference norm; a smaller residual is rounding error
_OFFSET_WEIGHT = 1e-6  # in the reference norm; times the fraction above, about 4 machine epsilons
_COLUMN_OFFSET_WEIGHT = 1e-9  # the same for `_RANK_TOLERANCE`, which applies to squares


class Absorber:
    """An operator that computes least-squares residuals on the absorbed terms and an intercept."""

    def __init__(self, absorbed: AbsorbedTerms) -> None:
        factors = [np.unique(codes, return_inverse=True)[1] for codes in absorbed.factors]
        self._factors = sorted(factors, key=lambda codes: -codes.max())
        self._mean_operators = [
            _build_indicators(codes, 1 / np.bincount(codes)[codes]) for codes in self._factors
        ]
        columns, _, norms = _normalize_columns(absorbed.columns, _COLUMN_OFFSET_WEIGHT)
        self._columns = self._subtract_means(columns)
        self._columns /= norms
        eigenvalues, eigenvectors = np.linalg.eigh(self._columns.T @ self._columns)
        is_nonzero = eigenvalues > _RANK_TOLERANCE
        self._whitening = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
        self.rank = int(is_nonzero.sum()) + self._count_factor_df()
        """The degrees of freedom of the terms, excluding the intercept."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_direct_solver"}

    def compute_residuals(self, values: Floats) -> Floats:
        """Compute the residuals of a vector, or of each column. A collinear column becomes 0."""
        normalized, scales, norms = _normalize_columns(values, _OFFSET_WEIGHT)
        residuals = self._subtract_means(normalized)
        if self._whitening.size:
            coefficients = self._whitening @ (self._whitening.T @ (self._columns.T @ residuals))
            residuals -= self._columns @ coefficients
        residuals *= scales * (_compute_norms(residuals) > _MIN_RESIDUAL_FRACTION * norms)
        return residuals

    def _count_factor_df(self) -> int:
        """Count the contrasts of the factors. Each disconnected part of a panel aliases one."""
        df = sum(operator.shape[0] - 1 for operator in self._mean_operators)
        for operator in self._mean_operators[1:]:
            from scipy.sparse.csgraph import connected_components

            incidence = self._mean_operators[0] @ operator.T
            graph = sparse.block_array([[None, incidence], [incidence.T, None]])
            df -= connected_components(graph, directed=False, return_labels=False) - 1
        return int(df)

    def _subtract_means(self, residuals: Floats) -> Floats:
        """Subtract the factors' effects from the normalised columns `residuals`, in place.

        Subtracting each factor's means in turn converges quickly if the factors are well crossed,
        where a factorisation would fill in. Otherwise, as with staggered entry, it is sparse.
        """
        previous_change = np.inf
        while True:
            change = 0.0
            for codes, operator in zip(self._factors, self._mean_operators, strict=True):
                means = operator @ residuals
                residuals -= means[codes]
                change = max(change, np.abs(means).max(initial=0))
            if len(self._factors) < 2 or not change > _SWEEP_TOLERANCE:
                return residuals
            if change > _MAX_CONTRACTION * previous_change:
                return self._subtract_effects(residuals)
            previous_change = change

    def _subtract_effects(self, residuals: Floats) -> Floats:
        """Solve for the effects of all factors but the first, which is eliminated by its means."""
        indicators, solve = self._direct_solver
        codes, operator = self._factors[0], self._mean_operators[0]
        residuals -= (operator @ residuals)[codes]
        for _ in range(_REFINEMENT_COUNT):
            effects = indicators.T @ solve(indicators @ residuals)
            residuals -= effects - (operator @ effects)[codes]
        return residuals

    @cached_property
    def _direct_solver(self) -> tuple[Any, Callable[[Floats], Floats]]:
        """The indicators of the later factors, and a solver of their reduced normal equations."""
        from scipy.sparse.linalg import splu

        first, *others = (_build_indicators(codes, np.ones(len(codes))) for codes in self._factors)
        indicators = sparse.vstack(others, format="csr")
        gram = indicators @ indicators.T
        schur = gram - (indicators @ first.T) @ (self._mean_operators[0] @ indicators.T)
        schur += sparse.diags_array(_RIDGE * gram.diagonal())
        factorization = splu(schur.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
        return indicators, factorization.solve


def _build_indicators(codes: Ints, weights: Floats) -> Any:
    """Build the sparse matrix, levels by rows, that holds each row's weight at its level."""
    return sparse.csr_array((weights, (codes, np.arange(len(codes)))))


def _normalize_columns(values: Floats, offset_weight: float) -> tuple[Floats, Floats, Floats]:
    """Centre each column and scale it into [-1, 1]. Also return the scales and reference norms.

    A reference norm is that of the result, plus `offset_weight` times that of the offset, whose
    rounding error remains in the column.
    """
    means = values.mean(axis=0)
    centered = values - means
    centered -= centered.mean(axis=0)  # the rounding error of `means`
    scales = np.maximum(centered.max(axis=0), -centered.min(axis=0))
    scales = np.where(scales > 0, scales, 1.0)
    centered /= scales
    offset_norms = np.abs(means) / scales * np.sqrt(len(values))
    norms = _compute_norms(centered) + offset_weight * offset_norms
    return centered, scales, np.where(norms > 0, norms, 1.0)


def _compute_norms(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("i...,i...->...", values, values)))
