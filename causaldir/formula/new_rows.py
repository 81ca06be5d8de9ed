"""The arguments of a fitted model's methods, computed from a frame of new rows."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, NamedTuple, Self

import numpy as np

from causaldir.core.arrays import Floats, Mask
from causaldir.core.errors import DataError
from causaldir.core.sample import Sample
from causaldir.formula.columns import convert_to_numbers
from causaldir.formula.dataset import Dataset, convert_to_series

# The names that pygam and scikit-learn use. Each tuple holds prefixes or suffixes.
_SUPERVISED_METHODS = ("fit", "score")  # the response follows `X`, whatever their names
_PREDICTION_METHODS = ("predict", "confidence_intervals", "sample")  # in units of the response
_ROW_PARAMETERS = ("weights", "sample_weight", "exposure", "groups")  # one value for each row


class _Rows(NamedTuple):
    """The complete rows of a frame."""

    features: Floats
    response: Floats | None
    offset: Floats | None
    """The part of the response that the covariates explain, if the model itself omits them."""
    is_complete: Mask

    def restore_rows(self, result: Any, is_prediction: bool) -> Any:
        """Give each array in `result` a row for every row of the frame, NaN if it is incomplete."""
        if type(result) in (list, tuple):  # only the first is the prediction, as with `return_std`
            return type(result)(
                self.restore_rows(item, is_prediction and i == 0) for i, item in enumerate(result)
            )
        if not isinstance(result, np.ndarray) or result.shape[:1] != self.features.shape[:1]:
            return result
        if is_prediction and self.offset is not None:
            result = (result.T + self.offset).T
        if self.is_complete.all():
            return result
        padded = np.full((len(self.is_complete), *result.shape[1:]), np.nan)
        padded[self.is_complete] = result
        return padded


class FeatureReader(NamedTuple):
    """Computes the predictor, the smoothed covariates and the parametric columns, in that order."""

    response_transform: Any
    smooth_transforms: list[Any]
    parametric_transform: Any = None
    parametric_names: Sequence[str] = ()
    compute_offset: Callable[[Floats], Floats] | None = None
    """For a model of the predictor alone, computes the covariates' terms from all the features."""

    @classmethod
    def from_sample(cls, sample: Sample) -> Self:
        """Create the reader for a model that was fitted to `sample`."""
        response, smooths = sample.response.transform, [sample.predictor.transform]
        if not (covariates := sample.covariates):
            return cls(response, smooths)
        smooths += [smooth.variable.transform for smooth in covariates.smooths]
        return cls(response, smooths, covariates.transform, covariates.column_names)

    def call_method(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call the bound `method`, with its `X` replaced by the features if it is a frame.

        `y` is read from `X` if it is omitted. Incomplete rows are excluded, and are NaN in any
        result that has a value for each row. Arrays are passed unchanged.
        """
        arguments: dict[Any, Any] = dict(enumerate(args)) | kwargs
        if not any(map(_is_frame, arguments.values())):
            return method(*args, **kwargs)
        name = getattr(method, "__name__", "")
        parameters = list(inspect.signature(method).parameters)
        keys = [*range(len(args)), *parameters[len(args) :], "y"]  # of `arguments`, by position
        key_by_parameter = dict(zip(parameters, keys, strict=False)) | {key: key for key in kwargs}
        x_position = parameters.index("X") if "X" in parameters else 0
        x_key, y_key = keys[x_position : x_position + 2]

        rows = None
        if _is_frame(X := arguments.get(x_key)):
            y = None
            if name in _SUPERVISED_METHODS or parameters[x_position + 1 :][:1] == ["y"]:
                y = X if arguments.get(y_key) is None else arguments[y_key]
            rows = self._read_rows(X, y)
            arguments[x_key] = rows.features
            if y is not None:
                arguments[y_key] = rows.response
            for parameter, key in key_by_parameter.items():
                if parameter.endswith(_ROW_PARAMETERS) and np.ndim(arguments.get(key, 0)):
                    weights = _check_length(parameter, arguments[key], len(rows.is_complete))
                    arguments[key] = weights[rows.is_complete]
        if (target := arguments.get(key := key_by_parameter.get("sample_at_X"))) is not None:
            rows = self._read_rows(target, None) if _is_frame(target) else None
            arguments[key] = rows.features if rows else target

        is_coefficient_draw = arguments.get(key_by_parameter.get("quantity")) == "coef"
        result = method(*[arguments.pop(i) for i in range(len(args))], **arguments)
        if rows is None or is_coefficient_draw:
            return result
        restore_rows = partial(
            rows.restore_rows, is_prediction=name.startswith(_PREDICTION_METHODS)
        )
        return restore_rows(result.T).T if name == "sample" else restore_rows(result)

    def _read_rows(self, X: Any, y: Any) -> _Rows:
        dataset = Dataset(X)
        parametric = self.parametric_transform(dataset) if self.parametric_names else {}
        columns = [transform(dataset) for transform in self.smooth_transforms]
        columns += [parametric[name] for name in self.parametric_names]
        features = np.column_stack(columns)
        is_complete = np.isfinite(features).all(axis=1)
        response = None if y is None else _check_length("y", self._read_response(y), len(features))
        if response is not None:
            is_complete &= np.isfinite(response)
            response = response[is_complete]
        if not is_complete.any():
            raise DataError(
                "Every row of `X` has a missing or infinite value in a variable of the model. "
                "Pass at least one complete row."
            )
        features = features[is_complete]
        if not self.compute_offset:
            return _Rows(features, response, None, is_complete)
        offset = self.compute_offset(features)
        response = None if response is None else response - offset
        return _Rows(features[:, :1], response, offset, is_complete)

    def _read_response(self, y: Any) -> Floats:
        if _is_frame(y):
            return self.response_transform(Dataset(y))
        values = y.ravel() if isinstance(y, np.ndarray) else y
        return convert_to_numbers(convert_to_series(values, "y"), [])


def accept_frames(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let `method` take a frame, through the `FeatureReader` in its instance's `_reader`."""

    @wraps(method)
    def call_with_features(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self._reader is None:
            return method(self, *args, **kwargs)
        return self._reader.call_method(method.__get__(self), *args, **kwargs)

    return call_with_features


def is_data_method(name: str, attribute: Any) -> bool:
    """Return whether `attribute`, which a model has under `name`, is a method that takes `X`."""
    if name.startswith("_") or not inspect.isroutine(attribute):
        return False
    if name.startswith((*_SUPERVISED_METHODS, "predict")):
        return True
    return inspect.ismethod(attribute) and "X" in inspect.signature(attribute).parameters


def _is_frame(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def _check_length(name: str, values: Any, row_count: int) -> Any:
    if len(values) != row_count:
        raise DataError(
            f"`{name}` has {len(values):,} values, but `X` has {row_count:,} rows. Pass one value "
            "for each row."
        )
    return np.asarray(values)
