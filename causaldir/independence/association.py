"""Fast tests of marginal and conditional independence, based on polynomials of the ranks.

The marginal test is a smooth test after Kallenberg and Ledwina, with a weighted Bonferroni
correction across the degrees. Degree 1 is Spearman's correlation, and degree 2 detects
non-monotonic relations and heteroscedasticity.
"""

import math
from collections.abc import MutableMapping
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from scipy.special import chdtrc, fdtrc, gammainc

from causaldir.core.arrays import Floats, Ints
from causaldir.core.levels import Levels
from causaldir.core.sampling import Sampling

ASSOCIATION_ALPHA = 0.01

# The fraction of alpha for each block of polynomials, keyed by the block's highest degree.
_BONFERRONI_WEIGHTS = {1: 0.4, 2: 0.3, 4: 0.2, 7: 0.1}

# Limits on the typical contribution of one row to a chi-squared statistic. Above the first,
# degree 1 also gets a Poisson tail. Above the second, a block of higher degrees is skipped.
_POISSON_ROW_CONTRIBUTION = 0.25
_MAX_ROW_CONTRIBUTION = 1.0

_GROUPS_PER_DEGREE = 3  # the number of groups that each polynomial term needs
_MIN_BETWEEN_VARIANCE = 1e-9
_TINY = 1e-300

# Columns of equal length without ties have identical polynomials, so they use one array for as
# long as any of them refers to it. The key is (n, max_degree).
_UNTIED_CACHE: MutableMapping[tuple[int, int], Floats] = WeakValueDictionary()


class RankPolynomials(NamedTuple):
    """Orthonormal polynomials of a column's ranks, with one row for each degree from 1 up."""

    level_values: Floats
    codes: Ints
    kurtosis: Floats
    """Mardia's kurtosis of each block of degrees, divided by the block's dimension."""

    @property
    def row_values(self) -> Floats:
        """The polynomials evaluated at each observation."""
        return self.level_values.take(self.codes, axis=1)


def compute_rank_polynomials(
    levels: Levels, max_degree: int = max(_BONFERRONI_WEIGHTS)
) -> RankPolynomials:
    """Compute the orthonormal polynomials of the mid-ranks of `levels`, up to `max_degree`."""
    n = len(levels.codes)
    weights = levels.counts / n
    cache = _UNTIED_CACHE if len(levels.counts) == n else {}
    polynomials = cache.get((n, max_degree))
    if polynomials is None:
        polynomials = _build_orthonormal_polynomials(2 * levels.ranks - 1, weights, max_degree)
        cache[n, max_degree] = polynomials
    kurtosis = []
    for degree in _BONFERRONI_WEIGHTS:
        squared_norms = np.einsum("ij,ij->j", polynomials[:degree], polynomials[:degree])
        kurtosis.append(squared_norms**2 @ weights / (squared_norms @ weights))
    return RankPolynomials(polynomials, levels.codes, np.array(kurtosis))


def compute_rank_pvalue(
    x: RankPolynomials, y: RankPolynomials, sampling: Sampling | None = None
) -> float:
    """Test two columns for independence, from the correlations of their polynomials."""
    x_scores, y_scores = x.row_values, y.row_values
    n = x_scores.shape[1]
    statistics = (n - 1) * (x_scores @ y_scores.T / n) ** 2
    if sampling:
        statistics /= sampling.compute_design_effect((x_scores[0] * y_scores[0])[:, None])
    row_contributions = x.kurtosis * y.kurtosis / n

    p_value = chdtrc(1, statistics[0, 0])
    if row_contributions[0] > _POISSON_ROW_CONTRIBUTION:
        # With heavy ties a correlation is a count of rare coincidences, and has a Poisson tail.
        rate = 1 / row_contributions[0]
        p_value = max(p_value, gammainc(rate + math.sqrt(rate * statistics[0, 0]), rate))
    p_value /= _BONFERRONI_WEIGHTS[1]
    blocks = zip(_BONFERRONI_WEIGHTS.items(), row_contributions, strict=True)
    for (degree, weight), row_contribution in blocks:
        if degree > 1 and row_contribution <= _MAX_ROW_CONTRIBUTION:
            block = statistics[:degree, :degree]
            p_value = min(p_value, chdtrc(block.size, block.sum()) / weight)
    return float(min(p_value, 1.0))


def compute_between_groups_pvalue(groups: RankPolynomials, other: Levels) -> float:
    """Test independence with each level of `groups` as one observation.

    The groups' mean ranks in `other` are regressed on the polynomials, with the inverse-variance
    weights that the intraclass correlation implies.
    """
    ranks = other.ranks[other.codes]
    sizes = np.bincount(groups.codes)
    group_count = len(sizes)
    means = np.bincount(groups.codes, ranks) / sizes
    within_variance = ((ranks - means[groups.codes]) ** 2).sum() / max(len(ranks) - group_count, 1)
    between_variance = max(ranks.var() - within_variance, _MIN_BETWEEN_VARIANCE)
    root_weights = 1 / np.sqrt(between_variance + within_variance / sizes)
    polynomials = groups.level_values[: group_count // _GROUPS_PER_DEGREE]
    augmented = np.vstack([np.ones(group_count), polynomials, means]).T * root_weights[:, None]
    # These are the sequential sums of squares of the degrees, followed by the residual one.
    sums_of_squares = np.linalg.qr(augmented).R[1:, -1] ** 2
    p_value = 1.0
    for degree, weight in _BONFERRONI_WEIGHTS.items():
        if degree < len(sums_of_squares):
            residual_df = group_count - degree - 1
            residual_variance = sums_of_squares[degree:].sum() / residual_df + _TINY
            f_statistic = sums_of_squares[:degree].mean() / residual_variance
            p_value = min(p_value, fdtrc(degree, residual_df, f_statistic) / weight)
    return float(p_value)


def _build_orthonormal_polynomials(points: Floats, weights: Floats, max_degree: int) -> Floats:
    """Orthonormalise the powers of `points` under `weights`, and omit the constant."""
    basis = np.ones((min(max_degree + 1, len(points)), len(points)))
    for degree in range(1, len(basis)):
        polynomial = points * basis[degree - 1]
        # One Gram-Schmidt pass is not enough when one value has nearly all the weight.
        for _ in range(2):
            polynomial -= (basis[:degree] @ (weights * polynomial)) @ basis[:degree]
        basis[degree] = polynomial / math.sqrt(weights @ polynomial**2)
    return basis[1:]
