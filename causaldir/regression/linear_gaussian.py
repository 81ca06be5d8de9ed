"""The criterion for a linear-Gaussian pair, which both directions fit equally well."""

from collections.abc import Iterable

import numpy as np

from causaldir.core.arrays import Floats, compute_std, standardize_values
from causaldir.core.regressor import Fit
from causaldir.core.sample import Sample

LINEAR_TOL = 0.01
GAUSSIAN_ALPHA = 0.01
MAX_SHAPIRO_ROWS = 5000  # the largest sample for which the Shapiro-Wilk p-value is accurate

# Standard deviations relative to that of the response: of a curve that counts as constant, and of
# residuals that count as floating-point error.
_CONSTANT_CURVE_TOLERANCE = 1e-6
_NOISELESS_TOLERANCE = 1e-8


def is_linear_gaussian(
    curvatures: Iterable[float],
    normality_pvalues: Iterable[float],
    linear_tol: float = LINEAR_TOL,
    gaussian_alpha: float = GAUSSIAN_ALPHA,
) -> bool:
    """Return whether every fit is linear and no normality test rejects (Hoyer et al. 2009).

    `curvatures` is consumed before `normality_pvalues`, and only up to the first failure, so lazy
    iterables skip the remaining fits and tests.
    """
    is_linear = all(curvature < linear_tol for curvature in curvatures)
    return is_linear and all(p_value > gaussian_alpha for p_value in normality_pvalues)


def is_noiseless(fit: Fit, sample: Sample) -> bool:
    """Return whether the residuals of `fit` are within the rounding error of `sample`."""
    tolerance = max(_NOISELESS_TOLERANCE, sample.predictor.resolution + sample.response.resolution)
    return compute_std(fit.residuals) < tolerance * compute_std(sample.response.values)


def compute_shapiro_pvalue(values: Floats) -> float:
    """Compute the Shapiro-Wilk p-value of at most 5000 evenly spaced `values`, as in janusplot."""
    from scipy.stats import shapiro

    if len(values) > MAX_SHAPIRO_ROWS:
        values = values[np.rint(np.linspace(1, len(values), MAX_SHAPIRO_ROWS)).astype(int) - 1]
    # SciPy treats a column of tiny values as constant, and a constant column as normal.
    return float(shapiro(standardize_values(values)).pvalue) if np.ptp(values) else 0.0


def compute_fit_curvature(fit: Fit, sample: Sample) -> float:
    """Compute the nonlinear proportion of the variance of the curve of `fit`; 0 if it is flat."""
    curve = fit.partial_residuals - fit.residuals
    if compute_std(curve) <= _CONSTANT_CURVE_TOLERANCE * compute_std(sample.response.values):
        return 0.0
    return compute_curvature(curve, sample.predictor.values)


def compute_curvature(curve: Floats, x: Floats) -> float:
    """Compute 1 minus the squared correlation between the values of `curve` and `x`."""
    correlation = float(standardize_values(curve) @ standardize_values(x) / len(x))
    return max(1 - correlation**2, 0.0)
