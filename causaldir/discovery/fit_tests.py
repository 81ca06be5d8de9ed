"""Tests of a graph's model: is each node's noise independent of its parents and of other noise?

Each statistic is about standard normal where the model holds.
"""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Mask, standardize_rows, standardize_values
from causaldir.core.levels import find_levels
from causaldir.discovery.likelihoods import compute_transformation_likelihoods
from causaldir.discovery.nodes import Node, center_columns, compute_normal_scores
from causaldir.discovery.scores import build_predictors, compute_gram, stack_responses

_MIN_SCALE = 0.25  # of a fitted noise scale, relative to its mean
_MIN_COMPLETE_ROWS = 10  # beyond the columns of a regression on the complete rows
_RIDGE = 1.0  # in rows
_TESTED_CURVE_COUNT = 3  # of a parent's splines


class NodeFit(NamedTuple):
    """The regression of a node on its parents."""

    noise_scores: Floats
    """The normal scores of the residuals over their fitted scale; if discrete, the residuals."""
    unexplained_fraction: float
    scale_statistic: float
    """For a noise scale that depends on the parents."""
    shape_statistic: float
    """For any dependence on the parents that is left once the scale is fitted."""
    skewness: float
    kurtosis: float


class FitTests(NamedTuple):
    """The tests of one graph. Entry (i, j) of each matrix is for nodes i and j."""

    node_fits: list[NodeFit]
    mean_statistics: Floats
    """For a correlation of the two noises."""
    mean_scale_statistics: Floats
    """For a correlation of the noise of i with the squared noise of j."""
    scale_statistics: Floats
    """For a correlation of the two squared noises."""
    partial_statistics: Floats
    """For i as a predictor of j beside the other parents of j, on the rows without imputation."""


def run_fit_tests(
    nodes: list[Node],
    graph: Mask,
    is_transformed: Mask,
    is_observed: Mask,
    is_tested: Mask,
    df_fraction: float,
) -> FitTests:
    """Fit `graph` and test it. `partial_statistics` is 0 outside the pairs `is_tested`.

    `df_fraction` is the fraction of the degrees of freedom that any covariates leave.
    """
    fits = []
    partial_statistics = np.zeros(graph.shape)
    for child, node in enumerate(nodes):
        parents = np.flatnonzero(graph[:, child])
        fits.append(_fit_node(node, [nodes[i] for i in parents], bool(is_transformed[child])))
        for parent in np.flatnonzero(is_tested[:, child]):
            others = parents[parents != parent]
            rows = is_observed[child] & is_observed[parent] & is_observed[others].all(axis=0)
            partial_statistics[parent, child] = _test_predictor(
                node, nodes[parent], [nodes[i] for i in others], rows, df_fraction
            )
    noises = np.array([fit.noise_scores for fit in fits]) * is_observed
    is_continuous = np.array([[node.transformation is not None] for node in nodes])
    squares = (standardize_rows(noises**2 + ~is_observed)) * (is_observed & is_continuous)
    products = [
        first @ second.T / np.sqrt(first**2 @ second.T**2 + 1)
        for first, second in [(noises, noises), (noises, squares), (squares, squares)]
    ]
    mean, mean_scale, scale = df_fraction**0.5 * np.array(products) * (1 - np.eye(len(nodes)))
    return FitTests(fits, mean, mean_scale, scale, partial_statistics)


def _fit_node(node: Node, parents: list[Node], is_transformed: bool) -> NodeFit:
    design = build_predictors(node, parents, [1] * len(parents))
    matrix, responses = design.matrix, stack_responses(node)
    count = matrix.shape[1]
    gram = compute_gram(matrix, responses)
    slopes = np.linalg.solve(
        gram[:count, :count] + np.diag(design.precisions), gram[:count, count:]
    )
    weights = np.eye(responses.shape[1])[0]
    if node.transformation and is_transformed:
        cross_products = gram[count:, count:] - gram[count:, :count] @ slopes
        _, ramp_slopes = compute_transformation_likelihoods(
            cross_products[None, 1:, 1:], node.transformation
        )
        weights = np.append(0, ramp_slopes)
    response, fitted = responses @ weights, matrix @ (slopes @ weights)
    unexplained_fraction = float(np.var(response - fitted) / (response.var() or 1))
    residuals = standardize_values(response - fitted)
    if not node.transformation:
        return NodeFit(residuals, unexplained_fraction, 0.0, 0.0, 0.0, 0.0)

    scale_statistic = shape_statistic = 0.0
    noise_scores = compute_normal_scores(find_levels(residuals))
    if parents:
        index = compute_normal_scores(find_levels(fitted))
        predictors = np.column_stack([*map(_get_short_basis, parents), index, index**2 - 1])
        scale_statistic = _test_regression(predictors, np.abs(noise_scores)[:, None])
        magnitudes = np.abs(residuals) / np.abs(residuals).mean()
        scales = 1 + predictors @ _fit_ridge(predictors, magnitudes - 1)
        residuals = standardize_values(residuals / scales.clip(min=_MIN_SCALE))
        noise_scores = compute_normal_scores(find_levels(residuals))
        moments = np.column_stack([np.sign(noise_scores), np.abs(noise_scores) > 1])
        shape_statistic = _test_regression(predictors, moments)
    skewness, kurtosis = float(np.mean(residuals**3)), float(np.mean(residuals**4) - 3)
    statistics = scale_statistic, shape_statistic, skewness, kurtosis
    return NodeFit(noise_scores, unexplained_fraction, *statistics)


def _get_short_basis(node: Node) -> Floats:
    return np.hstack([node.linear, node.curves[:, :_TESTED_CURVE_COUNT]])


def _fit_ridge(predictors: Floats, responses: Floats) -> Floats:
    gram = predictors.T @ predictors + _RIDGE * np.eye(predictors.shape[1])
    return np.linalg.solve(gram, predictors.T @ responses)


def _test_regression(predictors: Floats, responses: Floats, df_fraction: float = 1.0) -> float:
    """Standardise the score statistic of all the slopes. The responses are about uncorrelated."""
    responses = standardize_rows(responses.T).T
    statistic = np.vdot(predictors.T @ responses, _fit_ridge(predictors, responses))
    df = predictors.shape[1] * responses.shape[1]
    return float((df_fraction * statistic - df) / np.sqrt(2 * df))


def _test_predictor(
    node: Node, predictor: Node, others: list[Node], rows: Mask, df_fraction: float
) -> float:
    tested = _get_short_basis(predictor)
    matrix = np.hstack([node.scores, tested, *(other.basis for other in others)])[rows]
    response_count = node.scores.shape[1]
    if len(matrix) < matrix.shape[1] + _MIN_COMPLETE_ROWS:
        return 0.0
    targets, covariates = np.hsplit(center_columns(matrix), [response_count + tested.shape[1]])
    residuals = targets - covariates @ _fit_ridge(covariates, targets)
    return _test_regression(
        residuals[:, response_count:], residuals[:, :response_count], df_fraction
    )
