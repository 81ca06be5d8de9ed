"""Many conditional independence tests on one frame, each on its own complete rows.

The test is the generalised covariance measure (Shah and Peters 2020). The tests of one response
and one conditioning set share their regression, unless their complete rows differ.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc

from causaldir.core.arrays import Floats, Ints
from causaldir.core.sample import MIN_ROWS
from causaldir.core.sampling import ClusteredSampling, Sampling
from causaldir.core.variable import Variable
from causaldir.independence.conditioning import (
    get_score_levels,
    get_scores,
    is_binary,
    multiply_columns,
)
from causaldir.independence.correlations import (
    Correlation,
    compute_pooled_pvalue,
    find_strongest_correlation,
)
from causaldir.independence.response_model import Level, Projector, fit_response, sum_squares

# Fractions of the level: for the partial correlation, for a curve in x or several levels, and for
# a change in the variance of y.
_CORRELATION_WEIGHT, _CURVE_WEIGHT, _VARIANCE_WEIGHT = 0.5, 0.35, 0.15
_MAX_JOINT_LEVELS = 8  # the commonest levels of each variable, in a joint test
_MIN_RESIDUAL_DF = 10  # with fewer, a robust variance is unreliable
MIN_ROBUST_CLUSTERS = 10  # with fewer, a cluster-robust test has almost no power
_MAX_RARE_FRACTION = 0.1  # of the rows; the bound for rare values is too high for common ones
_RCOND = 1e-10

Hypothesis = tuple[str, str, tuple[str, ...]]
"""The names x, y and given, for "x is independent of y given these". The response is y."""


class SkipReason(StrEnum):
    """Why the data cannot test a hypothesis."""

    TOO_FEW_ROWS = auto()
    TOO_FEW_CLUSTERS = auto()
    NO_VARIATION = auto()


class SkippedTest(NamedTuple):
    """A hypothesis that its `n` complete rows cannot test."""

    n: int
    reason: SkipReason


class CompletedTest(NamedTuple):
    """The test of a hypothesis on its `n` complete rows."""

    n: int
    p_value: float
    correlation: Correlation
    size: float
    """The largest magnitude of the partial correlations of all the tested scores."""
    levels: tuple[str | None, str | None]
    """For a nominal x or y, the level whose indicator has the `correlation`."""


def run_independence_tests(
    variables: Mapping[str, Variable],
    hypotheses: Sequence[Hypothesis],
    clusters: Ints | None = None,
    cluster_level_names: Collection[str] = (),
) -> list[CompletedTest | SkippedTest]:
    """Test each of `hypotheses` on the rows where none of its `variables` is NaN.

    With `clusters`, a test is within clusters. If its x or y is one of `cluster_level_names`, which
    do not vary within clusters, it is of the cluster means.
    """
    is_observed = {name: ~np.isnan(variable.values) for name, variable in variables.items()}
    mask_keys = {name: np.packbits(mask).tobytes() for name, mask in is_observed.items()}
    groups = defaultdict(list)
    for index, (x, y, given) in enumerate(hypotheses):
        level = Level.ROWS if clusters is None else Level.WITHIN_CLUSTERS
        if x in cluster_level_names or y in cluster_level_names:
            level = Level.CLUSTER_MEANS
        groups[y, given, level, mask_keys[x]].append(index)

    outcomes: dict[int, CompletedTest | SkippedTest] = {}
    for (y, given, level, _), indices in groups.items():
        predictors = [variables[hypotheses[index][0]] for index in indices]
        masks = [is_observed[name] for name in (hypotheses[indices[0]][0], y, *given)]
        rows = np.flatnonzero(np.all(masks, axis=0))
        conditioning_set = [variables[name] for name in given]
        results = _run_group(predictors, variables[y], conditioning_set, rows, clusters, level)
        outcomes.update(zip(indices, results, strict=True))
    return [outcomes[index] for index in range(len(hypotheses))]


def _run_group(
    predictors: list[Variable],
    response: Variable,
    given: list[Variable],
    rows: Ints,
    clusters: Ints | None,
    level: Level,
) -> list[CompletedTest | SkippedTest]:
    """Test `response` against each of `predictors`, with one regression on `given`."""
    if clusters is not None:
        if level is Level.WITHIN_CLUSTERS:  # a cluster of one row has no information
            rows = rows[np.bincount(clusters[rows])[clusters[rows]] > 1]
        clusters = np.unique(clusters[rows], return_inverse=True)[1]
    if len(rows) < MIN_ROWS:
        return [SkippedTest(len(rows), SkipReason.TOO_FEW_ROWS)] * len(predictors)
    projector = Projector(rows, clusters, level)
    y_scores = fit_response(projector, response, given)
    if projector.residual_df < _MIN_RESIDUAL_DF:
        is_aggregated = level is Level.CLUSTER_MEANS
        reason = SkipReason.TOO_FEW_CLUSTERS if is_aggregated else SkipReason.TOO_FEW_ROWS
        return [SkippedTest(len(rows), reason)] * len(predictors)
    return [_test_pair(projector, predictor, response, y_scores) for predictor in predictors]


def _test_pair(
    projector: Projector, x: Variable, y: Variable, y_scores: Floats
) -> CompletedTest | SkippedTest:
    """Combine the tests of the residual scores by a weighted Bonferroni correction."""
    row_count, df = len(projector.rows), projector.residual_df
    x_scores = projector.compute_residuals(projector.aggregate_rows(get_scores(x)[projector.rows]))
    (x_all, x_main, x_indices), (y_all, y_main, y_indices) = (
        _normalize_scores(x_scores, x),
        _normalize_scores(y_scores, y),
    )
    if not (x_main.size and y_main.size):
        return SkippedTest(row_count, SkipReason.NO_VARIATION)
    sampling = _get_sampling(projector)
    correlation = find_strongest_correlation(x_main, y_main, df, sampling)
    min_pvalue = _compute_min_pvalue(x_main[:, correlation.x_index], y_main[:, correlation.y_index])
    weighted_pvalues = [(max(correlation.p_value, min_pvalue), _CORRELATION_WEIGHT)]
    size = float(np.abs(x_all.T @ y_main).max())
    if x_all.shape[1] * y_main.shape[1] > 1:
        weighted_pvalues.append((_test_jointly(x_all, y_main, df, sampling), _CURVE_WEIGHT))
    if y_all.shape[1] > y_main.shape[1]:
        magnitudes = y_all[:, 1:]
        weighted_pvalues.append((_test_jointly(x_main, magnitudes, df, sampling), _VARIANCE_WEIGHT))
        size = max(size, float(np.abs(x_main.T @ magnitudes).max()))
    total_weight = sum(weight for _, weight in weighted_pvalues)
    p_value = min(1.0, *(p * total_weight / weight for p, weight in weighted_pvalues))
    levels = (
        _get_level_name(x, x_indices[correlation.x_index]),
        _get_level_name(y, y_indices[correlation.y_index]),
    )
    return CompletedTest(row_count, p_value, correlation, min(size, 1.0), levels)


def _normalize_scores(scores: Floats, variable: Variable) -> tuple[Floats, Floats, Ints]:
    """Return the non-zero `scores` with unit norm, those of them of degree 1, and their indices."""
    norms = np.sqrt(sum_squares(scores))
    indices = np.flatnonzero(norms)
    normalized = scores[:, indices] / norms[indices]
    return normalized, normalized if variable.is_nominal else normalized[:, indices == 0], indices


def _compute_min_pvalue(x: Floats, y: Floats) -> float:
    """Compute about the smallest permutation p-value of the unit-norm `x` and `y`.

    If k rows hold nearly all the variance of one, they match k given rows with a probability of
    about (k / n) ** k. Asymptotic tests miss this bound when two rare values coincide.
    """
    effective_count = 1 / float(max(x**2 @ x**2, y**2 @ y**2))
    return min(effective_count / len(x), _MAX_RARE_FRACTION) ** effective_count


def _test_jointly(x: Floats, y: Floats, residual_df: int, sampling: Sampling) -> float:
    """Test that the product of each column of `x` and each column of `y` has mean 0.

    The self-normalised statistic is Hotelling's, whose beta distribution allows for few clusters.
    """
    if min(x.shape[1], y.shape[1]) > 1:
        x, y = x[:, :_MAX_JOINT_LEVELS], y[:, :_MAX_JOINT_LEVELS]
    products = multiply_columns(x, y)
    sums, unit_count = products.sum(axis=0), len(products)
    if isinstance(sampling, ClusteredSampling):
        unit_count = int(sampling.clusters.max()) + 1
    solution, _, rank, _ = np.linalg.lstsq(sampling.estimate_sum_covariance(products), sums, _RCOND)
    if not 0 < rank < unit_count:
        return 1.0
    fraction = float(np.clip(sums @ solution / unit_count, 0, 1))
    if not isinstance(sampling, ClusteredSampling):
        fraction *= residual_df / len(products)
    robust_pvalue = float(betaincc(rank / 2, (unit_count - rank) / 2, fraction))
    return max(robust_pvalue, compute_pooled_pvalue(x, y, residual_df))


def _get_sampling(projector: Projector) -> Sampling:
    clusters = projector.clusters
    if projector.level is Level.WITHIN_CLUSTERS:
        assert clusters is not None
        if clusters.max() + 1 >= MIN_ROBUST_CLUSTERS:
            return ClusteredSampling(len(clusters), clusters)
    return Sampling(projector.observation_count)


def _get_level_name(variable: Variable, score_index: int) -> str | None:
    if not variable.is_nominal or is_binary(variable):
        return None
    return variable.format_value(float(get_score_levels(variable)[score_index]))
