"""The features of a direction's fit: its likelihood gain, location, scale and noise.

Many directions are processed at once: unless stated otherwise, the first axis of an array is the
direction. The model file stores the features' names and reference values, so any change to one
requires retraining.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from causaldir.core.arrays import Floats
from causaldir.core.levels import Levels, find_levels
from causaldir.methods.combined.column_features import (
    EPSILON,
    ColumnProfile,
    compute_log_correlation_distance,
    expand_rank_polynomials,
)
from causaldir.methods.location_scale.likelihood_ratio import DirectionFit
from causaldir.regression.adjustment import Directions
from causaldir.regression.location_scale.fitting import (
    ConditionalDistribution,
    compute_noise_quantiles,
)

_RANK_GRID = np.linspace(0.02, 0.98, 13)  # the predictor's ranks at which curves are compared
_NOISE_QUANTILE_LEVELS = [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98]
# The highest degrees of the rank polynomials in the test of independence.
_PREDICTOR_DEGREE = 5
_NOISE_DEGREE = 4
_MIN_RESIDUAL_RMS = 1e-9  # a fit with smaller residuals is exact


class FittedDirection(NamedTuple):
    """One direction of a pair, with its fit."""

    predictor: ColumnProfile
    response: ColumnProfile
    fit: DirectionFit
    skew_signs: tuple[float, float]
    """The `ColumnProfile.skew_sign` of the predictor's and the response's covariate residuals."""
    curves: Floats
    """The standardised predictor, the location and the scale, at each rank of `_RANK_GRID`."""

    @classmethod
    def from_fit(cls, pair: Directions[ColumnProfile], fit: DirectionFit) -> Self:
        """Combine the forward direction of `pair` with its `fit`."""
        predictor, response, _ = pair.forward
        predictor_residual, response_residual = pair.residuals
        skew_signs = predictor_residual.skew_sign, response_residual.skew_sign
        curves = _interpolate_curves(predictor, fit.untransformed)
        return cls(predictor, response, fit, skew_signs, curves)


class _PredictorBatch(NamedTuple):
    """The predictors of several directions. The last axis of the first two fields is the row."""

    standardized: Floats
    rank_polynomials: Floats
    degrees: Floats
    """The number of nonzero `rank_polynomials` of each predictor."""

    @classmethod
    def from_profiles(cls, profiles: Sequence[ColumnProfile]) -> Self:
        polynomials = expand_rank_polynomials(profiles, _PREDICTOR_DEGREE)
        degrees = [len(profile.rank_polynomials) for profile in profiles]
        return cls(
            _expand_standardized(profiles), polynomials, np.minimum(degrees, _PREDICTOR_DEGREE)
        )


def extract_fit_features(directions: Sequence[FittedDirection]) -> dict[str, Floats]:
    """Extract the fit features of `directions`, which have equally many rows."""
    profiles, responses, fits, skew_signs, curves = zip(*directions, strict=True)
    n = len(profiles[0].levels.codes)
    predictors = _PredictorBatch.from_profiles(profiles)
    untransformed = [fit.untransformed for fit in fits]
    best = [fit.best.distribution for fit in fits]
    raw_gain, half_normalized_gain, normalized_gain = (
        np.array([fit.scale_gains for fit in fits]).T / n
    )
    log_unexplained = np.log([fit.unexplained_fraction for fit in fits])
    features = {
        "saving": np.array([fit.best.penalized_gain for fit in fits]) / n,
        "saving_plain": raw_gain,
        "saving_normal_scores": normalized_gain,
        "saving_by_transform": half_normalized_gain - raw_gain,
        "unexplained": log_unexplained,
        "reci": log_unexplained - [2 * response.model.log_range for response in responses],
    }
    iccs = np.array(list(map(_compute_noise_iccs, profiles, best)))
    features["noise_shared_in_ties"], features["noise_shared_in_bins"] = iccs.T
    distribution_features = _compute_distribution_features(
        predictors, (untransformed, best), np.array(skew_signs).T
    )
    for index, prefix in enumerate(("", "best_")):
        features |= {prefix + name: values[index] for name, values in distribution_features.items()}
    features |= _compute_slope_features(np.array(curves))
    residuals = np.array([distribution.residuals for distribution in untransformed])
    features |= _compute_residual_features(residuals, predictors)
    features |= _compute_linear_features(predictors.standardized, _expand_standardized(responses))
    return features


def _interpolate_curves(predictor: ColumnProfile, distribution: ConditionalDistribution) -> Floats:
    levels = predictor.levels
    level_rows = np.empty(len(levels.counts), np.intp)
    level_rows[levels.codes] = np.arange(len(levels.codes))
    location = distribution.location.take(level_rows)
    scale = distribution.scale.take(level_rows)
    curves = predictor.standardized, location, scale
    return np.array([np.interp(_RANK_GRID, levels.ranks, curve) for curve in curves])


def _compute_distribution_features(
    predictors: _PredictorBatch,
    groups: Sequence[Sequence[ConditionalDistribution]],
    skew_signs: Floats,
) -> dict[str, Floats]:
    """Compute features of shape (group, direction). Each of `groups` has a model per direction."""
    models = [model for group in groups for model in group]
    shape = len(groups), len(groups[0]), -1
    edf = np.array([model.location_edf for model in models]).reshape(shape[:2])
    location = _center_rows(np.array([model.location for model in models]).reshape(shape))
    log_scale = _center_rows(np.log([model.scale for model in models]).reshape(shape))
    noise_ranks = np.array([model.noise_ranks for model in models]).reshape(shape)
    bin_probabilities = np.array([model.bin_probabilities for model in models])
    quantiles = compute_noise_quantiles(bin_probabilities, _NOISE_QUANTILE_LEVELS)
    q02, q10, q25, q50, q75, q90, q98 = quantiles.T.reshape(-1, *shape[:2])

    predictor_sign, response_sign = skew_signs
    predictor_ranks = predictors.rank_polynomials[:, 0]
    location_std = np.sqrt(_compute_mean_product(location, location) + 1e-12)
    linearity = _compute_mean_product(location, predictors.standardized) / location_std
    scale_location_covariance = _compute_mean_product(log_scale, location)
    noise_skewness = (q90 + q10 - 2 * q50) / (q90 - q10)
    dependence = [_compute_dependence(predictors, ranks) for ranks in noise_ranks]
    return {
        "edf": edf,
        "curvature": np.log(1.001 - linearity**2),
        "spread_varies": np.sqrt(_compute_mean_product(log_scale, log_scale)),
        "spread_with_centre": response_sign * scale_location_covariance / location_std,
        "spread_with_cause": predictor_sign * _compute_mean_product(log_scale, predictor_ranks),
        "noise_skew": np.abs(noise_skewness),
        "noise_skew_with_effect": response_sign * noise_skewness,
        "noise_tails": np.log((q98 - q02) / (q75 - q25)),
        "noise_short_tail": np.minimum(q10 - q02, q98 - q90) / (q90 - q10),
        "noise_dependence": np.log(np.array(dependence) + 0.1),
    }


def _compute_slope_features(curves: Floats) -> dict[str, Floats]:
    """Compute the covariances of the log slope and the log scale with the predictor's sparsity.

    If the mechanism is independent of the cause's distribution, neither depends on its density.
    """
    x, location, scale = curves.swapaxes(0, 1)
    dx = np.diff(x) + EPSILON
    dy = np.abs(np.diff(location))
    mean_slope = dy.sum(axis=1) / dx.sum(axis=1)
    slopes = dy / dx + 0.01 * mean_slope[:, None] + 1e-9
    log_slope, log_dx, log_scale = _center_rows(np.log([slopes, dx, scale[:, 1:] + scale[:, :-1]]))
    return {
        "slope_varies": np.sqrt(_compute_mean_product(log_slope, log_slope)),
        "slope_where_sparse": _compute_mean_product(log_slope, log_dx),
        "spread_where_sparse": _compute_mean_product(log_scale, log_dx),
    }


def _compute_residual_features(residuals: Floats, predictors: _PredictorBatch) -> dict[str, Floats]:
    """Compute features of the least-squares `residuals`, which are the additive-noise model's.

    The residuals of an exact fit are overwritten with the predictor's standardised ranks.
    """
    rms = np.sqrt(_compute_mean_product(residuals, residuals))
    is_exact = rms < _MIN_RESIDUAL_RMS
    residuals[is_exact] = predictors.rank_polynomials[is_exact, 0]
    rms[is_exact] = 1.0
    residual_levels = list(map(find_levels, residuals))
    ranks = np.array([levels.ranks.take(levels.codes) for levels in residual_levels])
    dependence = _compute_dependence(predictors, ranks)
    standardized = residuals / rms[:, None]
    squares = standardized**2
    return {
        "residual_dependence": np.log(dependence + 0.1),
        "residual_dependence_by_row": (dependence - 1) / residuals.shape[1],
        "residual_from_normal": np.array(list(map(_compute_nonnormality, residual_levels))),
        "residual_skewness": np.arcsinh(np.abs(_compute_mean_product(squares, standardized))),
        "residual_kurtosis": np.log(_compute_mean_product(squares, squares)),
    }


def _compute_linear_features(x: Floats, y: Floats) -> dict[str, Floats]:
    """Compute higher moments of a linear fit (Dodge and Rousson 2001; Hyvarinen and Smith 2013)."""
    correlation = _compute_mean_product(x, y)
    residuals = (y - correlation[:, None] * x) / np.sqrt(1.0001 - correlation**2)[:, None]
    squares = residuals**2
    return {
        "line_skewness": np.arcsinh(np.abs(_compute_mean_product(squares, residuals))),
        "line_kurtosis": np.log(_compute_mean_product(squares, squares) + EPSILON),
        "line_cokurtosis": np.log(_compute_mean_product(squares, x**2) + EPSILON),
        "line_tanh": correlation * _compute_mean_product(x, np.tanh(y)),
    }


def _compute_dependence(predictors: _PredictorBatch, ranks: Floats) -> Floats:
    """Compute a chi-square statistic of independence, divided by its degrees of freedom.

    It correlates the rank polynomials of `predictors` with Legendre polynomials of `ranks`.
    """
    direction_count, n = ranks.shape
    legendre = np.empty((direction_count, _NOISE_DEGREE, n))
    linear, quadratic, cubic, quartic = legendre.swapaxes(0, 1)
    np.subtract(2 * ranks, 1, out=linear)
    np.square(linear, out=quadratic)
    np.multiply(linear, quadratic - 0.6, out=cubic)
    np.multiply(quadratic, quadratic - 6 / 7, out=quartic)
    sums_of_squares = n * _compute_mean_product(legendre, legendre) - legendre.sum(axis=2) ** 2 / n
    products = predictors.rank_polynomials @ legendre.swapaxes(1, 2)
    statistics = products**2 / (sums_of_squares[:, None] + 1e-9)
    return statistics.sum(axis=(1, 2)) / (_NOISE_DEGREE * predictors.degrees)


def _compute_noise_iccs(
    predictor: ColumnProfile, distribution: ConditionalDistribution
) -> list[float]:
    """Compute the noise ranks' intraclass correlation in the levels and bins of `predictor`."""
    levels, groups = predictor.levels, predictor.histogram.level_groups
    centered = _center_rows(distribution.noise_ranks)
    level_sums, total_ss = np.bincount(levels.codes, centered), float(centered @ centered)
    group_sums, group_counts = np.bincount(groups, level_sums), np.bincount(groups, levels.counts)
    is_occupied = group_counts > 0
    return [
        _compute_icc(level_sums, levels.counts, total_ss),
        _compute_icc(group_sums[is_occupied], group_counts[is_occupied], total_ss),
    ]


def _compute_icc(group_sums: np.ndarray, group_counts: np.ndarray, total_ss: float) -> float:
    """Compute the intraclass correlation of centred values, by one-way analysis of variance."""
    n, group_count = int(group_counts.sum()), len(group_counts)
    if not 1 < group_count < n - 2:
        return 0.0
    between_ss = float(group_sums**2 @ (1 / group_counts))
    within_variance = max((total_ss - between_ss) / (n - group_count), 1e-4)
    f_statistic = between_ss / (group_count - 1) / within_variance
    return (f_statistic - 1) / (f_statistic - 1 + n / group_count)


def _compute_nonnormality(levels: Levels) -> float:
    return compute_log_correlation_distance(levels, levels.values, ndtri(levels.ranks))


def _expand_standardized(profiles: Sequence[ColumnProfile]) -> Floats:
    """Return the standardised value of each row, for each of `profiles`."""
    return np.array([profile.standardized.take(profile.levels.codes) for profile in profiles])


def _center_rows(values: Floats) -> Floats:
    return values - values.sum(axis=-1, keepdims=True) / values.shape[-1]


def _compute_mean_product(a: Floats, b: Floats) -> Floats:
    """Compute the mean of `a * b` along the last axis."""
    return (a[..., None, :] @ b[..., None])[..., 0, 0] / a.shape[-1]
