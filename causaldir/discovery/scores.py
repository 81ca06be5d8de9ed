"""The score of every parent set of one node, under several models of the node."""

from enum import IntEnum
from itertools import combinations
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.parallel import iter_blocks
from causaldir.discovery.likelihoods import (
    compute_noise_gains,
    compute_ordinal_likelihoods,
    compute_transformation_likelihoods,
)
from causaldir.discovery.nodes import Node, center_columns
from causaldir.discovery.subsets import SubsetFits, find_best_subsets, fit_subsets


class Mean(IntEnum):
    """The form of a node's conditional mean. Each contains the previous one."""

    LINEAR = 0
    ADDITIVE = 1
    INTERACTING = 2


class Noise(IntEnum):
    """The model of a continuous node's noise. A discrete node has one model under all of them."""

    NORMAL = 0
    FREE = 1
    """Additive, with any density, and with a scale that may vary."""
    TRANSFORMED = 2
    """Normal and additive after an increasing transformation of the node."""


_MAX_PARENT_COUNTS = {Mean.LINEAR: 10, Mean.ADDITIVE: 6, Mean.INTERACTING: 4}
_MAX_COLUMN_COUNT, _MIN_ROWS_PER_COLUMN = 100, 2  # of one regression
# The prior precisions of the coefficients, relative to that of the noise.
_LINEAR_PRECISION, _PRODUCT_PRECISION = 0.5, 10.0
_CURVE_PRECISION, _CURVE_PRECISION_GROWTH = 4.0, 2.0  # the factor is for each rougher spline
_CONTRAST_PRECISION = 0.5  # times the number of contrasts of a nominal parent
_FLAT_PRECISION = 1e-6  # makes a least-squares fit of collinear columns unique
_MIN_RESIDUAL_VARIANCE = 1e-4  # so that an exact relation has a finite score
# A fit is evaluated on the rows only if its normal score is within this of its best submodel's.
_REFINEMENT_MARGIN = 2.0
_MAX_BLOCK_VALUES = 100_000  # rows times fits; the residuals of a block stay in the CPU cache


class NodeScores(NamedTuple):
    """Log-likelihoods and complexity penalties. The last axis is the mask of the candidates."""

    likelihoods: Floats
    """By `Mean` and `Noise`."""
    penalties: Floats
    """By `Mean`. The penalty is infinite for a parent set that was not fitted."""
    gaussian_likelihoods: Floats
    """Of the linear Gaussian model, for the values and then for the normal scores. Graphs with
    the same conditional independences have the same total."""
    gaussian_penalties: Floats
    """The BIC penalty of that model."""


class Predictors(NamedTuple):
    """The predictor columns of a node's largest model."""

    matrix: Floats
    requirements: Ints
    """For each column, the mask of the candidates that it is computed from."""
    precisions: Floats
    means: Ints
    """For each column, the simplest `Mean` that has it."""


def score_parent_sets(
    node: Node, candidates: list[Node], required: list[Node], sample_size: int
) -> NodeScores:
    """Score each subset of `candidates`, together with the `required` parents.

    `sample_size` is the number of rows, less the coefficients of any covariates.
    """
    parents = [*candidates, *required]
    masks = [1 << index for index in range(len(candidates))] + [0] * len(required)
    sizes = count_parents(len(candidates))
    max_column_count = min(_MAX_COLUMN_COUNT, sample_size // _MIN_ROWS_PER_COLUMN)
    predictors = build_predictors(node, parents, masks)
    gram = compute_gram(predictors.matrix, stack_responses(node))
    n, column_count = predictors.matrix.shape

    fits = []
    for mean in Mean:
        is_used = np.append(predictors.means <= mean, np.ones(len(gram) - column_count, bool))
        columns = is_used[:column_count]
        arguments = predictors.requirements[columns], predictors.precisions[columns]
        is_fitted = sizes <= _MAX_PARENT_COUNTS[mean]
        fits.append(fit_subsets(gram[is_used][:, is_used], *arguments, is_fitted, max_column_count))
    response_count = node.response.shape[1]
    penalties = np.array([fit.log_determinants * response_count / 2 for fit in fits])
    normal = np.array([_compute_normal_likelihoods(fit, response_count, n) for fit in fits])
    likelihoods = np.repeat(normal[:, None], len(Noise), axis=1)
    if node.is_nominal:
        entropy = -node.levels.counts @ np.log(node.levels.counts / n)
        likelihoods = entropy * np.tanh(likelihoods / entropy)  # no fit can gain more
    elif node.transformation:
        likelihoods[:, Noise.FREE] += _refine_fits(
            node, parents, predictors, fits, normal - penalties
        )
        for mean, fit in zip(Mean, fits, strict=True):
            is_fitted = np.isfinite(fit.log_determinants)
            likelihoods[mean, Noise.TRANSFORMED, is_fitted], _ = compute_transformation_likelihoods(
                fit.cross_products[is_fitted, 1:, 1:], node.transformation
            )
    else:
        likelihoods += _refine_fits(node, parents, predictors, fits, normal - penalties)[:, None]

    gaussian, column_counts = _fit_gaussian_models(node, parents, masks, max_column_count)
    bic_penalties = column_counts * response_count * np.log(sample_size) / 2
    fraction = sample_size / n
    return NodeScores(fraction * likelihoods, penalties, fraction * gaussian, bic_penalties)


def count_parents(candidate_count: int) -> Ints:
    """Count the bits of each mask of `candidate_count` candidates."""
    return (np.arange(1 << candidate_count)[:, None] >> np.arange(candidate_count) & 1).sum(axis=1)


def build_predictors(node: Node, parents: list[Node], masks: list[int]) -> Predictors:
    """Build the linear terms, the curves and the pairwise products of `parents`."""
    blocks = [node.linear[:, :0]]
    terms: list[tuple[int, float, Mean]] = []
    for parent, mask in zip(parents, masks, strict=True):
        blocks += [parent.linear, parent.curves]
        width = parent.linear.shape[1]
        precision = _CONTRAST_PRECISION * width if parent.is_nominal else _LINEAR_PRECISION
        terms += [(mask, precision, Mean.LINEAR)] * width
        terms += [
            (mask, _CURVE_PRECISION * _CURVE_PRECISION_GROWTH**index, Mean.ADDITIVE)
            for index in range(parent.curves.shape[1])
        ]
    for (first, first_mask), (second, second_mask) in combinations(
        zip(parents, masks, strict=True), 2
    ):
        if not (first.is_nominal or second.is_nominal) and first_mask | second_mask:
            blocks.append(center_columns(first.scores * second.scores))
            terms.append((first_mask | second_mask, _PRODUCT_PRECISION, Mean.INTERACTING))
    requirements, precisions, means = np.array(terms).reshape(-1, 3).T
    return Predictors(np.hstack(blocks), requirements.astype(np.int64), precisions.copy(), means)


def stack_responses(node: Node) -> Floats:
    """Return the node's response, followed by the ramps of its transformation."""
    if node.transformation:
        return np.hstack([node.response, node.transformation.ramps])
    return node.response


def compute_gram(predictors: Floats, responses: Floats) -> Floats:
    """Compute the cross products of the columns, with a floor under the residual variances."""
    matrix = np.hstack([predictors, responses])
    gram = matrix.T @ matrix
    indices = np.arange(predictors.shape[1], len(gram))
    gram[indices, indices] += _MIN_RESIDUAL_VARIANCE * (gram[indices, indices] + 1)
    return gram


def _fit_gaussian_models(
    node: Node, parents: list[Node], masks: list[int], max_column_count: int
) -> tuple[Floats, Floats]:
    """Return the `gaussian_likelihoods`, and each mask's column count, or infinity if too large."""
    n, response_count = node.linear.shape
    widths = [parent.linear.shape[1] for parent in parents]
    requirements = np.repeat(masks, widths).astype(np.int64)
    precisions = np.full(len(requirements), _FLAT_PRECISION)
    is_fitted = np.ones(sum(masks) + 1, bool)
    likelihoods = []
    for field in ("linear", "scores"):
        matrix = np.hstack([np.empty((n, 0)), *(getattr(parent, field) for parent in parents)])
        gram = compute_gram(matrix, getattr(node, field))
        fit = fit_subsets(gram, requirements, precisions, is_fitted, max_column_count)
        likelihoods.append(_compute_normal_likelihoods(fit, response_count, n))
    column_counts = (requirements & ~np.arange(len(is_fitted))[:, None] == 0).sum(axis=1)
    return np.array(likelihoods), np.where(np.isinf(fit.log_determinants), np.inf, column_counts)


def _compute_normal_likelihoods(fit: SubsetFits, response_count: int, n: int) -> Floats:
    if response_count == 1:
        return -n / 2 * np.log(fit.cross_products[:, 0, 0] / n)
    return -n / 2 * np.linalg.slogdet(fit.cross_products / n)[1]


def _refine_fits(
    node: Node, parents: list[Node], predictors: Predictors, fits: list[SubsetFits], scores: Floats
) -> Floats:
    """Compute what a likelihood of the rows adds to the normal one, by `Mean` and mask.

    A fit whose normal `scores` are well below those of a submodel takes that submodel's gain.
    """
    n, mask_count = len(predictors.matrix), scores.shape[1]
    sources = np.array([mean * mask_count + find_best_subsets(scores[mean]) for mean in Mean])
    for mean in list(Mean)[1:]:
        is_simpler_better = scores.flat[sources[mean - 1]] >= scores.flat[sources[mean]]
        sources[mean, is_simpler_better] = sources[mean - 1, is_simpler_better]
    is_refined = scores > scores.flat[sources] - _REFINEMENT_MARGIN
    is_refined[1:] &= scores[1:] != scores[:-1]  # such a fit has no further column
    is_refined[Mean.LINEAR] |= np.isfinite(scores[Mean.LINEAR]) & (
        count_parents(mask_count.bit_length() - 1) == 1  # a parent may change only the scale
    )

    bins = np.array([parent.scale_bins for parent in parents], np.uint8).reshape(-1, n)
    gains = np.zeros(scores.shape)
    for mean, fit in zip(Mean, fits, strict=True):
        matrix = predictors.matrix[:, predictors.means <= mean]
        for masks in iter_blocks(np.flatnonzero(is_refined[mean]), _MAX_BLOCK_VALUES // n + 1):
            fitted = fit.coefficients[masks] @ matrix.T
            residuals = node.response[:, 0] - fitted
            fitted += node.covariate_fit
            if node.transformation:
                is_parent = masks[:, None] >> np.arange(len(parents)) & 1 > 0
                is_parent[:, mask_count.bit_length() - 1 :] = True
                gains[mean, masks] = compute_noise_gains(residuals, fitted, bins, is_parent)
                continue
            levels = node.levels
            level_scores = np.bincount(levels.codes, node.response[:, 0] + node.covariate_fit)
            ordinal = compute_ordinal_likelihoods(
                fitted, levels.codes, level_scores / levels.counts
            )
            variances = np.mean(residuals**2, axis=1) + _MIN_RESIDUAL_VARIANCE
            gains[mean, masks] = ordinal + n / 2 * np.log(variances)
    return np.where(is_refined, gains, gains.flat[sources])
