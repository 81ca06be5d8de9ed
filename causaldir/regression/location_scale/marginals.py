"""The model of one column, as predictor and as response, which all its pairs reuse."""

import copy
import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causaldir.core.arrays import Floats, Ints
from causaldir.core.cached_property import cached_property
from causaldir.core.levels import Levels, compute_balance
from causaldir.regression.location_scale.fitting import (
    ModelSearch,
    Penalties,
    ResponseScale,
    SplinePredictor,
    run_searches,
)
from causaldir.regression.location_scale.intervals import (
    apply_soft_clip,
    compute_normal_edges,
    compute_recorded_edges,
    remove_skew,
)
from causaldir.regression.location_scale.kernels import (
    BAND_SHAPE,
    CURVE_COUNT,
    CURVE_PENALTY_ORDER,
    fit_p_spline,
)

# For each spline, the maximum basis dimension and the number of rows that a basis function needs.
_MAX_LOCATION_K, _ROWS_PER_LOCATION_K = 20, 3
_MAX_SCALE_K, _ROWS_PER_SCALE_K = 10, 5
_MAX_CORRECTION_K, _ROWS_PER_CORRECTION_K = 20, 4
_MIN_K = 4  # a cubic spline needs this many
_CORRECTION_ITERATIONS = 4

_NORMALIZATIONS = (0.5, 1.0)
_RANK_WEIGHT = 0.05  # keeps a few knots among values that a long tail has compressed
_CLIP_QUANTILES = (0.03, 0.97)
_POSITION_MARGIN = 0.001  # between the positions and each end of [0, 1]

# These are in units of `Levels.scale`, which is about 4 standard deviations.
_MIN_WIDTH = 1e-6  # intervals are widened to this, so that their probabilities stay accurate
_SOFT_CLIP_LIMIT = 5.0
_MAX_START_VALUE = 2.0  # the least-squares step uses values that are clipped to this
_UNBOUNDED_WIDTH = 100.0  # the width that represents a half-line


class MarginalDistribution(NamedTuple):
    """The distribution of a response without a predictor, after an increasing transformation."""

    normalization: float
    """The weight of the normal scores in the transformation; 0 is the recorded scale."""
    transformed_values: Floats
    """The transformed value of each level."""
    intervals: Floats
    """The lower bound, upper bound and starting value of each level, as three rows."""
    probabilities: Floats
    edf: float


class ColumnModel:
    """The quantities that depend on one column alone, stored by level so rows can be reordered.

    It needs at least 16 rows and 3 distinct values. With covariates a column is only a predictor or
    only a response, so each quantity is computed on first use.
    """

    def __init__(self, levels: Levels) -> None:
        self.levels = levels
        clipped = levels.values.clip(-_MAX_START_VALUE, _MAX_START_VALUE)
        self.std = levels.compute_std(clipped)
        """The standard deviation in units of `levels.scale`, with extreme outliers clipped."""
        self.log_range = math.log((clipped[-1] - clipped[0]) / self.std)
        """The log of the range over `std`: small for a uniform column, large for long tails."""

    @property
    def predictors(self) -> list[SplinePredictor]:
        """The column as a predictor: as recorded and, if it is skewed, log-transformed."""
        codes = self.levels.codes
        location_k = min(_MAX_LOCATION_K, len(codes) // _ROWS_PER_LOCATION_K)
        scale_k = min(_MAX_SCALE_K, max(len(codes) // _ROWS_PER_SCALE_K, _MIN_K))
        dimensions = location_k, scale_k
        return [SplinePredictor(positions, codes, dimensions) for positions in self._positions]

    @cached_property
    def marginals(self) -> tuple[MarginalDistribution, ...]:
        """The column as a response: on the recorded scale, and then with each normalisation."""
        points, edges = _standardize_robustly(self.levels, self.levels.values, self._edges)
        return self._recorded_marginal, *_fit_normalized_marginals(self.levels, points, edges)

    @cached_property
    def costs(self) -> Floats:
        """The negative log density of each level, in the recorded units, plus edf / n."""
        levels, marginal = self.levels, self._recorded_marginal
        gaps = np.diff(levels.values)
        widths = np.concatenate((gaps[:1], np.diff(self._edges), gaps[-1:]))
        densities = marginal.probabilities / np.maximum(widths, _MIN_WIDTH)
        return math.log(levels.scale) + marginal.edf / len(levels.codes) - np.log(densities)

    @cached_property
    def balance_log_odds(self) -> float:
        """The log odds that the column comes from a balanced design, or 0 if that is larger."""
        return compute_balance(self.levels)

    @cached_property
    def log_values(self) -> Floats | None:
        """The levels after `remove_skew`, or None if the column is nearly symmetric."""
        return remove_skew(self.levels)

    def with_codes(self, codes: Ints) -> "ColumnModel":
        """Return a copy whose rows are reordered to `codes`, and which keeps the cached values."""
        reordered = copy.copy(self)
        reordered.levels = self.levels._replace(codes=codes)
        return reordered

    @cached_property
    def _edges(self) -> Floats:
        return compute_recorded_edges(self.levels)

    @cached_property
    def _recorded_marginal(self) -> MarginalDistribution:
        return _correct_marginal(self.levels, _fit_recorded_marginal(self.levels, self._edges))

    @cached_property
    def _positions(self) -> list[Floats]:
        """For each predictor, the positions of the levels in the location and scale splines."""
        levels = self.levels
        rank_term = _RANK_WEIGHT * math.sqrt(12) * levels.ranks
        scale_positions = _scale_to_unit_interval(levels.ranks)
        positions = []
        for values in (levels.values, self.log_values):
            if values is not None:
                (standardized,) = _standardize_robustly(levels, values)
                location_positions = _scale_to_unit_interval(standardized + rank_term)
                positions.append(np.array([location_positions, scale_positions]))
        return positions


def _standardize_robustly(levels: Levels, points: Floats, *others: Floats) -> list[Floats]:
    """Soft-clip and standardise the increasing `points`, and transform `others` identically."""
    low, high = np.interp(_CLIP_QUANTILES, levels.ranks, points)
    clipped = [apply_soft_clip(values, low, high, (high - low) / 2) for values in (points, *others)]
    std = levels.compute_std(clipped[0])
    return [values / std for values in clipped]


def _scale_to_unit_interval(values: Floats) -> Floats:
    """Map the increasing `values` linearly into the interior of [0, 1]."""
    slope = (1 - 2 * _POSITION_MARGIN) / (values[-1] - values[0])
    return (values - values[0]) * slope + _POSITION_MARGIN


def _fit_recorded_marginal(levels: Levels, edges: Floats) -> MarginalDistribution:
    values = levels.values
    bounds = np.concatenate(([2 * values[0] - edges[0]], edges, [2 * values[-1] - edges[-1]]))
    points = apply_soft_clip(values, -_SOFT_CLIP_LIMIT, _SOFT_CLIP_LIMIT, _SOFT_CLIP_LIMIT)
    bounds = apply_soft_clip(bounds, -_SOFT_CLIP_LIMIT, _SOFT_CLIP_LIMIT, _SOFT_CLIP_LIMIT)
    # Ties at either end may be censored, so their intervals are unbounded.
    if levels.counts[0] > 1:
        bounds[0] -= _UNBOUNDED_WIDTH
    if levels.counts[-1] > 1:
        bounds[-1] += _UNBOUNDED_WIDTH
    return _fit_marginal(levels, 0.0, points, bounds)


def _fit_normalized_marginals(
    levels: Levels, points: Floats, edges: Floats
) -> list[MarginalDistribution]:
    scores, score_edges = ndtri(levels.ranks), compute_normal_edges(levels)
    marginals = []
    for weight in _NORMALIZATIONS:
        mixed_points = (1 - weight) * points + weight * scores
        mixed_edges = (1 - weight) * edges + weight * score_edges
        bounds = np.concatenate(
            (mixed_edges[:1] - _UNBOUNDED_WIDTH, mixed_edges, mixed_edges[-1:] + _UNBOUNDED_WIDTH)
        )
        marginals.append(_fit_marginal(levels, weight, mixed_points, bounds))
    return marginals


def _fit_marginal(
    levels: Levels, normalization: float, points: Floats, bounds: Floats
) -> MarginalDistribution:
    """Fit the conditional model with constant curves, so that its bias mostly cancels in a gain."""
    padding = np.maximum(_MIN_WIDTH - (bounds[1:] - bounds[:-1]), 0) / 2
    start_values = points if normalization else points.clip(-_MAX_START_VALUE, _MAX_START_VALUE)
    intervals = np.array([bounds[:-1] - padding, bounds[1:] + padding, start_values])
    constant = SplinePredictor(np.zeros((CURVE_COUNT, len(points))), levels.codes, (0, 0))
    search = ModelSearch([ResponseScale(intervals, np.ones(len(points)))], levels.codes, [constant])
    fit = run_searches([search], Penalties())[0].first
    probabilities = np.empty(len(points))
    probabilities[levels.codes] = fit.probabilities
    return MarginalDistribution(normalization, points, intervals, probabilities, fit.noise_edf)


def _correct_marginal(levels: Levels, marginal: MarginalDistribution) -> MarginalDistribution:
    """Correct the probabilities by a smooth function of rank, fitted by Poisson regression.

    A sharp mode, as at the lower end of a skewed column, is too narrow for the knots of the noise
    density. Without the correction, that misfit would count as a gain from the predictor.
    """
    n = len(levels.codes)
    counts = levels.counts.astype(float)
    expected = marginal.probabilities * (n / marginal.probabilities.sum())
    positions = _scale_to_unit_interval(levels.ranks)
    basis_spec = min(_MAX_CORRECTION_K, n // _ROWS_PER_CORRECTION_K), CURVE_PENALTY_ORDER
    bands = np.empty(BAND_SHAPE)
    log_factors = np.zeros(len(counts))
    smoothing = 0.0
    for _ in range(_CORRECTION_ITERATIONS):
        fitted = expected * np.exp(log_factors)
        weights = np.maximum(counts, fitted / 4)
        working_response = log_factors + (counts - fitted) / weights
        edf, smoothing = fit_p_spline(
            positions, working_response, weights, basis_spec, smoothing, 0, bands, log_factors
        )
    factors = np.exp(log_factors)
    probabilities = marginal.probabilities * factors * (n / (factors @ expected))
    return marginal._replace(probabilities=probabilities, edf=marginal.edf + edf - 1)
