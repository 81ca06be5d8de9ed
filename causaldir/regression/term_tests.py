"""The two tests of Wood (2013, Biometrika 100, 221 and 1005) that a smooth term is zero."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from scipy.integrate import quad
from scipy.optimize import minimize_scalar
from scipy.special import fdtrc

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.regression.additive import (
    AdditiveFit,
    compute_column_norms,
    compute_pseudo_inverse,
    get_coefficient_slices,
)
from causaldir.regression.smooth_design import SmoothDesign

_EPS = np.finfo(float).eps
_SADDLE_BOUNDS = (1e-9, 0.5 - 1e-9)  # the integrand is singular at 0 and at 1/2
_RAY_ANGLE = 1.2  # of the path of integration to the real axis, in radians


class SmoothTest(NamedTuple):
    """A row of mgcv's table of smooth terms."""

    edf: float
    reference_df: float
    statistic: float
    p_value: float


def run_smooth_tests(
    fit: AdditiveFit, designs: list[SmoothDesign], noise_sd: float, residual_df: float
) -> list[SmoothTest]:
    """Test each smooth of `fit`, given the estimated standard deviation `noise_sd`."""
    slices = get_coefficient_slices(designs)
    covariance = compute_pseudo_inverse(fit.gram + np.diag(fit.penalty))
    influence = covariance @ fit.gram
    reference_edf = 2 * influence.diagonal() - np.einsum("ij,ji->i", influence, influence)
    is_random = np.zeros(len(covariance), bool)
    for design, columns in zip(designs, slices, strict=True):
        is_random[columns] = design.rank == design.coefficient_count
    tests = []
    for design, columns, edf in zip(designs, slices, fit.smooth_edf, strict=True):
        indices = np.arange(columns.start, columns.stop)
        z = fit.coefficients[indices] / noise_sd
        if is_random[indices].all():
            test = _run_variance_test(fit, indices, z, is_random, covariance, residual_df)
        else:
            block = np.ix_(indices, indices)
            rank = min(float(reference_edf[indices].sum()), len(indices))
            test = _run_wald_test(z, fit.gram[block], covariance[block], design, rank, residual_df)
        tests.append(SmoothTest(edf, *test))
    return tests


def compute_upper_tail(weights: Floats, statistic: float, residual_df: float) -> float:
    """Compute P(Q > `statistic`), for Q a weighted sum of squared normals over an estimated scale.

    The moment generating function is inverted along a ray from its saddle point, which keeps small
    p-values accurate.
    """
    df = max(round(residual_df), 1)
    statistic = statistic / weights.max()
    weights = weights / weights.max()

    def compute_log_integrand(s: complex) -> complex:
        numerator = np.log(1 - 2 * s * weights).sum()
        return -(numerator + df * np.log(1 + 2 * s * statistic / df)) / 2 - np.log(s)

    saddle = minimize_scalar(compute_log_integrand, bounds=_SADDLE_BOUNDS).x
    log_peak = compute_log_integrand(saddle).real
    step = min(saddle, 0.5 - saddle) * cmath.exp(1j * _RAY_ANGLE)

    def evaluate_on_ray(t: float) -> float:
        return (cmath.exp(compute_log_integrand(saddle + t * step) - log_peak) * step).imag

    area = quad(evaluate_on_ray, 0, np.inf, epsabs=0, epsrel=1e-7, limit=200, full_output=True)[0]
    return min(max(area * math.exp(log_peak) / math.pi, 0.0), 1.0)


def _run_wald_test(
    z: Floats,
    gram: Floats,
    covariance: Floats,
    design: SmoothDesign,
    rank: float,
    residual_df: float,
) -> tuple[float, float, float]:
    """Test the curve with a pseudo-inverse of its covariance, whose `rank` may be fractional."""
    root = _compute_matrix_root(gram)
    variances, eigenvectors = np.linalg.eigh(root @ covariance @ root.T)
    variances, eigenvectors = variances[::-1], eigenvectors[:, ::-1]
    # These signs reproduce mgcv's F statistic.
    eigenvectors = eigenvectors * np.copysign(1, root @ design.first_mgcv_column @ eigenvectors)
    numerical_rank = int((variances > variances[0] * _EPS**0.9).sum())
    rank = max(min(rank, numerical_rank), 1.0)
    k = int(rank)
    fraction = rank % 1
    scores = (root @ z @ eigenvectors)[:numerical_rank] / np.sqrt(variances[:numerical_rank])
    statistic = float(scores[:k] @ scores[:k])
    if not fraction:
        return rank, statistic / rank, float(fdtrc(rank, residual_df, statistic / rank))

    # The last two scores are mixed, and the p-value is the mean over both signs of the cross term.
    statistic += fraction * scores[k] ** 2
    cross_term = math.sqrt(2 * fraction * (1 - fraction)) * scores[k - 1] * scores[k]
    larger_weight = (fraction + 1 + math.sqrt(1 - fraction**2)) / 2
    weights = np.append(np.ones(k - 1), [larger_weight, fraction + 1 - larger_weight])
    p_values = [
        compute_upper_tail(weights, statistic + sign * cross_term, residual_df) for sign in (1, -1)
    ]
    return rank, float(statistic + cross_term) / rank, sum(p_values) / 2


def _run_variance_test(
    fit: AdditiveFit,
    indices: Ints,
    z: Floats,
    is_random: Mask,
    covariance: Floats,
    residual_df: float,
) -> tuple[float, float, float]:
    """Test a fully penalised smooth, whose coefficients at `indices` are a random effect."""
    root = _compute_matrix_root(compute_pseudo_inverse(covariance[np.ix_(indices, indices)]))
    # Under the null hypothesis the data vary by their noise and by the other random effects.
    others = np.setdiff1d(np.flatnonzero(is_random), indices)
    null_covariance = fit.gram + (fit.gram[:, others] / fit.penalty[others]) @ fit.gram[others]
    mapping = root @ covariance[indices]
    weights = np.linalg.eigvalsh(mapping @ null_covariance @ mapping.T)
    weights = weights[weights > weights[-1] * _EPS**0.8]
    statistic = float(np.sum((root @ z) ** 2))
    p_value = compute_upper_tail(weights, statistic, residual_df)
    return len(weights), statistic / len(weights), p_value


def _compute_matrix_root(matrix: Floats) -> Floats:
    """Compute R with R'R = `matrix`, whose diagonal may span many orders of magnitude."""
    norms = compute_column_norms(matrix)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix / np.outer(norms, norms))
    return (eigenvectors * np.sqrt(eigenvalues.clip(min=0))).T * norms
