"""The test of independence given covariates, for variables of every type.

It is the generalised covariance measure (Shah and Peters 2020): each variable is turned into a few
scores, the covariates are regressed out of them, and the mean products of the residuals are tested.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from causaldir.core.arrays import Floats
from causaldir.core.levels import find_levels
from causaldir.core.sample import AbsorbedTerms, Covariates, Sample
from causaldir.core.sampling import Sampling
from causaldir.independence.association import compute_rank_polynomials, compute_rank_pvalue
from causaldir.independence.correlations import compute_pooled_pvalue, find_strongest_correlation
from causaldir.independence.products import MAX_STANDARDIZED, select_products
from causaldir.regression.adjustment import get_covariate_residuals, get_marginal_directions
from causaldir.regression.covariate_model import CovariateModel

_BONFERRONI_WEIGHTS = {1: 0.5, 2: 0.25, 4: 0.25}  # of the level, by the highest degree
_SCORE_DEGREE = 4
_FITTED_DEGREE = 3  # of the polynomials of the fitted values, which a score's mean may follow
_FITTED_RIDGE = 1e-6  # per row; the polynomials may lie in the span of the covariates
_MIN_FITTED_RANGE = 1e-6  # relative to the residuals; with less the covariates explain nothing
_RCOND = 1e-10

_MAX_JOINT_LEVELS = 8  # the commonest levels, for the joint test of two categorical variables
_MIN_INDICATOR_VARIANCE = 1e-9  # with less, the covariates determine a level

_MIN_ROWS_PER_PRODUCT = 20
_MAX_PRODUCTS = 24


def compute_association_pvalue(sample: Sample) -> float:
    """Test the variables of `sample` for independence, conditional on any covariates."""
    has_levels = any(variable.is_categorical for variable in sample.variables)
    if not sample.covariates:
        if any(
            variable.is_categorical and variable.distinct_count > 2 for variable in sample.variables
        ):
            return _test_categorical(sample)
        x, y = (each.compute_from_levels(compute_rank_polynomials) for each in sample.variables)
        return compute_rank_pvalue(x, y, sample.sampling)
    sample = _add_products(sample, sample.covariates)
    if has_levels:
        return _test_categorical(sample)
    x_scores, y_scores = (_compute_scores(sample, index) for index in range(2))
    return compute_gcm_pvalue(x_scores, y_scores, _get_residual_df(sample), sample.sampling)


def compute_gcm_pvalue(x: Floats, y: Floats, residual_df: int, sampling: Sampling) -> float:
    """Test the products of covariate-adjusted rank polynomials, one degree in each column.

    Each product is scaled by its own variance and has a factor of degree 1, so heteroscedasticity
    that a covariate causes in both variables does not count as association.
    """
    p_value = 1.0
    for degree, weight in _BONFERRONI_WEIGHTS.items():
        products = np.hstack([x[:, :1] * y[:, :degree], x[:, 1:degree] * y[:, :1]])
        p_value = min(p_value, _test_mean_products(products, residual_df, sampling) / weight)
    return p_value


def _test_categorical(sample: Sample) -> float:
    """Test a pair with a binary or nominal variable, both jointly and level by level.

    The joint statistic cannot exceed the number of rows in a level, so alone it would have no
    power for a rare exposure.
    """
    scores = [_compute_varying_scores(sample, index) for index in range(2)]
    if not all(each.shape[1] for each in scores):
        return 1.0
    joint, single = [], []
    is_both = all(variable.is_categorical for variable in sample.variables)
    for variable, columns in zip(sample.variables, scores, strict=True):
        if variable.is_categorical:
            single.append(columns)
            joint.append(columns[:, :_MAX_JOINT_LEVELS] if is_both else columns)
        else:
            single.append(columns[:, :1])
            joint.append(columns[:, :2])  # the location and the scale
    residual_df, sampling = _get_residual_df(sample), sample.sampling
    products = (joint[0][:, :, None] * joint[1][:, None, :]).reshape(sample.n, -1)
    joint_pvalue = max(
        _test_mean_products(products, residual_df, sampling),
        compute_pooled_pvalue(joint[0], joint[1], residual_df),
    )
    single_pvalue = find_strongest_correlation(single[0], single[1], residual_df, sampling).p_value
    return min(2 * min(joint_pvalue, single_pvalue), 1.0)


def _test_mean_products(products: Floats, residual_df: int, sampling: Sampling) -> float:
    """Test that every column of `products` has mean 0."""
    sums = products.sum(axis=0)
    solution, _, rank, _ = np.linalg.lstsq(products.T @ products, sums, _RCOND)
    inflation = max(len(products) / residual_df, sampling.compute_design_effect(products))
    return float(chdtrc(max(rank, 1), max(sums @ solution / inflation, 0)))


def _compute_scores(sample: Sample, index: int) -> Floats:
    """Return the scores of x or y, one to a column, with the covariates regressed out."""
    variable = sample.variables[index]
    if variable.is_categorical:
        levels = variable.levels
        order = np.argsort(-levels.counts, kind="stable")
        scores = (levels.codes[:, None] == order[: 1 if len(order) == 2 else None]).astype(float)
    else:
        residual = get_marginal_directions(sample).residuals[index]
        scores = compute_rank_polynomials(residual.levels, _SCORE_DEGREE).row_values.T
    return _regress_out_covariates(scores, sample, index)


def _compute_varying_scores(sample: Sample, index: int) -> Floats:
    """Return the scores of x or y, without those that the covariates determine."""
    scores = _compute_scores(sample, index)
    return scores[:, scores.var(axis=0) > _MIN_INDICATOR_VARIANCE]


def _regress_out_covariates(scores: Floats, sample: Sample, index: int) -> Floats:
    if not sample.covariates:
        return scores - scores.mean(axis=0)
    model = CovariateModel.from_covariates(sample.covariates)
    if sample.variables[index].is_nominal:  # a fit of its codes is arbitrary
        return model.compute_unpenalized_residuals(scores)
    residual = get_covariate_residuals(sample)[index].values
    fitted = sample.variables[index].values - residual
    if np.ptp(fitted) < _MIN_FITTED_RANGE * np.ptp(residual):
        return model.compute_unpenalized_residuals(scores)
    trend = compute_rank_polynomials(find_levels(fitted), _FITTED_DEGREE).row_values.T
    adjusted = model.compute_unpenalized_residuals(np.hstack([scores, trend]))
    scores, trend = np.hsplit(adjusted, [scores.shape[1]])
    gram = trend.T @ trend + _FITTED_RIDGE * sample.n * np.eye(trend.shape[1])
    return scores - trend @ np.linalg.solve(gram, trend.T @ scores)


def _get_residual_df(sample: Sample) -> int:
    if not sample.covariates:
        return sample.n - 1
    return sample.n - CovariateModel.from_covariates(sample.covariates).coefficient_count


def _add_products(sample: Sample, covariates: Covariates) -> Sample:
    """Add the products of `covariates` that explain x or y. Only the test sees them."""
    if len(covariates.smooths) + covariates.parametric.shape[1] < 2:
        return sample
    targets = [_get_selection_target(sample, index) for index in range(2)]
    max_count = min(_get_residual_df(sample) // _MIN_ROWS_PER_PRODUCT, _MAX_PRODUCTS) // 2
    products = select_products(covariates, targets, max_count)
    if not products.size:
        return sample
    factors, columns = covariates.absorbed or AbsorbedTerms((), np.empty((sample.n, 0)))
    absorbed = AbsorbedTerms(factors, np.hstack([columns, products]))
    return replace(sample, covariates=replace(covariates, absorbed=absorbed))


def _get_selection_target(sample: Sample, index: int) -> Floats:
    if sample.variables[index].is_categorical:
        return _compute_varying_scores(sample, index)[:, :_MAX_JOINT_LEVELS]
    levels = get_covariate_residuals(sample)[index].levels
    return levels.values[levels.codes].clip(-MAX_STANDARDIZED, MAX_STANDARDIZED)[:, None]
