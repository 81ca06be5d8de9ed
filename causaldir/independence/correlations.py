"""Tests of the correlations between two sets of residuals, one residual to a column."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.special import chdtrc, stdtr, stdtrit

from causaldir.core.arrays import Floats
from causaldir.core.sampling import Sampling

_RCOND = 1e-10
_MAX_CORRELATION = 1 - 1e-12  # keeps Fisher's transform finite


class Correlation(NamedTuple):
    """The largest correlation, in magnitude, between a column of x and a column of y."""

    estimate: float
    x_index: int
    y_index: int
    p_value: float
    """It is multiplied by `candidate_count`, and so may exceed 1."""
    candidate_count: int
    std_error: float
    """That of the regression slope of the two unit-norm columns."""
    df: float

    def compute_interval(self, alpha: float) -> tuple[float, float]:
        """Compute Fisher's interval at level 1 - `alpha`, simultaneous over the candidates."""
        estimate = min(max(self.estimate, -_MAX_CORRELATION), _MAX_CORRELATION)
        quantile = -stdtrit(self.df, alpha / (2 * self.candidate_count))
        margin = quantile * self.std_error / math.sqrt(1 - estimate**2)
        low, high = np.tanh(math.atanh(estimate) + np.array([-margin, margin]))
        return min(float(low), self.estimate), max(float(high), self.estimate)


def compute_pooled_pvalue(x: Floats, y: Floats, residual_df: int) -> float:
    """Test all the correlations of `x` and `y` at once, as if no variance depended on a covariate.

    A robust test alone can reject when the few rows of a level agree by chance, and this one alone
    when their variance is larger. So both must reject.
    """
    x_basis, y_basis = orth(x, _RCOND**0.5), orth(y, _RCOND**0.5)
    correlations = x_basis.T @ y_basis
    return float(chdtrc(correlations.size, residual_df * (correlations**2).sum()))


def find_strongest_correlation(
    x: Floats, y: Floats, residual_df: int, sampling: Sampling
) -> Correlation:
    """Test the most correlated pair of columns by a regression slope, with Bonferroni's rule."""
    x, y = (columns / np.linalg.norm(columns, axis=0) for columns in (x, y))
    correlations = x.T @ y
    i, j = map(int, np.unravel_index(np.abs(correlations).argmax(), correlations.shape))
    slope = float(correlations[i, j].clip(-1, 1))
    # The column with the heavier tails is the rare one, and so the regressor.
    response, regressor = sorted((x[:, i], y[:, j]), key=lambda column: column**2 @ column**2)
    leverages = regressor**2 + 1 - residual_df / len(x)
    variance, df = sampling.estimate_sandwich_variance(
        regressor * (response - slope * regressor), regressor**2, leverages
    )
    robust_pvalue = 2 * stdtr(df, -abs(slope) / (variance**0.5 or _RCOND))
    pooled_pvalue = chdtrc(1, residual_df * slope**2)
    p_value = float(max(robust_pvalue, pooled_pvalue)) * correlations.size
    std_error = math.sqrt(max(variance, (1 - slope**2) / residual_df))
    return Correlation(slope, i, j, p_value, correlations.size, std_error, df)
