"""A user-supplied regressor: a pygam model, or anything with scikit-learn's `fit` and `predict`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from causaldir.core.arrays import AffineTransform, Floats, Ints
from causaldir.core.errors import DataError
from causaldir.core.sample import Sample
from causaldir.core.sampling import make_generator
from causaldir.formula.new_rows import FeatureReader
from causaldir.regression.adjustment import fit_with_covariates
from causaldir.regression.frame_estimator import FrameEstimator, clone_estimator, is_pygam
from causaldir.regression.model_interface import SelfTuningModel

# Ye's degrees of freedom are estimated from refits with noise added to the response.
_PERTURBATION_COUNT = 4
_PERTURBATION_SIZE = 0.6  # in standard deviations of the residuals
_PERTURBATION_STREAM = 4  # identifies the random stream
_MIN_RESIDUAL_SD = 1e-6  # so that an exact fit is perturbed too


class Estimator(NamedTuple):
    """A user's model, whose only feature is the predictor, in its original units."""

    template: Any
    seed: int

    def fit(self, sample: Sample) -> "EstimatorFit":
        """Fit all the rows, after the additive model has removed any covariates' terms."""
        return EstimatorFit(sample, self.fit_copy)

    def make_batch_regressor(
        self, predictor: Floats, transforms: tuple[AffineTransform, AffineTransform]
    ) -> "EstimatorBatchRegressor":
        """Prepare for resamples whose predictor and response were standardised by `transforms`."""
        return EstimatorBatchRegressor(self, *transforms)

    def fit_copy(self, x: Floats, y: Floats) -> Any:
        """Fit a copy of `template`."""
        model = clone_estimator(self.template)
        model.fit(x[:, None].copy(), y.copy())
        return model


class EstimatorFit:
    """A user's model, fitted in one direction."""

    def __init__(self, sample: Sample, fit_model: Callable[[Floats, Floats], Any]) -> None:
        predictor = sample.predictor.values
        additive = fit_with_covariates(sample) if sample.covariates else None
        self.partial_residuals = additive.partial_residuals if additive else sample.response.values
        self._sample, self._additive = sample, additive
        self._model = model = fit_model(predictor, self.partial_residuals)
        self.residuals = self.partial_residuals - _predict_response(model, predictor)
        self.edf = None
        if is_pygam(model) or isinstance(model, SelfTuningModel):
            self.edf = float(model.statistics_["edof"]) - 1

    def compute_curve(self, grid: Floats) -> Floats:
        """Compute the predictions on `grid`, with a confidence band of zero width."""
        return np.tile(_predict_response(self._model, grid), (3, 1))

    def get_model(self) -> Any:
        """Return the fitted copy of the model, with methods that also read frames."""
        model, reader = self._model, FeatureReader.from_sample(self._sample)
        if additive := self._additive:
            reader = reader._replace(compute_offset=additive.compute_covariate_terms)
            if is_pygam(model) and hasattr(model, "prediction_intervals"):
                scale = model.statistics_["scale"]  # predictions omit the absorbed terms
                model.distribution.scale = math.hypot(scale, additive.absorbed_sd)
        return FrameEstimator(model, reader)


class EstimatorBatchRegressor(NamedTuple):
    """The counterpart of `SplineBatchRegressor` for a user's model."""

    estimator: Estimator
    x_transform: AffineTransform
    y_transform: AffineTransform

    def compute_residuals(self, x: Floats, y: Floats, units: Ints, folds: int) -> Floats:
        """Compute the out-of-fold residuals, or the in-sample residuals if `folds` is 1."""
        residuals = np.empty(y.shape)
        for i, row_folds in enumerate(np.broadcast_to(units % folds, x.shape)):
            predictor = self.x_transform.restore_values(x[i])
            response = self.y_transform.restore_values(y[i])
            for fold in np.unique(row_folds):
                is_test = row_folds == fold
                is_train = ~is_test if folds > 1 else is_test
                model = self.estimator.fit_copy(predictor[is_train], response[is_train])
                predictions = _predict_response(model, predictor[is_test])
                residuals[i, is_test] = response[is_test] - predictions
        return residuals / self.y_transform.scale

    def compute_residuals_and_edf(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Compute the in-sample residuals, and Ye's (1998) edf: the fit's sensitivity to `y`."""
        n = y.shape[1]
        units = np.zeros(1, int)
        rng = make_generator(self.estimator.seed, _PERTURBATION_STREAM)
        residuals = self.compute_residuals(x, y, units, 1)
        noise_sd = _PERTURBATION_SIZE * residuals.std(axis=1).clip(min=_MIN_RESIDUAL_SD)
        edf_estimates = []
        for signs in rng.choice([-1.0, 1.0], (_PERTURBATION_COUNT, n)):
            change = self.compute_residuals(x, y + np.outer(noise_sd, signs), units, 1) - residuals
            edf_estimates.append(n - change @ signs / noise_sd)
        return residuals, np.mean(edf_estimates, axis=0)


def _predict_response(model: Any, x: Floats) -> Floats:
    predictions = np.asarray(model.predict(x[:, None].copy()), float).ravel()
    if len(predictions) != len(x) or not np.isfinite(predictions).all():
        raise DataError(
            f"`regressor` ({type(model).__name__}) must predict one finite number for each row, "
            "including rows outside the range of its training data."
        )
    return predictions
