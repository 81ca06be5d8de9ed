"""A basis reparametrised for the solver: centred columns with an identity penalty.

To refit one predictor many times, build its `SmoothDesign` once, and then call
`compute_gram_matrices`, `SmoothDesign.solve_reml` and `multiply_banded` for each batch.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from causaldir.core.arrays import Floats
from causaldir.core.cached_property import cached_property
from causaldir.core.variable import Knots
from causaldir.regression.banded import BandedMatrix, compute_gram_matrices, multiply_banded
from causaldir.regression.bases.b_splines import BSpline, CyclicPSpline, PSpline
from causaldir.regression.bases.basis import Basis
from causaldir.regression.bases.cubic import (
    CubicRegressionSpline,
    CyclicCubicSpline,
    ShrinkageCubicSpline,
)
from causaldir.regression.bases.thin_plate import (
    ShrinkageThinPlateSpline,
    ThinPlateSpline,
    build_householder_matrix,
)
from causaldir.regression.location_scale.kernels import solve_p_splines
from causaldir.regression.smoothing_search import UNPENALIZED, SmoothingProblem, optimize_smoothing

BASES: dict[str, type[Basis]] = {
    "tp": ThinPlateSpline,
    "ts": ShrinkageThinPlateSpline,
    "cr": CubicRegressionSpline,
    "cs": ShrinkageCubicSpline,
    "cc": CyclicCubicSpline,
    "ps": PSpline,
    "bs": BSpline,
    "cp": CyclicPSpline,
}
_EPS = np.finfo(float).eps
_GRADIENT_TOLERANCE = 0.05  # nats per unit of log lambda, which leaves the edf within about 0.3
_INITIAL_EDF_FRACTION = 0.4  # the mean edf of a penalised column at the initial lambda
_MAX_INITIAL_EXPONENT = 30  # the initial lambda is rescaled by at most this power of 10


class SmoothDesign:
    """The design of one smooth term, on the values `x` of its predictor.

    Attributes
    ----------
    basis, basis_matrix
        The splines, and the values of their local functions at `x`.
    transform
        The map from `basis_matrix` to the solver's columns: `rank` penalised columns, then any
        unpenalised ones, all of which sum to zero over `x`, and last the intercept.
    coefficient_count
        The number of coefficients, excluding the intercept.
    """

    def __init__(
        self, x: Floats, bs: str, k: int, criterion: str = "REML", knots: Knots = None
    ) -> None:
        self.bs = bs
        self.k = k
        self.basis = BASES[bs](x, k, knots)
        self.basis_matrix = self.basis.training_matrix or self.basis.evaluate_basis(x)
        expansion = self.basis.expansion
        moments = compute_gram_matrices(self.basis_matrix, len(expansion), np.ones(len(x)))[0]
        centering = build_householder_matrix(moments[-1, :-1] @ expansion, 0)[:, 1:]
        gram = (expansion @ centering).T @ moments[:-1, :-1] @ (expansion @ centering)
        penalty = (self.basis.penalty + self.basis.penalty.T) / 2
        penalty_norm = np.abs(penalty).sum(axis=0).max()
        penalty = centering.T @ penalty @ centering / penalty_norm

        # `compute_initial_log_lambda` compares these two diagonals.
        magnitudes = np.abs(penalty)
        min_penalty = _EPS**0.8 * magnitudes.max()
        is_penalized = (penalty.diagonal() > min_penalty) & (magnitudes.mean(axis=1) > min_penalty)
        self._gram_diagonal = np.abs(gram.diagonal()[is_penalized])
        self._penalty_diagonal = penalty.diagonal()[is_penalized]

        eigenvalues, eigenvectors = np.linalg.eigh(penalty)
        rank_tolerance = (_EPS if criterion == "GCV.Cp" else _EPS**0.66) * eigenvalues[-1]
        self.rank = min(self.basis.rank, int((eigenvalues > rank_tolerance).sum()))
        self.coefficient_count = len(eigenvalues)
        nullity = self.coefficient_count - self.rank
        null_space = eigenvectors[:, :nullity]
        whitened = eigenvectors[:, nullity:] / np.sqrt(eigenvalues[nullity:])
        # Any rotation preserves the penalty; this one makes the normal equations well conditioned.
        whitened = whitened @ np.linalg.eigh(whitened.T @ gram @ whitened)[1][:, ::-1]
        columns = centering @ whitened, centering @ null_space, self.basis.constant_coefficients
        self.transform = expansion @ np.column_stack(columns)
        self._mgcv_transform = np.hstack([whitened, null_space])

    @property
    def first_mgcv_column(self) -> Floats:
        """The coefficients that reproduce the first column of mgcv's design matrix."""
        return np.linalg.solve(self._mgcv_transform, np.eye(self.coefficient_count)[0])

    @property
    def sp_per_lambda(self) -> float:
        """The factor that converts the solver's lambda to mgcv's `sp`."""
        matrix = self.basis_matrix.to_dense(len(self.transform)) @ self.basis.expansion
        return float(np.abs(matrix).sum(axis=1).max() ** -2)

    def build_columns(self, basis_matrix: BandedMatrix) -> Floats:
        """Convert `basis_matrix` to the solver's columns, excluding the intercept."""
        return basis_matrix.to_dense(len(self.transform)) @ self.transform[:, :-1]

    def evaluate_term(self, coefficients: Floats) -> Floats:
        """Compute `build_columns(basis_matrix) @ coefficients`, with equal values at equal x."""
        return multiply_banded(self.basis_matrix, self.transform[:, :-1] @ coefficients)

    def solve_reml(self, grams: Floats, row_counts: Floats) -> tuple[Floats, Floats]:
        """Fit each of `grams` by REML; return the local functions' coefficients, and the edf."""
        if self.bs == "ps":  # its normal equations are banded
            return solve_p_splines(grams, row_counts, _GRADIENT_TOLERANCE)
        transform = self._augmented_transform
        fits = optimize_smoothing(self._reml_problem, transform.T @ grams @ transform, row_counts)
        return fits.coefficients @ self.transform.T, fits.edf

    @cached_property
    def _reml_problem(self) -> SmoothingProblem:
        """The problem of fitting this smooth alone to resamples."""
        penalty_index = np.where(np.arange(self.coefficient_count + 1) < self.rank, 0, UNPENALIZED)
        log_lambda = compute_initial_log_lambda([self])
        return SmoothingProblem(penalty_index, log_lambda, gradient_tolerance=_GRADIENT_TOLERANCE)

    @cached_property
    def _augmented_transform(self) -> Floats:
        """`transform`, with a last row and column that leave y unchanged."""
        return block_diag(self.transform, 1)


def compute_initial_log_lambda(designs: Sequence[SmoothDesign]) -> Floats:
    """Compute mgcv's `initial.sp` for `designs`, as log lambda."""
    ratios, penalty_diagonals = [], []
    for design in designs:
        ratio = (design._gram_diagonal.mean() or 1) / design._penalty_diagonal.mean()
        ratios.append(ratio)
        penalty_diagonals.append(ratio * design._penalty_diagonal)
    squared_norms = np.concatenate([design._gram_diagonal for design in designs])
    penalties = np.concatenate(penalty_diagonals)[squared_norms > 0]
    squared_norms = squared_norms[squared_norms > 0]
    exponents = np.arange(-_MAX_INITIAL_EXPONENT, _MAX_INITIAL_EXPONENT + 1)
    edf = (squared_norms / (squared_norms + np.outer(10.0**exponents, penalties))).sum(axis=1)
    feasible_exponents = exponents[edf >= _INITIAL_EDF_FRACTION * len(squared_norms)]
    return np.log(ratios) + math.log(10) * feasible_exponents.max(initial=-_MAX_INITIAL_EXPONENT)
