"""The part of scikit-learn's regressor interface that the models in `fits` share."""

from typing import Any, ClassVar, Self

import numpy as np

from causaldir.core.arrays import Floats, compute_std
from causaldir.core.errors import ArgumentError, DataError
from causaldir.formula.new_rows import FeatureReader, accept_frames


class RegressorTags:
    """Declares a regressor to scikit-learn, which is not a dependency."""

    _estimator_type = "regressor"  # which scikit-learn reads before version 1.6

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils  # type: ignore[import-untyped]

        return utils.Tags(
            estimator_type="regressor",
            target_tags=utils.TargetTags(required=True),
            transformer_tags=None,
            regressor_tags=utils.RegressorTags(),
            classifier_tags=None,
        )


class SelfTuningModel(RegressorTags):
    """A model without hyperparameters, whose `fit` selects the smoothness and sets `edf`."""

    _reader: FeatureReader | None = None
    _cloned_attributes: ClassVar[tuple[str, ...]] = ("_reader",)
    edf: float

    def predict(self, X: Any) -> Floats:
        """Predict the response at `X`."""
        raise NotImplementedError

    @accept_frames
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the R-squared of the predictions at `X`, for the response `y`."""
        predictions = self.predict(X)
        response = check_response(y, len(predictions))
        deviations = response - np.average(response, weights=sample_weight)
        errors = np.array([response - predictions, deviations]) / (compute_std(response) or 1.0)
        residual_variance, total_variance = np.average(errors**2, 1, sample_weight)
        return float(1 - residual_variance / total_variance) if total_variance else np.nan

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the hyperparameters, of which there are none."""
        return {}

    def set_params(self, **parameters: Any) -> Self:
        """Raise `ArgumentError` for any parameter."""
        if parameters:
            raise ArgumentError(
                f"{type(self).__name__} selects its own smoothness, and has no parameter "
                f"{next(iter(parameters))!r}. Omit it."
            )
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "edf")

    def __sklearn_clone__(self) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update({name: getattr(self, name) for name in self._cloned_attributes})
        return clone

    def _check_features(self, X: Any, feature_count: int) -> Floats:
        features = np.asarray(X, float)
        features = features.reshape(-1, 1) if features.ndim < 2 else features
        if features.shape[1:] != (feature_count,) or not np.isfinite(features).all():
            raise DataError(
                f"`X` must be finite and have {feature_count} column(s), with the predictor "
                f"first. It has shape {features.shape} and "
                f"{np.count_nonzero(~np.isfinite(features))} non-finite value(s)."
            )
        return features


def check_response(y: Any, row_count: int) -> Floats:
    """Convert `y` to `row_count` finite numbers, or raise `DataError`."""
    response = np.asarray(y, float).ravel()
    if len(response) != row_count or not np.isfinite(response).all():
        raise DataError(
            f"`y` must have one finite value for each of the {row_count:,} rows of `X`. It has "
            f"{len(response):,} values, of which {np.isfinite(response).sum():,} are finite."
        )
    return response
