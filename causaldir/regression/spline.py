"""The default regressor: `response ~ s(predictor)` and any covariates, as mgcv fits it."""

import math
from typing import NamedTuple, Self

import numpy as np

from causaldir.core.arrays import AffineTransform, Floats, compute_std
from causaldir.core.errors import DataError
from causaldir.core.sample import Sample
from causaldir.regression.additive import fit_additive
from causaldir.regression.covariate_model import CovariateModel
from causaldir.regression.crossfit import SplineBatchRegressor
from causaldir.regression.settings import MGCV_DEFAULT, Smooth
from causaldir.regression.smooth_design import BASES, SmoothDesign
from causaldir.regression.smoothing_search import MIN_RESIDUAL_DF

_MIN_NOISE_FRACTION = 1e-16  # of the response's standard deviation; an exact fit needs a scale too


class SplineRegressor(NamedTuple):
    """A regression on a smooth of the predictor."""

    smooth: Smooth

    def fit(self, sample: Sample) -> "SplineFit":
        """Fit all the rows of `sample`."""
        return SplineFit(sample, self.smooth)

    def make_batch_regressor(
        self, predictor: Floats, transforms: tuple[AffineTransform, AffineTransform]
    ) -> SplineBatchRegressor:
        """Prepare for resamples of `predictor`; `transforms` standardised it and the response."""
        bs, k, _, knots = self.smooth
        if BASES[bs].is_k_limited_by_data and (distinct_count := len(np.unique(predictor))) < k:
            raise DataError(
                f"The predictor's values differ so much in magnitude that only {distinct_count} "
                f'are distinct after standardisation, but bs="{bs}" needs k={k}. Transform them, '
                'or pass bs="ps".'
            )
        knots = knots and tuple(transforms[0].transform_values(np.array(knots)))
        return SplineBatchRegressor(SmoothDesign(predictor, bs, k, knots=knots))


def make_default_regressors(sample: Sample) -> tuple[SplineRegressor, ...]:
    """Make a regressor with mgcv's default smooth for each direction of `sample`."""
    smooths = (MGCV_DEFAULT.resolve_smooth(variable, []) for variable in sample.variables)
    return tuple(map(SplineRegressor, smooths))


class SplineFit:
    """The fitted additive model of one direction."""

    def __init__(self, sample: Sample, smooth: Smooth) -> None:
        self.smooth = smooth
        self.sample = sample
        self.covariate_model = sample.covariates and CovariateModel.from_covariates(
            sample.covariates
        )
        self.designs = [smooth.get_design(sample.predictor)]
        parametric = absorber = None
        if self.covariate_model:
            self.designs += self.covariate_model.designs
            parametric = self.covariate_model.parametric
            absorber = self.covariate_model.absorber
        self.additive_fit = fit_additive(
            sample.response.values, self.designs, parametric, smooth.criterion, absorber
        )
        self.residuals = self.additive_fit.residuals
        self.edf = max(self.additive_fit.smooth_edf[0], 0.0)

    @property
    def partial_residuals(self) -> Floats:
        """The response minus the covariates' terms, with the mean of the response."""
        return self.additive_fit.first_term + self.residuals + self.sample.response.values.mean()

    @property
    def residual_df(self) -> float:
        """The number of rows, minus the degrees of freedom of the fitted and absorbed terms."""
        absorber = self.covariate_model.absorber if self.covariate_model else None
        model_df = self.additive_fit.coefficient_edf.sum() + (absorber.rank if absorber else 0)
        return max(float(self.sample.n - model_df), MIN_RESIDUAL_DF)

    @property
    def noise_sd(self) -> float:
        """The square root of mgcv's scale estimate."""
        min_sd = _MIN_NOISE_FRACTION * compute_std(self.sample.response.values)
        residual_sd = max(compute_std(self.residuals), min_sd)
        return residual_sd * math.sqrt(self.sample.n / self.residual_df)

    @property
    def absorbed_sd(self) -> float:
        """The standard deviation of the fitted clusters, trend, season and lags, or 0 if none.

        Predictions omit these terms, so they add to the error of a prediction.
        """
        if not (self.covariate_model and self.covariate_model.absorber):
            return 0.0
        reported_terms = self.additive_fit.first_term + self.compute_covariate_terms(self.features)
        return compute_std(self.additive_fit.fitted_values - reported_terms)

    @property
    def features(self) -> Floats:
        """The predictor, the smoothed covariates, and then the columns of the parametric terms."""
        if not (model := self.covariate_model):
            return self.sample.predictor.values[:, None]
        smoothed = (variable.values for variable in model.smoothed_variables)
        return np.column_stack([self.sample.predictor.values, *smoothed, model.parametric])

    def compute_curve(self, grid: Floats) -> Floats:
        """Evaluate the smooth on `grid`, and the bounds two standard errors below and above it."""
        design = self.designs[0]
        size = design.coefficient_count
        columns = design.build_columns(design.basis.evaluate_basis(grid))
        covariance = self.additive_fit.unit_covariance[:size, :size]
        variance = np.abs(((columns @ covariance) * columns).sum(axis=1)) + 1 / len(self.residuals)
        curve = columns @ self.additive_fit.coefficients[:size] + self.sample.response.values.mean()
        return curve + np.outer([0, -2, 2], self.noise_sd * np.sqrt(variance))

    def compute_covariate_terms(self, features: Floats) -> Floats:
        """Compute the terms that `partial_residuals` subtracts, for new rows of `features`."""
        blocks = [
            design.build_columns(design.basis.evaluate_basis(x))
            for design, x in zip(self.designs[1:], features.T[1:], strict=False)
        ]
        parametric = features[:, len(self.designs) :]
        matrix = np.column_stack([*blocks, parametric, np.ones(len(features))])
        coefficients = self.additive_fit.coefficients[self.designs[0].coefficient_count :]
        return matrix @ coefficients - self.sample.response.values.mean()

    def get_model(self) -> Self:
        """Return this fit, which the result converts to a pygam model."""
        return self
