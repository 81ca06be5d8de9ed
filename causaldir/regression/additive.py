"""mgcv's `gam(y ~ s(x1) + s(x2) + ... + parametric columns)` on arrays."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, compute_std
from causaldir.regression.absorption import Absorber
from causaldir.regression.gcv import solve_by_gcv
from causaldir.regression.smooth_design import SmoothDesign, compute_initial_log_lambda
from causaldir.regression.smoothing_search import (
    CRITERIA,
    GCV,
    MAX_LOG_LAMBDA,
    UNPENALIZED,
    SmoothingProblem,
    optimize_smoothing,
)

_LSTSQ_RCOND = 1e-13
_PINV_RTOL = 1e-14
_MIN_DIAGONAL = 1e-150  # keeps the scaling of a zero column finite


class AdditiveFit(NamedTuple):
    """A fitted model. Its coefficients are each smooth's, the parametric ones and the intercept."""

    fitted_values: Floats
    residuals: Floats
    first_term: Floats
    """The contribution of the first smooth to `fitted_values`, which sums to zero."""
    coefficients: Floats
    unit_covariance: Floats
    """The Bayesian covariance of the coefficients, divided by the residual variance."""
    coefficient_edf: Floats
    smooth_edf: list[float]
    log_lambda: Floats
    gram: Floats
    """X'X of the solver's columns. Those of the smooths correspond to `coefficients`."""
    penalty: Floats
    """The diagonal that is added to `gram`."""


class PenalizedSolution(NamedTuple):
    """A penalised least-squares fit, on the columns of its model matrix."""

    coefficients: Floats
    gram: Floats
    penalty: Floats
    """The diagonal that is added to `gram`."""
    log_lambda: Floats


def fit_additive(
    y: Floats,
    designs: Sequence[SmoothDesign],
    parametric: Floats | None = None,
    criterion: str = "REML",
    absorber: Absorber | None = None,
) -> AdditiveFit:
    """Fit `y`. Several `designs` need REML or ML, and no `parametric` column may be constant."""
    n = len(y)
    parametric = np.empty((n, 0)) if parametric is None else parametric
    column_means = parametric.mean(axis=0)
    column_scales = np.array([compute_std(column) for column in parametric.T])
    y_mean = y.mean()
    y_scale = compute_std(y) or 1.0
    response = (y - y_mean) / y_scale
    blocks = [design.build_columns(design.basis_matrix) for design in designs]
    matrix = np.column_stack([*blocks, (parametric - column_means) / column_scales, np.ones(n)])
    del blocks
    if absorber:
        matrix[:, :-1] = absorber.compute_residuals(matrix[:, :-1])
        response = absorber.compute_residuals(response)
        n -= absorber.rank
    slices = get_coefficient_slices(designs)
    parametric_start = slices[-1].stop if slices else 0
    width = matrix.shape[1]
    log_scales = math.log(y_scale), float(np.log(column_scales).sum())
    beta, gram, penalty, log_lambda = solve_penalized(
        matrix, response, designs, n, criterion, log_scales
    )

    inverse = compute_pseudo_inverse(gram + np.diag(penalty))
    edf = np.einsum("ij,ji->i", inverse, gram)
    # BLAS is avoided here: equal rows must get equal residuals, because ties set HSIC's bandwidth.
    terms = [design.evaluate_term(beta[slices[j]]) for j, design in enumerate(designs)]
    terms.append(np.einsum("ij,j->i", matrix[:, parametric_start:], beta[parametric_start:]))
    residuals = (response - (matrix @ beta if absorber else sum(terms))) * y_scale
    to_original_units = np.eye(width)
    to_original_units[parametric_start:, parametric_start:-1] = np.vstack(
        [np.diag(1 / column_scales), -column_means / column_scales]
    )
    with np.errstate(over="ignore", invalid="ignore"):  # a covariate may have extreme units
        coefficients = to_original_units @ beta * y_scale
        unit_covariance = to_original_units @ inverse @ to_original_units.T
    coefficients[-1] += y_mean
    return AdditiveFit(
        fitted_values=y - residuals,
        residuals=residuals,
        first_term=terms[0] * y_scale,
        coefficients=coefficients,
        unit_covariance=unit_covariance,
        coefficient_edf=edf,
        smooth_edf=[float(edf[columns].sum()) for columns in slices],
        log_lambda=log_lambda,
        gram=gram,
        penalty=penalty,
    )


def solve_penalized(
    matrix: Floats,
    response: Floats,
    designs: Sequence[SmoothDesign],
    row_count: int,
    criterion: str = "REML",
    log_scales: tuple[float, float] = (0.0, 0.0),
) -> PenalizedSolution:
    """Select the smoothing parameters for `matrix`, whose leading columns are those of `designs`.

    `log_scales` holds the log of the number by which the response was divided, and the sum of
    those of the parametric columns. mgcv's stopping rule depends on them.
    """
    width = matrix.shape[1]
    penalty_index = np.full(width, UNPENALIZED)
    for j, columns in enumerate(get_coefficient_slices(designs)):
        penalty_index[columns.start : columns.start + designs[j].rank] = j
    is_unpenalized = penalty_index == UNPENALIZED

    # Fit the unpenalised part first, or rounding error would swamp small noise about a linear fit.
    gram = matrix.T @ matrix
    unpenalized_gram = gram[np.ix_(is_unpenalized, is_unpenalized)]
    unpenalized_moments = (response @ matrix)[is_unpenalized]
    beta = np.zeros(width)
    beta[is_unpenalized] = np.linalg.lstsq(unpenalized_gram, unpenalized_moments, _LSTSQ_RCOND)[0]
    penalty = np.zeros(width)
    if not designs:
        return PenalizedSolution(beta, gram, penalty, np.empty(0))

    remainder = response - matrix @ beta
    moments = remainder @ matrix
    augmented_gram = np.block([[gram, moments[:, None]], [moments, remainder @ remainder]])
    order = np.argsort(is_unpenalized, kind="stable")
    augmented_order = np.append(order, width)
    augmented_gram = augmented_gram[np.ix_(augmented_order, augmented_order)]
    initial_log_lambda = compute_initial_log_lambda(designs)
    problem = SmoothingProblem(
        penalty_index[order], initial_log_lambda, CRITERIA.index(criterion), *log_scales
    )
    if problem.criterion == GCV:
        solution = solve_by_gcv(problem, augmented_gram, row_count)
    else:
        solution = optimize_smoothing(problem, augmented_gram[None], np.array([row_count]))
    beta[order] += solution.coefficients[0]
    lambdas = np.exp(solution.log_lambda[0].clip(max=MAX_LOG_LAMBDA))
    penalty[~is_unpenalized] = lambdas[penalty_index[~is_unpenalized]]
    return PenalizedSolution(beta, gram, penalty, solution.log_lambda[0])


def get_coefficient_slices(designs: Sequence[SmoothDesign]) -> list[slice]:
    """Return the slice of `AdditiveFit.coefficients` that belongs to each of `designs`."""
    offsets = np.cumsum([0, *(design.coefficient_count for design in designs)])
    return [slice(start, stop) for start, stop in pairwise(offsets)]


def compute_pseudo_inverse(matrix: Floats) -> Floats:
    """Invert `matrix` after scaling it to a unit diagonal, so that units do not affect its rank."""
    inverse_norms = 1 / compute_column_norms(matrix)
    scaling = np.outer(inverse_norms, inverse_norms)
    # `scipy.linalg.pinvh` uses the QR algorithm, which is much slower on many columns.
    eigenvalues, eigenvectors = np.linalg.eigh(matrix * scaling)
    is_nonzero = np.abs(eigenvalues) > _PINV_RTOL * np.abs(eigenvalues).max()
    eigenvectors = eigenvectors[:, is_nonzero]
    return (eigenvectors / eigenvalues[is_nonzero]) @ eigenvectors.T * scaling


def compute_column_norms(gram: Floats) -> Floats:
    """Compute the square roots of the diagonal of `gram`, bounded away from zero."""
    return np.sqrt(np.maximum(gram.diagonal(), _MIN_DIAGONAL))
