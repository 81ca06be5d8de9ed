"""The location-scale fit of one direction, as a predictive model."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError
from causaldir.core.sample import MIN_ROWS, Sample
from causaldir.core.sampling import Sampling
from causaldir.core.validation import check_fraction, check_list
from causaldir.formula.new_rows import FeatureReader, accept_frames
from causaldir.formula.pair import check_row_count, check_smoothable
from causaldir.methods.location_scale.likelihood_ratio import (
    fit_forward_directions,
    get_column_models,
)
from causaldir.regression.adjustment import fit_with_covariates
from causaldir.regression.banded import evaluate_b_splines
from causaldir.regression.location_scale.fitting import ConditionalDistribution, SplinePredictor
from causaldir.regression.location_scale.marginals import ColumnModel
from causaldir.regression.model_interface import SelfTuningModel, check_response

_SLOPE_INTERVAL_COUNT = 20  # extrapolation uses the slope over the outer 1/20 of the range


class LocationScaleModel(SelfTuningModel):
    """response = location(predictor) + scale(predictor) * noise, after the selected transform.

    `X` is a frame with the user's columns, or an array as in pygam: feature 0 is the predictor
    and, with `adjust`, the smoothed covariates follow, and then the parametric columns.
    """

    _cloned_attributes = ("_reader", "_template", "_feature_count")

    def __init__(self, sample: Sample) -> None:
        self._reader = FeatureReader.from_sample(sample)
        self._template = sample  # `fit` takes the names and the covariates' terms from it
        self._fit_sample(sample)

    @accept_frames
    def fit(self, X: Any, y: Any) -> Self:
        """Fit the same terms to new rows, which are taken as independent."""
        features = self._check_features(X, self._feature_count)
        self._fit_sample(_replace_rows(self._template, features, check_response(y, len(features))))
        return self

    def _fit_sample(self, sample: Sample) -> None:
        pair = get_column_models(sample, ColumnModel)
        predictor, response, _ = pair.forward
        selected = fit_forward_directions([pair])[0].best
        level_rows = np.unique(predictor.levels.codes, return_index=True)[1]
        self._additive = fit_with_covariates(sample) if sample.covariates else None
        self.edf = selected.edf
        self._distribution = selected.distribution
        self._marginal = selected.marginal
        self._response_levels = response.levels
        self._feature_count: int = self._additive.features.shape[1] if self._additive else 1
        # The location, the scale and the error are evaluated at the predictor's distinct values.
        self._predictor_values = sample.predictor.values[level_rows]
        self._location = selected.distribution.location[level_rows]
        self._scale = selected.distribution.scale[level_rows]
        self._location_error = _compute_location_errors(selected.predictor, selected.distribution)
        self._predictor_codes = predictor.levels.codes

    @property
    def statistics_(self) -> dict[str, float]:
        """The statistics of the fit, under pygam's names."""
        return {
            "edof": self.edf,
            "n_samples": len(self._response_levels.codes),
            "m_features": self._feature_count,
        }

    @accept_frames
    def predict(self, X: Any) -> Floats:
        """Predict the median of the response at `X`."""
        predictor, covariate_terms = self._split_features(X)
        return (self.quantiles(predictor, [0.5]) + covariate_terms)[:, 0]

    @accept_frames
    def prediction_intervals(self, X: Any, width: float = 0.95, quantiles: Any = None) -> Floats:
        """Predict quantiles of the response at `X`, with one column for each.

        Predictions omit any clusters, trend, season and lags, which widen the intervals as an
        independent normal error would.
        """
        levels = _resolve_quantile_levels(width, quantiles)
        predictor, covariate_terms = self._split_features(X)
        bounds = self.quantiles(predictor, levels)
        if self._additive and (absorbed_sd := self._additive.absorbed_sd):
            median, z = self.quantiles(predictor, [0.5]), ndtri(levels)
            bounds = median + np.sign(z) * np.hypot(bounds - median, z * absorbed_sd)
        return bounds + covariate_terms

    @accept_frames
    def confidence_intervals(self, X: Any, width: float = 0.95, quantiles: Any = None) -> Floats:
        """Compute intervals for the median, treating the scale and covariate terms as known."""
        levels = _resolve_quantile_levels(width, quantiles)
        predictor, covariate_terms = self._split_features(X)
        return self._compute_median_bounds(predictor, levels) + covariate_terms

    @accept_frames
    def partial_dependence(
        self, term: int, X: Any = None, width: float | None = None, quantiles: Any = None
    ) -> Any:
        """Compute the predictor's term of the median, centred on the mean of the response.

        With `width` or `quantiles`, return its confidence interval too.
        """
        grid = self.generate_X_grid(term)
        predictor = self._check_features(grid if X is None else X, self._feature_count)[:, 0]
        response = self._response_levels
        mean = response.center + response.scale * response.compute_mean(response.values)
        curve = self.quantiles(predictor, [0.5])[:, 0] - mean
        if width is None and quantiles is None:
            return curve
        levels = _resolve_quantile_levels(width, quantiles)
        return [curve, self._compute_median_bounds(predictor, levels) - mean]

    def generate_X_grid(self, term: int, n: int = 100) -> Floats:
        """Generate `n` evenly spaced values of the predictor, with the other features at 0."""
        if term != 0:
            raise ArgumentError(
                f"A location-scale model has only term 0, the predictor, but term={term!r}."
            )
        predictor = np.linspace(self._predictor_values[0], self._predictor_values[-1], n)
        return np.pad(predictor[:, None], ((0, 0), (0, self._feature_count - 1)))

    def quantiles(self, cause: Floats, levels: list[float]) -> Floats:
        """Compute the response's quantiles at the predictor values `cause`, one column per level.

        They exclude the covariate terms.
        """
        scale = np.interp(cause, self._predictor_values, self._scale)
        noise = np.outer(scale, self._distribution.compute_noise_quantiles(levels))
        return self._invert_transform(self._compute_location(cause)[:, None] + noise)

    def _compute_median_bounds(self, predictor: Floats, levels: list[float]) -> Floats:
        scale = np.interp(predictor, self._predictor_values, self._scale)
        error = np.interp(predictor, self._predictor_values, self._location_error)
        noise_median = self._distribution.compute_noise_quantiles([0.5])
        median = self._compute_location(predictor) + scale * noise_median
        return self._invert_transform(median[:, None] + np.outer(error, ndtri(levels)))

    def _compute_location(self, predictor: Floats) -> Floats:
        """Interpolate the location at `predictor`, and extrapolate it linearly beyond the data."""
        values = self._predictor_values
        clipped = predictor.clip(values[0], values[-1])
        excess = predictor - clipped
        step = np.sign(excess) * np.ptp(values) / _SLOPE_INTERVAL_COUNT
        location = np.interp(clipped, values, self._location)
        rise = location - np.interp(clipped - step, values, self._location)
        return location + rise * np.abs(excess) * _SLOPE_INTERVAL_COUNT / np.ptp(values)

    def _invert_transform(self, curves: Floats) -> Floats:
        """Map `curves` from the transformed scale to the units of the response."""
        points, response = self._marginal.transformed_values, self._response_levels
        values = np.interp(curves, points, response.values)
        if not self._marginal.normalization:  # extrapolate, except beyond a tied extreme value
            excess = curves - np.clip(curves, points[0], points[-1])
            extreme_counts = response.counts[np.where(excess < 0, 0, -1)]
            values += np.where(extreme_counts == 1, excess, 0.0)
        return response.center + response.scale * values

    def _split_features(self, X: Any) -> tuple[Floats, Floats | float]:
        """Return the predictor of `X`, and the sum of its covariate terms as a column."""
        features = self._check_features(X, self._feature_count)
        if not self._additive:
            return features[:, 0], 0.0
        return features[:, 0], self._additive.compute_covariate_terms(features)[:, None]

    def __repr__(self) -> str:
        return f"LocationScaleModel({f'edf={self.edf:.2f}' if hasattr(self, 'edf') else ''})"


class LocationScaleFit:
    """The same fit that the likelihood ratio uses for the forward direction of a sample."""

    def __init__(self, sample: Sample) -> None:
        self._model = model = LocationScaleModel(sample)
        self.edf, additive = model.edf, model._additive
        self.partial_residuals = additive.partial_residuals if additive else sample.response.values
        medians = model.quantiles(model._predictor_values, [0.5])[:, 0]
        self.residuals = self.partial_residuals - medians[model._predictor_codes]

    def compute_curve(self, grid: Floats) -> Floats:
        """Compute the median and the 95% prediction interval at `grid`, as three rows."""
        return self._model.quantiles(grid, [0.5, 0.025, 0.975]).T

    def get_model(self) -> LocationScaleModel:
        """Return the model that a result exposes in `fits`: a copy, since users may refit it."""
        return copy.copy(self._model)


class LocationScaleRegressor:
    """The regressor with a smooth location and a smooth scale."""

    fit = LocationScaleFit


def _replace_rows(sample: Sample, features: Floats, response: Floats) -> Sample:
    """Build a sample of independent rows with the terms of `sample`, except the absorbed ones."""
    n = len(response)
    check_row_count(np.ones(n, bool), MIN_ROWS, "`X` and `y`")
    covariates = sample.covariates if features.shape[1] > 1 else None
    if covariates:
        smooths = [
            smooth._replace(variable=replace(smooth.variable, values=values))
            for smooth, values in zip(covariates.smooths, features.T[1:], strict=False)
        ]
        parametric = features[:, 1 + len(smooths) :]
        covariates = replace(
            covariates, parametric=parametric, smooths=smooths, absorbed=None, linear_terms={}
        )
    x = check_smoothable(replace(sample.predictor, values=features[:, 0].copy()))
    y = check_smoothable(replace(sample.response, values=response.copy()))
    return Sample(x, y, covariates, Sampling(n), np.arange(n))


def _resolve_quantile_levels(width: float | None, quantiles: Any) -> list[float]:
    """Return `quantiles` if it is set, and otherwise the ends of the central interval `width`."""
    if quantiles is not None:
        return [check_fraction("quantiles", level) for level in check_list("quantiles", quantiles)]
    tail = (1 - check_fraction("width", width)) / 2
    return [tail, 1 - tail]


def _compute_location_errors(
    predictor: SplinePredictor, distribution: ConditionalDistribution
) -> Floats:
    """Compute the location's standard error at each level, from the Bayesian covariance."""
    k = predictor.basis_dimensions[0]
    basis = evaluate_b_splines(predictor.positions[0] * (k - 3), k - 3).to_dense(k)
    weights = np.bincount(predictor.codes, distribution.location_weights)
    differences = np.diff(np.eye(k), 2, 0)
    penalty = distribution.location_smoothing * differences.T @ differences
    precision = (basis.T * weights) @ basis + penalty
    return np.sqrt(np.abs(((basis @ np.linalg.pinv(precision)) * basis).sum(axis=1)))
