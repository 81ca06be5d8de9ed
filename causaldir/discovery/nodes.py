"""The encoding of a column as a predictor and as a response of the regressions of a graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtr, ndtri

from causaldir.core.arrays import Floats, Ints, standardize_values
from causaldir.core.levels import MAX_RATING_LEVELS, Levels, find_levels
from causaldir.independence.products import MAX_STANDARDIZED
from causaldir.regression.bases.cubic import CubicRegressionSpline

Projection = Callable[[Floats], Floats]
"""Returns the residuals of each column of a matrix on the covariates."""

_KNOT_COUNTS = {0: 5, 150: 6, 800: 8}  # of a predictor's spline, by the minimum row count
_RANK_WEIGHT = 0.4  # of the ranks in a spline's argument, so that a skewed column has even knots
_MIN_NORM = 1e-4  # a unit column with a smaller residual norm is in the span of the earlier ones
_SEGMENT_BOUNDS = np.array([-np.inf, -1.5, -0.75, 0, 0.75, 1.5, np.inf])  # in normal scores
_QUANTILES_PER_CUBE_ROOT = 1.6  # of the row count, in the estimate of a marginal distribution
_MIN_QUANTILE_GAP = 1e-9  # in standard deviations
SCALE_BIN_COUNT = 12


class Transformation(NamedTuple):
    """A basis for the increasing transformations of a column, which are linear in segments."""

    ramps: Floats
    """One column for each segment: it rises with the normal score there, and is flat elsewhere."""
    counts: Floats
    """The number of rows in each segment."""
    log_jacobian: float
    """Of the map from the column to its normal scores, less one for each fitted quantile."""


class Node(NamedTuple):
    """A complete column. Its matrices have one row for each observation, net of any covariates."""

    linear: Floats
    """The standardised values, or orthonormal contrasts of the levels of a nominal column."""
    scores: Floats
    """The normal scores, or the same contrasts."""
    curves: Floats
    """Orthonormal splines that are orthogonal to `linear`, from the smoothest to the roughest."""
    response: Floats
    """The values with their ties broken, or `scores` if the column is discrete."""
    covariate_fit: Floats
    """The part of the first column of `response` that the covariates explained."""
    transformation: Transformation | None
    """None if the column is discrete."""
    levels: Levels
    is_nominal: bool

    @property
    def basis(self) -> Floats:
        """The columns that span every fitted function of the node."""
        return np.hstack([self.linear, self.curves])

    @property
    def scale_bins(self) -> Ints:
        """The bin of each row, for a noise scale that depends on this node."""
        return (self.levels.ranks * SCALE_BIN_COUNT).astype(np.uint8)[self.levels.codes]


def center_columns(matrix: Floats) -> Floats:
    """Subtract the mean of each column. This is the `Projection` without covariates."""
    return matrix - matrix.mean(axis=0)


def encode_node(
    values: Floats, is_nominal: bool, project: Projection, rng: np.random.Generator
) -> Node:
    """Encode `values`, which are complete and not constant."""
    levels = find_levels(values)
    if is_nominal:
        indicators = levels.codes[:, None] == np.arange(1, len(levels.counts))
        linear = scores = orthonormalize_columns(indicators.astype(float))
        curves = linear[:, :0]
    else:
        linear = standardize_values(values)[:, None]
        scores = compute_normal_scores(levels)[:, None]
        curves = _build_curves(linear[:, 0], levels)
    response, transformation = scores, None
    if not is_nominal and len(levels.counts) > MAX_RATING_LEVELS:
        response = standardize_values(_break_ties(levels, rng))[:, None]
        transformation = _build_transformation(response[:, 0], project)
    adjusted = project(response)
    return Node(
        project(linear),
        project(scores),
        project(curves) if curves.size else curves,
        adjusted,
        (response - adjusted)[:, 0],
        transformation,
        levels,
        is_nominal,
    )


def compute_normal_scores(levels: Levels) -> Floats:
    """Compute the standardised normal score of the mid-rank of each row."""
    return standardize_values(ndtri(levels.ranks)[levels.codes])


def orthonormalize_columns(matrix: Floats) -> Floats:
    """Apply Gram-Schmidt after a constant column. The columns that remain have variance 1."""
    centered = center_columns(matrix)
    orthonormal, triangle = np.linalg.qr(centered / np.linalg.norm(centered, axis=0))
    diagonal = np.diag(triangle)
    is_independent = np.abs(diagonal) > _MIN_NORM
    return (orthonormal * np.sign(diagonal))[:, is_independent] * len(matrix) ** 0.5


def _build_curves(standardized: Floats, levels: Levels) -> Floats:
    """Build a cubic regression spline in its Demmler-Reinsch form, without the linear term."""
    n = len(standardized)
    knot_count = max(count for min_rows, count in _KNOT_COUNTS.items() if n >= min_rows)
    knot_count = min(knot_count, len(levels.counts))
    if knot_count < CubicRegressionSpline.min_k:
        return np.empty((n, 0))
    clipped = standardized.clip(-MAX_STANDARDIZED, MAX_STANDARDIZED)
    argument = (1 - _RANK_WEIGHT) * (clipped - clipped.min()) / np.ptp(clipped)
    argument += _RANK_WEIGHT * levels.ranks[levels.codes]
    knots = None
    if len(levels.counts) > MAX_RATING_LEVELS:
        knots = tuple(np.linspace(argument.min(), argument.max(), knot_count))
    spline = CubicRegressionSpline(argument, knot_count, knots)
    design = spline.evaluate_basis(argument).to_dense(len(spline.expansion)) @ spline.expansion
    _, vectors = eigh(spline.penalty, design.T @ design + _MIN_NORM * np.eye(knot_count))
    # The first two vectors span the null space of the penalty: the constant and the argument.
    columns = np.column_stack([standardized, design @ vectors[:, 2:], argument])
    return orthonormalize_columns(columns)[:, 1 : len(levels.counts) - 1]


def _break_ties(levels: Levels, rng: np.random.Generator) -> Floats:
    """Spread tied values uniformly over their rounding interval, so that they have a density."""
    gaps = np.diff(levels.values)
    widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) * (levels.counts > 1)
    offsets = rng.uniform(-0.5, 0.5, len(levels.codes))
    return levels.values[levels.codes] + widths[levels.codes] * offsets


def _build_transformation(values: Floats, project: Projection) -> Transformation:
    """Map `values` to normal scores by interpolating a few quantiles, and split those in ramps."""
    n = len(values)
    quantile_count = round(_QUANTILES_PER_CUBE_ROOT * n ** (1 / 3))
    extreme_score = -ndtri(0.5 / n)
    knot_scores = np.linspace(-extreme_score, extreme_score, quantile_count)
    quantiles = np.quantile(values, ndtr(knot_scores), method="hazen")
    quantiles += _MIN_QUANTILE_GAP * np.arange(quantile_count)
    scores = np.interp(values, quantiles, knot_scores)
    slopes = np.diff(knot_scores) / np.diff(quantiles)
    log_jacobian = np.log(slopes)[np.searchsorted(quantiles[1:-1], values)].sum()
    counts = np.histogram(scores, _SEGMENT_BOUNDS)[0].astype(float)
    ramps = scores[:, None].clip(_SEGMENT_BOUNDS[:-1], _SEGMENT_BOUNDS[1:])[:, counts > 0]
    return Transformation(project(ramps), counts[counts > 0], log_jacobian - quantile_count)
