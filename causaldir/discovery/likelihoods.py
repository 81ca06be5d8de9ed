"""The log-likelihoods of a node whose noise is not normal and additive, for many fits at once.

All omit the constant of the normal log-likelihood, which is `-n / 2 * log(rss / n)` here.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.jit import compile_reduction
from causaldir.discovery.nodes import SCALE_BIN_COUNT, Transformation

NORMAL_ENTROPY = math.log(2 * math.pi * math.e) / 2

_MAX_SLOPE_SWEEPS, _SLOPE_TOLERANCE = 40, 0.02  # the tolerance is in log-likelihood
_TRANSFORMATION_PENALTY = 3.0  # for its slopes, which a normal response does not need

# A residual r, in mean absolute deviations, is binned by r / (|r| + _COMPRESSION).
_DENSITY_BIN_COUNT, _COMPRESSION = 96, 4.0
_BANDWIDTH = 6.0  # in bins, times n ** -0.2
_DENSITY_PRIOR_COUNT = 2.0  # rows that are spread over all the bins
_DENSITY_PENALTY, _SCALE_PENALTY = 1.0, 6.0
_SCALE_PRIOR_COUNT = 4.0  # rows of average scale that are added to each bin
_SCALE_BANDWIDTH = 3.0  # in bins, times n ** -0.2

_INDEX_BIN_COUNT = 24  # for the fitted values of a discrete node
_MAX_INDEX = 2.5  # in standard deviations; the fitted values beyond it share the outer bins
_LOGIT_ITERATION_COUNT = 12
_MAX_SLOPE_STEP = 2.0


def compute_transformation_likelihoods(
    cross_products: Floats, transformation: Transformation
) -> tuple[Floats, Floats]:
    """Fit the transformation of a response that makes its residuals standard normal.

    This is the model of Box and Cox (1964) with a piecewise linear transformation. Return the
    log-likelihood and the slopes for each matrix of residual `cross_products` of the ramps.
    """
    likelihoods, slopes = np.empty(len(cross_products)), np.ones(cross_products.shape[:2])
    _fit_slopes(np.ascontiguousarray(cross_products), transformation.counts, slopes, likelihoods)
    return likelihoods + transformation.log_jacobian - _TRANSFORMATION_PENALTY, slopes


def compute_noise_gains(
    residuals: Floats, fitted: Floats, parent_bins: Ints, is_parent: Mask
) -> Floats:
    """Compute what a free noise density and a varying scale add to the normal log-likelihood.

    `residuals`, `fitted` and `is_parent` have one row for each fit. The scale follows the fitted
    values, or else one of the rows of `parent_bins` that `is_parent` selects.
    """
    fit_count, n = residuals.shape
    residuals = residuals / np.abs(residuals).mean(axis=1, keepdims=True)
    fits = np.arange(fit_count)
    bins = np.concatenate([parent_bins, _bin_rows(fitted, SCALE_BIN_COUNT)])
    sources = np.where(is_parent, np.arange(len(parent_bins)), -1)
    sources = np.column_stack([len(parent_bins) + fits, sources])
    totals = np.zeros((2, *sources.shape, SCALE_BIN_COUNT))
    _sum_magnitudes(residuals, bins, sources, *totals)
    smoother = _build_smoother(SCALE_BIN_COUNT, _SCALE_BANDWIDTH * n**-0.2)
    counts, sums = totals @ smoother + _SCALE_PRIOR_COUNT
    scales = sums / counts
    log_scale_sums = (totals[0] * np.log(scales)).sum(axis=2)
    costs = log_scale_sums + (totals[1] / scales).sum(axis=2)
    best = np.where(sources < 0, np.inf, costs).argmin(axis=1)
    best_bins, best_scales = bins[sources[fits, best]], scales[fits, best]

    normal, density = _compute_noise_likelihoods(residuals, best_bins, np.ones_like(best_scales))
    scaled = _compute_noise_likelihoods(residuals, best_bins, best_scales)
    varying = np.logaddexp(*scaled) - log_scale_sums[fits, best]
    return np.logaddexp(density, varying - _SCALE_PENALTY) - normal


def compute_ordinal_likelihoods(fitted: Floats, codes: Ints, level_scores: Floats) -> Floats:
    """Fit an adjacent-category logit of the levels `codes` on each row of `fitted`.

    With two levels this is logistic regression. The fitted values are binned, for speed.
    """
    fit_count, level_count = len(fitted), len(level_scores)
    bins = _bin_rows(fitted, _INDEX_BIN_COUNT) + _INDEX_BIN_COUNT * np.arange(fit_count)[:, None]
    shape = (fit_count, _INDEX_BIN_COUNT, level_count)
    table = np.bincount((bins * level_count + codes).ravel(), minlength=math.prod(shape))
    table = table.reshape(shape)
    bin_counts = table.sum(axis=2, keepdims=True)
    index = np.bincount(bins.ravel(), _standardize_fits(fitted).ravel(), bin_counts.size)
    index = index.reshape(bin_counts.shape) / bin_counts.clip(min=1)

    products = index * level_scores
    level_counts = table.sum(axis=1, keepdims=True)
    weights, slopes = level_counts.astype(float), np.zeros((fit_count, 1, 1))
    for _ in range(_LOGIT_ITERATION_COUNT):
        exponents = slopes * products
        odds = np.exp(exponents - exponents.max(axis=2, keepdims=True))
        for _ in range(2):  # iterative proportional fitting of the intercepts
            probabilities = odds * weights
            probabilities /= probabilities.sum(axis=2, keepdims=True)
            expected = bin_counts * probabilities
            weights = weights * level_counts / expected.sum(axis=1, keepdims=True)
        deviations = products - (probabilities * products).sum(axis=2, keepdims=True)
        gradient = (table * deviations).sum(axis=(1, 2), keepdims=True)
        curvature = (expected * deviations**2).sum(axis=(1, 2), keepdims=True)
        slopes += (gradient / (curvature + 1)).clip(-_MAX_SLOPE_STEP, _MAX_SLOPE_STEP)
    return (table * np.log(probabilities.clip(min=np.finfo(float).tiny))).sum(axis=(1, 2))


@lru_cache(maxsize=8)
def _build_smoother(bin_count: int, bandwidth: float) -> Floats:
    """Build the matrix that applies a normal kernel to a row of bin totals."""
    return gaussian_filter1d(np.eye(bin_count), bandwidth)


def _standardize_fits(fitted: Floats) -> Floats:
    """Standardise each row. A row that varies by rounding error only becomes nearly zero."""
    centered = fitted - fitted.mean(axis=1, keepdims=True)
    variances = np.einsum("ij,ij->i", centered, centered) / fitted.shape[1]
    return centered / np.sqrt(variances + np.finfo(np.float32).eps)[:, None]


def _bin_rows(fitted: Floats, bin_count: int) -> Ints:
    # The offset keeps a constant row away from the boundary between the two central bins.
    positions = _standardize_fits(fitted) * (bin_count / 2 / _MAX_INDEX) + (bin_count / 2 + 0.01)
    return positions.clip(0, bin_count - 1).astype(np.uint8)


def _compute_noise_likelihoods(
    residuals: Floats, bins: Ints, scales: Floats
) -> tuple[Floats, Floats]:
    """Compute each row's normal log-likelihood, and that of a leave-one-out kernel density.

    Each residual is first divided by the entry of `scales` for its bin.
    """
    fit_count, n = residuals.shape
    counts, sums_of_squares = np.zeros((fit_count, _DENSITY_BIN_COUNT)), np.empty(fit_count)
    _count_compressed(residuals, bins, 1 / scales, counts, sums_of_squares)
    kernel = _build_smoother(_DENSITY_BIN_COUNT, _BANDWIDTH * n**-0.2)
    others = counts @ kernel - np.diag(kernel) + _DENSITY_PRIOR_COUNT / _DENSITY_BIN_COUNT
    centers = (np.arange(_DENSITY_BIN_COUNT) + 0.5) * 2 / _DENSITY_BIN_COUNT - 1
    widths = 2 / _DENSITY_BIN_COUNT * _COMPRESSION / (1 - np.abs(centers)) ** 2
    densities = np.where(counts > 0, others, 1) / (widths * (n - 1 + _DENSITY_PRIOR_COUNT))
    density = (counts * np.log(densities)).sum(axis=1) + n * NORMAL_ENTROPY - _DENSITY_PENALTY
    return -n / 2 * np.log(sums_of_squares / n), density


@compile_reduction
def _fit_slopes(cross_products: Floats, counts: Floats, slopes: Floats, out: Floats) -> None:
    """Maximise `counts @ log(s) - s @ C @ s / 2` over the slopes s, by coordinate ascent."""
    segment_count, n = len(counts), 0.0
    for count in counts:
        n += count
    for fit in range(len(out)):
        matrix, current, likelihood = cross_products[fit], slopes[fit], -np.inf
        for _ in range(_MAX_SLOPE_SWEEPS):
            sum_of_squares = 0.0
            for i in range(segment_count):
                for j in range(segment_count):
                    sum_of_squares += current[i] * matrix[i, j] * current[j]
            previous, likelihood, scale = likelihood, 0.0, np.sqrt(n / sum_of_squares)
            for i in range(segment_count):
                current[i] *= scale
                likelihood += counts[i] * np.log(current[i])
            if likelihood < previous + _SLOPE_TOLERANCE:
                break
            for i in range(segment_count):
                linear = -matrix[i, i] * current[i]
                for j in range(segment_count):
                    linear += matrix[i, j] * current[j]
                root = np.sqrt(linear**2 + 4 * matrix[i, i] * counts[i])
                current[i] = (root - linear) / (2 * matrix[i, i])
        out[fit] = likelihood


@compile_reduction
def _sum_magnitudes(
    residuals: Floats, bins: Ints, sources: Ints, counts: Floats, sums: Floats
) -> None:
    """Total each fit's absolute residuals by the rows of `bins` that its `sources` index."""
    for fit in range(len(sources)):
        for column, source in enumerate(sources[fit]):
            if source < 0:
                continue
            bin_counts, bin_sums = counts[fit, column], sums[fit, column]
            for row, index in enumerate(bins[source]):
                bin_counts[index] += 1
                bin_sums[index] += abs(residuals[fit, np.uint32(row)])


@compile_reduction
def _count_compressed(
    residuals: Floats, bins: Ints, factors: Floats, counts: Floats, sums_of_squares: Floats
) -> None:
    for fit in range(len(residuals)):
        sum_of_squares = 0.0
        for row in range(residuals.shape[1]):
            residual = residuals[fit, row] * factors[fit, bins[fit, row]]
            sum_of_squares += residual * residual
            position = (residual / (abs(residual) + _COMPRESSION) + 1) * (_DENSITY_BIN_COUNT / 2)
            counts[fit, np.uint32(min(position, _DENSITY_BIN_COUNT - 1))] += 1
        sums_of_squares[fit] = sum_of_squares
