"""The cases in which no score can show a direction."""

from dataclasses import replace
from itertools import chain, tee

import numpy as np

from causaldir.core.arrays import Floats, standardize_values
from causaldir.core.sample import Sample
from causaldir.core.sampling import make_generator
from causaldir.core.variable import Variable
from causaldir.core.verdicts import ReasonCode
from causaldir.decision.rounding import impute_unrounded_pair
from causaldir.diagnostics.scales import is_replicated_design
from causaldir.independence.association import ASSOCIATION_ALPHA
from causaldir.independence.conditional import compute_association_pvalue
from causaldir.independence.determinism import is_deterministic, is_function_of
from causaldir.regression.adjustment import get_conditional_directions, get_marginal_directions
from causaldir.regression.linear_gaussian import (
    GAUSSIAN_ALPHA,
    MAX_SHAPIRO_ROWS,
    compute_curvature,
    compute_shapiro_pvalue,
    is_linear_gaussian,
    is_noiseless,
)
from causaldir.regression.location_scale.kernels import compute_p_spline_fit, scale_to_positions
from causaldir.regression.spline import make_default_regressors

_BASIS_DIMENSION = 10
# Rounding biases the scores, so a rounded pair needs stronger evidence against the linear-Gaussian
# case. Its four normality tests share one level, and its curvature must pass the 0.1% point of
# chi-square on the three degrees of freedom that a smooth may spend on noise.
_ROUNDED_GAUSSIAN_ALPHA = GAUSSIAN_ALPHA / 4
_MIN_ROUNDED_CHI_SQUARE = 16.3


def check_identifiability(sample: Sample) -> ReasonCode | None:
    """Return the reason why `sample` cannot show a direction, or None if it can."""
    x, y = get_marginal_directions(sample).residuals
    residual_sample = sample
    if sample.covariates:
        residual_sample = replace(sample, predictor=x, response=y, covariates=None)
    if is_deterministic(sample) or _is_deterministic_given_covariates(sample, residual_sample):
        return ReasonCode.DETERMINISTIC
    if sample.get_or_compute(compute_association_pvalue) > ASSOCIATION_ALPHA:
        return ReasonCode.NO_ASSOCIATION
    if unrounded := impute_unrounded_pair(sample):
        variables = [Variable("unrounded", values) for values in unrounded]
        is_symmetric = _is_linear_gaussian_pair(variables, is_rounded=True)
    else:
        is_symmetric = _is_linear_gaussian_pair([x, y], is_rounded=False)
    # A designed dose is not Gaussian, though few rows or dithered ties can pass a normality test.
    if is_symmetric and not any(map(is_replicated_design, sample.variables)):
        return ReasonCode.LINEAR_GAUSSIAN
    return None


def _is_deterministic_given_covariates(sample: Sample, residual_sample: Sample) -> bool:
    """Return whether `sample` has covariates, given which one variable determines the other."""
    if not sample.covariates:
        return False
    resolution = sample.predictor.resolution + sample.response.resolution
    for direction in get_conditional_directions(sample):
        if is_function_of(direction.predictor, direction.response, resolution):
            return True
    # The basis of this fit is not used again, so it is cached on a temporary copy.
    uncached = replace(residual_sample, predictor=residual_sample.predictor.clear_cache())
    return is_noiseless(make_default_regressors(uncached)[0].fit(uncached), uncached)


def _is_linear_gaussian_pair(variables: list[Variable], is_rounded: bool) -> bool:
    """Apply the criterion of `direction_test` to two `variables` lazily, with a faster smooth.

    Normality is tested last unless it is cached, since SciPy's test takes 0.25 s to import.
    """
    cached_pvalues = (variable.get_cached(_compute_normality_pvalue, 1.0) for variable in variables)
    if not is_linear_gaussian(curvatures=(), normality_pvalues=cached_pvalues):
        return False
    predictors = [standardize_values(variable.values) for variable in variables]
    responses = predictors[::-1]
    curves, fitted_values = tee(map(_fit_curve, predictors, responses))
    residuals = map(np.subtract, responses, fitted_values)
    normality_pvalues = chain(
        (variable.get_or_compute(_compute_normality_pvalue) for variable in variables),
        map(_compute_normality_pvalue, residuals),
    )
    curvatures = (
        compute_curvature(curve, predictor)
        for curve, predictor, response in zip(curves, predictors, responses, strict=True)
        if not is_rounded
        or _compute_chi_square(curve, predictor, response) > _MIN_ROUNDED_CHI_SQUARE
    )
    alpha = _ROUNDED_GAUSSIAN_ALPHA if is_rounded else GAUSSIAN_ALPHA
    return is_linear_gaussian(curvatures, normality_pvalues, gaussian_alpha=alpha)


def _compute_chi_square(curve: Floats, predictor: Floats, response: Floats) -> float:
    """Compute the likelihood-ratio statistic of `curve` against a line, on standardised values."""
    linear_variance = 1 - np.mean(predictor * response) ** 2
    return float(len(curve) * np.log(linear_variance / np.var(response - curve)))


def _fit_curve(predictor: Floats, response: Floats) -> Floats:
    """Return the fitted values of a P-spline of `response` on `predictor`."""
    return compute_p_spline_fit(scale_to_positions(predictor), response, _BASIS_DIMENSION)


def _compute_normality_pvalue(values: Floats) -> float:
    """Run the Shapiro-Wilk test; for many `values`, on a subset that ignores the row order."""
    if len(values) > MAX_SHAPIRO_ROWS:
        values = make_generator(0).choice(np.sort(values), MAX_SHAPIRO_ROWS, replace=False)
    return compute_shapiro_pvalue(values)
