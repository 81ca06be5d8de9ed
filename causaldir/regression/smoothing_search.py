"""Penalised regression on any basis, with the smoothing parameters selected as in mgcv.

The solver works on normal equations, so the cost of a fit is independent of the number of rows.
The search is Wood's (2011) safeguarded Newton iteration. It stops where mgcv stops, slightly short
of the optimum, and is deliberately not refined, so that the edf and p-values agree with R's.

The criteria and the search compile into one kernel, and so share this file. With many coefficients
the same functions run uncompiled, so that LAPACK does their matrix operations and Ctrl-C can act.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_callee, compile_inline, compile_kernel
from causaldir.regression.smoothing_algebra import (
    ALIASING_TOLERANCE,
    COEFFICIENTS,
    TINY,
    compute_third_order_terms,
    copy_block,
    diagonalize_block,
    sum_blocks,
    sweep_columns,
)

CRITERIA = ("REML", "ML", "P-REML", "P-ML", "GACV.Cp", "GCV.Cp")
REML, ML, P_REML, P_ML, GACV, GCV = range(len(CRITERIA))

UNPENALIZED = -1
"""The `penalty_index` of a coefficient that has no penalty."""
MAX_LOG_LAMBDA = 300.0
"""The limit that keeps lambda, and products of two lambdas, finite."""
MIN_RESIDUAL_DF = 1e-8

_EPS = 2.220446049250313e-16
_MAX_COMPILED_WIDTH = 300  # with more coefficients LAPACK is faster than the compiled loops
_MAX_CHUNK_COST = 2e7  # fits times width^3 in one compiled call, which Ctrl-C cannot interrupt
_MIN_RSS_FRACTION = 1e-14  # keeps the criterion of an exact fit finite
_LANE_COUNT = 8  # matrix rows are padded to a multiple of this SIMD width
_INITIAL_LOG_SCALE = math.log(0.1)  # a tenth of the variance of the standardised response
_JACOBI_SWEEPS = 10

# The settings of the Newton iteration, which determine where it stops. Tolerances are relative to
# the magnitude of the criterion, and step lengths are in units of log lambda.
_MAX_ITERATIONS = 200
_TOLERANCE = 1e-6
_GRADIENT_TOLERANCE = 5e-6
_MAX_NEWTON_STEP = 5
_MAX_DESCENT_STEP = 2.0
_MAX_NEWTON_ATTEMPTS = 31
_MAX_DESCENT_ATTEMPTS = 40
_MAX_PREDICTION_ERROR = 0.8  # of the quadratic model, relative to the change in the criterion
_UNCHECKED_ATTEMPT = 6  # from this attempt on, any decrease is accepted
_FALLBACK_ATTEMPT = 4  # at this attempt, steepest descent replaces a failing Newton step ...
_FALLBACK_ITERATIONS = 9  # ... but only in this many initial iterations

# The planes of `SearchState.work_matrices`. The first two are laid out like `derivatives`.
_DEVIANCE_DERIVATIVES = 0
_CURRENT_DERIVATIVES = 1  # of the criterion at the current point, saved during the line search
_ACTIVE_HESSIAN = 2  # the Hessian in the active coordinates, which is diagonalised in place
_EIGENVECTORS = 3
_SUM_SQUARES = 4  # of the blocks of `swept`, for each pair of penalties
_BILINEAR_FORMS = 5
_MATRIX_COUNT = 6

# The rows of `SearchState.work_vectors`.
_ACTIVE_INDICES = 0
_STEP = 1
_TRIAL_POINT = 2
_BEST_POINT = 3
_LAMBDAS = 4  # at the point that is being evaluated
_VECTOR_COUNT = 5

GRADIENT = -1
"""The row of a matrix of derivatives that holds the gradient. The rows above it are the Hessian."""


class SmoothingProblem(NamedTuple):
    """The penalties and settings that a batch of fits shares."""

    penalty_index: Ints
    """Coefficient i has the penalty lambda[penalty_index[i]] beta[i]^2, unless `UNPENALIZED`.

    The penalised coefficients come first, sorted by this index.
    """
    initial_log_lambda: Floats
    criterion: int = REML
    log_response_scale: float = 0.0
    """The log of the divisor that standardised y. mgcv's stopping rule depends on the units."""
    log_column_scale: float = 0.0
    """The sum of the logs of the divisors that standardised the unpenalised columns."""
    gradient_tolerance: float = 0.0
    """A gradient at which to stop earlier than mgcv, for fits that need not match its digits."""
    defers_derivatives: bool = False
    """Whether the line search computes only values, which suffices for REML and ML."""


class SmoothingSolutions(NamedTuple):
    """The solutions of a batch of fits, with one row for each fit."""

    coefficients: Floats
    edf: Floats
    """The effective degrees of freedom, including the intercept."""
    log_lambda: Floats


class SearchState(NamedTuple):
    """The work arrays of the search, which hold the results at the last point evaluated."""

    offsets: Ints
    """Penalty j applies to the coefficients from offsets[j] up to offsets[j + 1]."""
    swept: Floats
    """Minus the inverse of X'X + penalty, bordered by the coefficients; then a buffer row."""
    derivatives: Floats
    """The Hessian of the criterion, and below it the gradient."""
    work_matrices: Floats
    work_vectors: Floats

    @classmethod
    def from_problem(cls, problem: SmoothingProblem) -> "SearchState":
        """Allocate the arrays for a search over log lambda and, for REML and ML, the log scale."""
        dimension = len(problem.initial_log_lambda) + int(problem.criterion <= ML)
        width = len(problem.penalty_index) + 1
        padded_width = math.ceil(width / _LANE_COUNT) * _LANE_COUNT
        offsets = np.bincount(problem.penalty_index - UNPENALIZED).cumsum()
        return cls(
            offsets - offsets[0],
            np.zeros((width + 1, padded_width)),
            np.zeros((dimension + 1, dimension)),
            np.zeros((_MATRIX_COUNT, dimension + 1, dimension)),
            np.zeros((_VECTOR_COUNT, dimension)),
        )


def optimize_smoothing(
    problem: SmoothingProblem, grams: Floats, row_counts: Floats
) -> SmoothingSolutions:
    """Fit a batch. `grams[b]` is [X y]' W [X y] over `row_counts[b]` rows, with y standardised."""
    fit_count, width, _ = grams.shape
    state = SearchState.from_problem(problem)
    penalty_count = len(problem.initial_log_lambda)
    points = np.full((fit_count, state.derivatives.shape[1]), _INITIAL_LOG_SCALE)
    points[:, :penalty_count] = problem.initial_log_lambda
    coefficients = np.empty((fit_count, width - 1))
    edf = np.empty(fit_count)
    grams = np.ascontiguousarray(grams)
    row_counts = np.asarray(row_counts, float)
    if width > _MAX_COMPILED_WIDTH:
        problem = problem._replace(defers_derivatives=problem.criterion <= ML)
        for b in range(fit_count):
            edf[b] = _minimize_criterion(
                problem, grams[b], row_counts[b], state, points[b], _compute_newton_step
            )
            coefficients[b] = state.swept[COEFFICIENTS, : width - 1]
    else:
        chunk_size = math.ceil(_MAX_CHUNK_COST / width**3)
        for start in range(0, fit_count, chunk_size):
            chunk = slice(start, start + chunk_size)
            _optimize_batch(
                problem,
                grams[chunk],
                row_counts[chunk],
                state,
                points[chunk],
                coefficients[chunk],
                edf[chunk],
            )
    return SmoothingSolutions(coefficients, edf, points[:, :penalty_count])


def evaluate_criterion(
    problem: SmoothingProblem, gram: Floats, n: float, state: SearchState, point: Floats
) -> tuple[float, float, float]:
    """Return the criterion, its magnitude and the edf at `point`; store derivatives in `state`."""
    evaluate = _evaluate_compiled if len(gram) <= _MAX_COMPILED_WIDTH else _evaluate_criterion
    return evaluate(problem, gram, n, state, point, False)


def _compile_in_place_of(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a decorator that registers a loop as the compiled version of `function`."""
    options = {"error_model": "numpy", "fastmath": {"contract"}}
    return lambda loop: overload(function, jit_options=options, strict=False)(lambda *_: loop)


# The criteria.


@compile_inline
def _sweep_column(matrix: Floats, column: int, min_pivot: float) -> float:
    """Apply Goodnight's sweep operator to `column` of a symmetric `matrix`; return the pivot."""
    k = np.uint64(column)  # unsigned indices need no check for negative values
    buffer_row = np.uint64(len(matrix) - 1)
    pivot = matrix[k, k]
    inverse = 1 / pivot if pivot > min_pivot else 0.0
    for j in range(buffer_row):
        matrix[buffer_row, j] = matrix[k, j]
    for i in range(buffer_row):
        factor = matrix[buffer_row, i] * inverse
        for j in range(np.uint64(matrix.shape[1])):
            matrix[i, j] -= factor * matrix[buffer_row, j]
    for j in range(buffer_row):
        matrix[k, j] = matrix[j, k] = matrix[buffer_row, j] * inverse
    matrix[k, k] = -inverse
    return max(pivot, min_pivot, TINY)


@_compile_in_place_of(copy_block)
def _copy_block(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        for j in range(len(source)):
            target[i, j] = source[i, j]


@_compile_in_place_of(sweep_columns)
def _sweep_columns(
    swept: Floats, gram: Floats, start: int, stop: int, skips_inverse: bool
) -> tuple[float, int]:
    log_det, aliased_count = 0.0, 0
    for i in range(start, stop):
        log_det += math.log(_sweep_column(swept, i, ALIASING_TOLERANCE * gram[i, i]))
        aliased_count += swept[i, i] == 0
    return log_det, aliased_count


@_compile_in_place_of(sum_blocks)
def _sum_blocks(
    swept: Floats, offsets: Ints, block_count: int, sum_squares: Floats, bilinear_forms: Floats
) -> None:
    for row_block in range(block_count):
        for column_block in range(block_count):
            square_sum = bilinear_form = 0.0
            for a in range(offsets[row_block], offsets[row_block + 1]):
                for b in range(offsets[column_block], offsets[column_block + 1]):
                    i, j = np.uint64(a), np.uint64(b)
                    entry = swept[i, j]
                    square_sum += entry * entry
                    bilinear_form += entry * swept[COEFFICIENTS, i] * swept[COEFFICIENTS, j]
            sum_squares[row_block, column_block] = square_sum
            bilinear_forms[row_block, column_block] = bilinear_form


@compile_callee
def _sum_diagonal(swept: Floats, rows: tuple[int, int]) -> tuple[float, float]:
    """Return a diagonal block's trace, and the squared norm of its coefficients."""
    trace = squared_norm = 0.0
    for i in range(rows[0], rows[1]):
        trace += swept[i, i]
        squared_norm += swept[COEFFICIENTS, i] * swept[COEFFICIENTS, i]
    return trace, squared_norm


@compile_callee
def _evaluate_criterion(
    problem: SmoothingProblem,
    gram: Floats,
    n: float,
    state: SearchState,
    point: Floats,
    is_value_only: bool,
) -> tuple[float, float, float]:
    """Implement `evaluate_criterion`. The suffixes _d1 and _d2 mark derivatives in log lambda.

    If `is_value_only`, then `state`, the magnitude and the edf are undefined.
    """
    criterion = problem.criterion
    offsets, swept, derivatives = state.offsets, state.swept, state.derivatives
    deviance_derivatives = state.work_matrices[_DEVIANCE_DERIVATIVES]
    sum_squares = state.work_matrices[_SUM_SQUARES]
    bilinear_forms = state.work_matrices[_BILINEAR_FORMS]
    lambdas = state.work_vectors[_LAMBDAS]
    p = len(gram) - 1
    penalty_count = len(offsets) - 1
    derivative_count = 0 if is_value_only else penalty_count
    copy_block(gram, swept)
    log_det = 0.0
    for j in range(penalty_count):
        log_det -= point[j] * (offsets[j + 1] - offsets[j])
        lambdas[j] = math.exp(min(point[j], MAX_LOG_LAMBDA))
        for i in range(offsets[j], offsets[j + 1]):
            swept[i, i] += lambdas[j]

    # The log determinant covers all the coefficients for REML, and the penalised ones for ML.
    is_restricted = criterion != ML and criterion != P_ML
    determinant_size = p if is_restricted else offsets[penalty_count]
    log_pivots, aliased_count = sweep_columns(swept, gram, 0, determinant_size, is_value_only)
    log_det += log_pivots
    sum_blocks(swept, offsets, derivative_count, sum_squares, bilinear_forms)
    for j in range(derivative_count):
        block = (offsets[j], offsets[j + 1])
        lam = lambdas[j]
        for k in range(penalty_count):
            derivatives[j, k] = -lam * sum_squares[j, k] * lambdas[k] / 2
        shrinkage = -lam * _sum_diagonal(swept, block)[0]
        derivatives[j, j] += shrinkage / 2
        derivatives[GRADIENT, j] = (shrinkage - (block[1] - block[0])) / 2
    if determinant_size < p:
        aliased_count += sweep_columns(swept, gram, determinant_size, p, is_value_only)[1]
        sum_blocks(swept, offsets, derivative_count, sum_squares, bilinear_forms)

    # The penalised deviance is the residual sum of squares plus the penalties.
    deviance = rss = abs(swept[p, p]) + _MIN_RSS_FRACTION * gram[p, p] + TINY
    edf = float(p - aliased_count)
    for j in range(derivative_count):
        block = (offsets[j], offsets[j + 1])
        lam = lambdas[j]
        for k in range(penalty_count):
            deviance_derivatives[j, k] = 2 * lam * bilinear_forms[j, k] * lambdas[k]
        trace, squared_norm = _sum_diagonal(swept, block)
        deviance_derivatives[GRADIENT, j] = lam * squared_norm
        deviance_derivatives[j, j] += lam * squared_norm
        rss -= lam * squared_norm
        edf += lam * trace
    rss = max(rss, _MIN_RSS_FRACTION * deviance)
    residual_df = max(n - edf, MIN_RESIDUAL_DF)

    # The criteria other than REML and ML have a single penalty, and need these derivatives.
    rss_d1 = rss_d2 = edf_d1 = edf_d2 = 0.0
    if criterion > ML:
        lam = lambdas[0]
        shrunk_norm, cube_trace = compute_third_order_terms(swept, offsets[1], lam)
        trace = lam * _sum_diagonal(swept, (offsets[0], offsets[1]))[0]
        square_trace = lam * sum_squares[0, 0] * lam
        rss_d1 = deviance_derivatives[GRADIENT, 0] - deviance_derivatives[0, 0]
        rss_d2 = 2 * rss_d1 - 6 * shrunk_norm
        edf_d1 = trace + square_trace
        edf_d2 = trace + 3 * square_trace + 2 * cube_trace
    if criterion >= GACV:  # rss times a function f of the edf, whose derivatives are f1 and f2
        if criterion == GACV:
            f = (1 + 2 * edf / residual_df) / n
            f1 = 2 / residual_df**2.0
            f2 = 4 / residual_df**3.0
        else:
            f = n / residual_df**2.0
            f1 = 2 * n / residual_df**3.0
            f2 = 6 * n / residual_df**4.0
        derivatives[GRADIENT, 0] = rss_d1 * f + rss * f1 * edf_d1
        derivatives[0, 0] = (
            rss_d2 * f + 2 * rss_d1 * f1 * edf_d1 + rss * (f2 * edf_d1 * edf_d1 + f1 * edf_d2)
        )
        return rss * f, rss * f + rss / residual_df, edf

    # For REML and ML, the log scale is the coordinate of `point` that follows the log lambdas.
    scale_index = penalty_count
    unpenalized_count = p - offsets[penalty_count]
    likelihood_df = n - unpenalized_count if is_restricted else n
    log_scale = point[scale_index] if criterion <= ML else math.log(rss / (n - unpenalized_count))
    half_precision = math.exp(-log_scale) / 2
    scaled_deviance = deviance * half_precision
    value = scaled_deviance + likelihood_df / 2 * (log_scale + math.log(2 * math.pi)) + log_det / 2
    log_column_scale = problem.log_column_scale if is_restricted else 0.0
    value += likelihood_df * problem.log_response_scale + log_column_scale
    scale_gradient = likelihood_df / 2 - scaled_deviance
    for j in range(derivative_count):
        deviance_gradient = deviance_derivatives[GRADIENT, j] * half_precision
        derivatives[GRADIENT, j] += deviance_gradient
        for k in range(penalty_count):
            derivatives[j, k] += deviance_derivatives[j, k] * half_precision
        if criterion <= ML:
            derivatives[j, scale_index] = derivatives[scale_index, j] = -deviance_gradient
    if criterion <= ML:
        derivatives[GRADIENT, scale_index] = scale_gradient
        derivatives[scale_index, scale_index] = scaled_deviance
    else:  # the log scale is a function of lambda
        scale_d1 = rss_d1 / rss
        deviance_d1 = deviance_derivatives[GRADIENT, 0]
        derivatives[GRADIENT, 0] += scale_gradient * scale_d1
        derivatives[0, 0] += scale_gradient * (rss_d2 / rss - scale_d1 * scale_d1)
        derivatives[0, 0] += half_precision * scale_d1 * (deviance * scale_d1 - 2 * deviance_d1)
    log_variance = math.log(rss / residual_df) + 2 * problem.log_response_scale
    return value, abs(value) + abs(log_variance), edf


@_compile_in_place_of(compute_third_order_terms)
def _compute_third_order_terms(swept: Floats, rank: int, lam: float) -> tuple[float, float]:
    shrunk_norm = cube_trace = 0.0
    for i in range(rank):
        for j in range(rank):
            square_entry = 0.0
            for k in range(rank):
                square_entry += lam * swept[i, k] * (lam * swept[j, k])
            shrunk_norm += lam * swept[COEFFICIENTS, i] * square_entry * swept[COEFFICIENTS, j]
            cube_trace += square_entry * lam * swept[i, j]
    return shrunk_norm, cube_trace


# The search.


@_compile_in_place_of(diagonalize_block)
def _diagonalize_block(matrix: Floats, eigenvectors: Floats, size: int) -> None:
    """Apply Jacobi's eigenvalue method to the leading block, which is 2 by 2 for one smooth."""
    for _ in range(1 if size <= 2 else _JACOBI_SWEEPS):
        for i in range(size):
            for j in range(i):
                angle = math.atan2(2 * matrix[i, j], matrix[i, i] - matrix[j, j]) / 2
                cos, sin = math.cos(angle), math.sin(angle)
                _rotate_rows(matrix[i], matrix[j], cos, sin)
                _rotate_rows(eigenvectors[i], eigenvectors[j], cos, sin)
                for k in range(size):
                    a, b = matrix[k, i], matrix[k, j]
                    matrix[k, i] = cos * a + sin * b
                    matrix[k, j] = cos * b - sin * a


@compile_callee
def _rotate_rows(a: Floats, b: Floats, cos: float, sin: float) -> None:
    for k in range(len(a)):
        a[k], b[k] = cos * a[k] + sin * b[k], cos * b[k] - sin * a[k]


def _compute_newton_step(
    derivatives: Floats, is_first: bool, magnitude: float, state: SearchState, step: Floats
) -> tuple[bool, bool]:
    """Store in `step` Newton's step in the unconverged coordinates, as a descent direction.

    Return whether an eigenvalue had to be modified for that, and whether one was clearly negative.
    """
    dimension = len(step)
    hessian = state.work_matrices[_ACTIVE_HESSIAN]
    eigenvectors = state.work_matrices[_EIGENVECTORS]
    active = state.work_vectors[_ACTIVE_INDICES]
    active_count = 0
    for i in range(dimension):
        sensitivity = abs(derivatives[GRADIENT, i])
        if not is_first:
            sensitivity = 10 * max(sensitivity, abs(derivatives[i, i]))
        active[i] = i
        if sensitivity > _TOLERANCE * magnitude:
            active[active_count] = i
            active_count += 1
    active_count = active_count or dimension
    for i in range(active_count):
        for j in range(dimension):
            hessian[i, j] = derivatives[int(active[i]), int(active[j])]
            eigenvectors[i, j] = j == active[i]
    diagonalize_block(hessian, eigenvectors, active_count)
    largest = smallest = hessian[0, 0]
    for i in range(active_count):
        largest = max(largest, hessian[i, i])
        smallest = min(smallest, hessian[i, i])
    min_eigenvalue = max(largest, -smallest, TINY) * _EPS**0.7
    for i in range(active_count):
        slope = _compute_dot(eigenvectors[i], derivatives[GRADIENT])
        length = -slope / max(abs(hessian[i, i]), min_eigenvalue)
        _combine_vectors(step, length, eigenvectors[i], 1.0 if i else 0.0)
    _combine_vectors(step, min(1.0, _MAX_NEWTON_STEP / _compute_max_norm(step)), step, 0.0)
    reference = abs(largest) if active_count > 1 else magnitude
    return smallest < min_eigenvalue, smallest < -(_EPS**0.5) * reference


@compile_callee
def _compute_max_norm(vector: Floats) -> float:
    largest = TINY
    for i in range(len(vector)):
        largest = max(largest, abs(vector[i]))
    return largest


@compile_callee
def _compute_dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compile_callee
def _combine_vectors(y: Floats, a: float, x: Floats, b: float) -> None:
    """Set y = a x + b y, like BLAS's axpby. If `b` is 0, `y` may be uninitialised."""
    for i in range(len(y)):
        y[i] = a * x[i] + (b * y[i] if b else 0.0)


def _minimize_criterion(
    problem: SmoothingProblem,
    gram: Floats,
    n: float,
    state: SearchState,
    point: Floats,
    compute_step: Callable[..., tuple[bool, bool]],
) -> float:
    """Move `point` to where mgcv stops, leave `state` evaluated there, and return the edf."""
    dimension = len(point)
    derivatives = state.work_matrices[_CURRENT_DERIVATIVES]
    gradient = derivatives[GRADIENT]
    step = state.work_vectors[_STEP]
    trial_point = state.work_vectors[_TRIAL_POINT]
    best_point = state.work_vectors[_BEST_POINT]
    value, magnitude, edf = _evaluate_criterion(problem, gram, n, state, point, False)
    for iteration in range(_MAX_ITERATIONS):
        for i in range(dimension + 1):
            _combine_vectors(derivatives[i], 1.0, state.derivatives[i], 0.0)
        tolerance = _TOLERANCE * magnitude
        is_modified, is_indefinite = compute_step(
            derivatives, iteration == 0, magnitude, state, step
        )

        # The first line search halves Newton's step until it is accepted. Where the criterion is
        # not convex, a second one tries steepest descent as well.
        best_value = value
        is_state_at_best = has_tried_descent = False
        for line_search in range(2):
            is_newton = line_search == 0
            accepted_value = math.inf
            if not is_newton:
                if has_tried_descent or not is_modified:
                    break
                _combine_vectors(step, -1 / _compute_max_norm(gradient), gradient, 0.0)
            for attempt in range(_MAX_NEWTON_ATTEMPTS if is_newton else _MAX_DESCENT_ATTEMPTS):
                if is_newton and attempt == _FALLBACK_ATTEMPT and iteration < _FALLBACK_ITERATIONS:
                    squared_length = min(_MAX_DESCENT_STEP**2, 4 * _compute_dot(step, step))
                    squared_ratio = squared_length / (_compute_dot(gradient, gradient) + TINY)
                    _combine_vectors(step, -math.sqrt(squared_ratio), gradient, 0.0)
                    has_tried_descent = True
                predicted = 0.0
                for i in range(dimension):
                    trial_point[i] = point[i] + step[i]
                    predicted += step[i] * (gradient[i] + _compute_dot(derivatives[i], step) / 2)
                trial_value, magnitude, edf = _evaluate_criterion(
                    problem, gram, n, state, trial_point, problem.defers_derivatives
                )
                change = trial_value - value
                max_error = _MAX_PREDICTION_ERROR * (tolerance + max(abs(change), abs(predicted)))
                is_predicted = abs(change - predicted) < max_error
                if is_newton:
                    is_accepted = change < 0 and (is_predicted or attempt >= _UNCHECKED_ATTEMPT)
                else:
                    is_accepted = attempt == 0 or (is_predicted and trial_value <= accepted_value)
                if is_accepted:
                    accepted_value = trial_value
                is_state_at_best = is_accepted and trial_value < best_value
                if is_state_at_best:
                    best_value = trial_value
                    _combine_vectors(best_point, 1.0, trial_point, 0.0)
                if accepted_value < value and (is_newton or trial_value > accepted_value):
                    break
                _combine_vectors(step, 0.5, step, 0.0)

        if best_value < value:
            _combine_vectors(point, 1.0, best_point, 0.0)
        if problem.defers_derivatives or not is_state_at_best:
            _, magnitude, edf = _evaluate_criterion(problem, gram, n, state, point, False)
        decrease = value - best_value
        value = best_value
        gradient_norm = _compute_max_norm(state.derivatives[GRADIENT])
        is_converged = gradient_norm < problem.gradient_tolerance or (
            gradient_norm <= _GRADIENT_TOLERANCE * magnitude and decrease <= _TOLERANCE * magnitude
        )
        if not decrease > 0 or (is_converged and not is_indefinite):
            break
    return edf


_compute_step_inlined = compile_inline(_compute_newton_step)
_minimize_inlined = compile_inline(_minimize_criterion)


@compile_kernel
def _optimize_batch(
    problem: SmoothingProblem,
    grams: Floats,
    row_counts: Floats,
    state: SearchState,
    points: Floats,
    coefficients: Floats,
    edf: Floats,
) -> None:
    for b in range(len(grams)):
        edf[b] = _minimize_inlined(
            problem, grams[b], row_counts[b], state, points[b], _compute_step_inlined
        )
        _combine_vectors(coefficients[b], 1.0, state.swept[COEFFICIENTS], 0.0)


@compile_kernel
def _evaluate_compiled(
    problem: SmoothingProblem,
    gram: Floats,
    n: float,
    state: SearchState,
    point: Floats,
    is_value_only: bool,
) -> tuple[float, float, float]:
    return _evaluate_criterion(problem, gram, n, state, point, is_value_only)
