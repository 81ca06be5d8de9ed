"""The search for one smoothing parameter by generalised cross-validation (Wood 2004)."""

import math

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.regression.smoothing_algebra import COEFFICIENTS
from causaldir.regression.smoothing_search import (
    GRADIENT,
    SearchState,
    SmoothingProblem,
    SmoothingSolutions,
    evaluate_criterion,
)

# The settings of the search, which determine where it stops. Steps are in units of log lambda.
_TOLERANCE = 1e-7
_MIN_ITERATIONS, _MAX_ITERATIONS = 3, 200
_MAX_NEWTON_STEP = 5
_MAX_ATTEMPTS = 14
_FALLBACK_ATTEMPT = 3  # at this attempt, steepest descent replaces a failing Newton step
_FINAL_STEP, _MAX_FINAL_STEPS = 2, 5  # after convergence, because the optimum may be at infinity
_MAX_EXPONENT = 700  # `math.exp` overflows a little above this


def solve_by_gcv(problem: SmoothingProblem, gram: Floats, n: int) -> SmoothingSolutions:
    """Minimise GCV, and stop where mgcv's GCV.Cp stops, given `gram` = [X y]' [X y]."""
    state = SearchState.from_problem(problem)
    # mgcv's tolerances are absolute, in the original units of y squared.
    squared_unit = math.exp(min(-2 * problem.log_response_scale, _MAX_EXPONENT))

    def compute_score(log_lambda: float) -> float:
        return evaluate_criterion(problem, gram, float(n), state, np.array([log_lambda]))[0]

    log_lambda = float(problem.initial_log_lambda[0])
    score = compute_score(log_lambda)
    for iteration in range(1, _MAX_ITERATIONS + 1):
        curvature, gradient = state.derivatives[:, 0]
        step = descent = -math.copysign(1, gradient)
        if curvature > 0:
            step = descent * min(abs(gradient), _MAX_NEWTON_STEP * curvature) / curvature
        for attempt in range(_MAX_ATTEMPTS):
            if attempt == _FALLBACK_ATTEMPT and curvature > 0:
                step = descent
            trial_score = compute_score(log_lambda + step)
            if trial_score < score:
                break
            step /= 2
        else:
            break
        log_lambda += step
        decrease = score - trial_score
        score = trial_score
        magnitude = squared_unit + score
        is_stationary = abs(gradient) <= _TOLERANCE ** (1 / 3) * magnitude
        if iteration >= _MIN_ITERATIONS and is_stationary and decrease <= _TOLERANCE * magnitude:
            break

    compute_score(log_lambda)  # updates the derivatives in `state`
    step = -math.copysign(_FINAL_STEP, state.derivatives[GRADIENT, 0])
    for _ in range(_MAX_FINAL_STEPS):
        trial_score = compute_score(log_lambda + step)
        if not trial_score < score:
            break
        log_lambda += step
        score = trial_score
    _, _, edf = evaluate_criterion(problem, gram, float(n), state, np.array([log_lambda]))
    coefficients = state.swept[COEFFICIENTS, : len(gram) - 1]
    return SmoothingSolutions(coefficients[None], np.array([edf]), np.array([[log_lambda]]))
