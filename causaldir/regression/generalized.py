"""Generalised additive models, by penalised iteratively reweighted least squares.

Each iteration selects the smoothing parameters of its working linear model by REML (Breslow and
Clayton 1993; Wood 2017, 6.6.1). The scale is estimated, so a count may be overdispersed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from causaldir.core.arrays import Floats
from causaldir.regression.additive import PenalizedSolution, compute_pseudo_inverse, solve_penalized
from causaldir.regression.smooth_design import SmoothDesign

_MAX_ITERATIONS = 50
_TOLERANCE = 1e-4  # on the weighted root mean square change in the linear predictor
_MAX_STEP = 3.0  # in the same measure; a longer step could overflow the inverse link
_MAX_LINEAR_PREDICTOR = 100.0  # keeps exp() finite where a smooth extrapolates
_MIN_WEIGHT = 1e-10
# An undersmoothed term shrinks this penalised column, counted from 0, by at most half. That leaves
# about 5 edf; with fewer, 95% intervals covered a weak sine wave in at most 90% of the draws.
_HALF_SHRUNK_COLUMN = 4


class Family(NamedTuple):
    """A response distribution with its canonical link, whose variance is the mean's derivative."""

    name: str
    link_name: str
    compute_mean: Callable[[Floats], Floats]
    compute_variance: Callable[[Floats], Floats]
    """The variance function, of the mean."""
    initialize_predictor: Callable[[Floats], Floats]
    """Gives a finite linear predictor near the response."""
    mean_range: tuple[float, float] = (-np.inf, np.inf)
    has_known_scale: bool = False


def _exponentiate_safely(linear_predictor: Floats) -> Floats:
    return np.exp(linear_predictor.clip(max=_MAX_LINEAR_PREDICTOR))


GAUSSIAN = Family("Gaussian", "identity", np.asarray, np.ones_like, np.asarray)
BINOMIAL = Family(
    "binomial",
    "logit",
    expit,
    lambda mean: mean * (1 - mean),
    lambda y: logit((y + 0.5) / 2),
    mean_range=(0.0, 1.0),
    has_known_scale=True,
)
QUASI_POISSON = Family(
    "quasi-Poisson",
    "log",
    _exponentiate_safely,
    np.asarray,
    lambda y: np.log((y + y.mean()) / 2),
    mean_range=(0.0, np.inf),
)


class GeneralizedFit(NamedTuple):
    """A fitted model, on the columns of its model matrix."""

    coefficients: Floats
    linear_predictor: Floats
    weights: Floats
    """The variance function at the fitted means."""
    penalty: Floats
    """The diagonal of the penalty matrix S."""
    inverse: Floats
    """The inverse of X'WX + S."""
    edf: Floats
    """The effective degrees of freedom of each coefficient."""


def fit_generalized(
    y: Floats,
    matrix: Floats,
    designs: Sequence[SmoothDesign],
    family: Family,
    prior_precisions: Floats | None = None,
    absorbed_df: int = 0,
    undersmooths_first: bool = False,
) -> GeneralizedFit:
    """Fit `y` on `matrix`, whose leading columns are those of `designs`.

    A normal prior with `prior_precisions` keeps the coefficients finite under separation. The
    Gaussian family needs neither that prior nor a second iteration. If `undersmooths_first`, the
    smoothing parameter of the first design is capped.
    """
    row_count = len(y) - absorbed_df

    def solve_working_model(columns: Floats, response: Floats) -> PenalizedSolution:
        solution = solve_penalized(columns, response, designs, row_count)
        return _cap_first_penalty(solution, designs[0].rank) if undersmooths_first else solution

    linear_predictor: Floats
    weights: Floats
    if family is GAUSSIAN:
        solution = solve_working_model(matrix, y)
        coefficients, gram, penalty = solution.coefficients, solution.gram, solution.penalty
        linear_predictor, weights = matrix @ coefficients, np.ones(len(y))
    else:
        if prior_precisions is None:
            prior_precisions = np.zeros(matrix.shape[1])
        # The prior enters as pseudo-observations, below the rows of the working model.
        working_matrix = np.vstack([matrix, np.diag(np.sqrt(prior_precisions))])
        working_response = np.zeros(len(working_matrix))
        linear_predictor = family.initialize_predictor(y)
        for _ in range(_MAX_ITERATIONS):
            mean = family.compute_mean(linear_predictor)
            weights = family.compute_variance(mean).clip(min=_MIN_WEIGHT)
            roots = np.sqrt(weights)
            np.multiply(matrix, roots[:, None], out=working_matrix[: len(y)])
            working_response[: len(y)] = roots * linear_predictor + (y - mean) / roots
            solution = solve_working_model(working_matrix, working_response)
            step = matrix @ solution.coefficients - linear_predictor
            step_size = np.sqrt(np.average(step**2, weights=weights))
            linear_predictor = linear_predictor + step * min(1, _MAX_STEP / (step_size or 1))
            if step_size < _TOLERANCE:
                break
        coefficients, penalty = solution.coefficients, solution.penalty + prior_precisions
        gram = solution.gram - np.diag(prior_precisions)
        linear_predictor = matrix @ coefficients
    inverse = compute_pseudo_inverse(gram + np.diag(penalty))
    edf = np.einsum("ij,ji->i", inverse, gram)
    return GeneralizedFit(coefficients, linear_predictor, weights, penalty, inverse, edf)


def _cap_first_penalty(solution: PenalizedSolution, rank: int) -> PenalizedSolution:
    """Refit with the first smooth's lambda so small that its smoothest curves are kept.

    REML often shrinks a weak curve to a line, whose interval then ignores the bias. The `rank`
    penalised columns of a design are in order of smoothness.
    """
    coefficients, gram, penalty, _ = solution
    if not rank:
        return solution
    index = min(_HALF_SHRUNK_COLUMN, rank - 1)
    if penalty[0] <= gram[index, index]:
        return solution
    capped = penalty.copy()
    capped[:rank] = gram[index, index]
    step = compute_pseudo_inverse(gram + np.diag(capped)) @ ((penalty - capped) * coefficients)
    return solution._replace(coefficients=coefficients + step, penalty=capped)
