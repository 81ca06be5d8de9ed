"""Copies of a user's model: an unfitted one, a seeded one, and a proxy that reads frames."""

import copy
import sys
from functools import wraps
from types import ModuleType
from typing import Any

import numpy as np

from causaldir.core.errors import ArgumentError
from causaldir.core.validation import MAX_SEED
from causaldir.formula.new_rows import FeatureReader, is_data_method
from causaldir.regression.model_interface import RegressorTags


class FrameEstimator:
    """A transparent proxy for a model, whose methods also read a frame by name.

    Its attributes and its `__class__` are the model's, so `isinstance` holds.
    """

    __slots__ = ("__wrapped__", "_frame_reader")

    def __init__(self, model: Any, reader: FeatureReader) -> None:
        object.__setattr__(self, "__wrapped__", model)
        object.__setattr__(self, "_frame_reader", reader)

    def __getattr__(self, name: str) -> Any:
        if name == "__deepcopy__":  # the model's own would drop the proxy
            raise AttributeError(name)
        model = self.__wrapped__
        if name in ("__sklearn_tags__", "_estimator_type") and not hasattr(model, name):
            return getattr(RegressorTags(), name)
        attribute = getattr(model, name)
        if name != "set_params" and not is_data_method(name, attribute):
            return attribute

        @wraps(attribute)
        def call_method(*args: Any, **kwargs: Any) -> Any:
            result = self._frame_reader.call_method(attribute, *args, **kwargs)
            return self if result is model or (name == "fit" and result is None) else result

        return call_method

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.__wrapped__.__class__

    def __getitem__(self, key: Any) -> Any:
        return self.__wrapped__[key]

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def __bool__(self) -> bool:
        return bool(self.__wrapped__)

    def __dir__(self) -> list[str]:
        return dir(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameEstimator, (self.__wrapped__, self._frame_reader)

    def __sklearn_clone__(self) -> "FrameEstimator":
        return FrameEstimator(clone_estimator(self.__wrapped__), self._frame_reader)


def clone_estimator(model: Any) -> Any:
    """Copy `model` without its fitted state, or raise `ArgumentError` if it is not a model."""
    if isinstance(model, type) or not all(hasattr(model, name) for name in ("fit", "predict")):
        raise ArgumentError(
            "`regressor` must be a model with fit(X, y) and predict(X), such as "
            f'pygam.LinearGAM() or one from scikit-learn, or "smoothing-spline"; not {model!r:.60}.'
        )
    if hasattr(model, "__sklearn_clone__"):
        return model.__sklearn_clone__()
    return clone_pygam(model) if is_pygam(model) else copy.deepcopy(model)


def clone_pygam(model: Any) -> Any:
    """Copy the pygam `model` without its estimates, or the knots that a fit took from its data."""
    clone = copy.deepcopy(model)
    if not hasattr(clone, "coef_"):
        return clone
    for name in ("coef_", "statistics_", "logs_"):
        vars(clone).pop(name, None)
    for term in clone.terms:
        for marginal in term if term.istensor else [term]:
            if _has_fitted_knots(marginal):
                del marginal.edge_knots_
    return clone


def clone_with_seed(model: Any, seed: int) -> Any:
    """Clone `model`, with `seed` for every `random_state` in it that is None, at any depth.

    `get_params` would miss those of a splitter, and of the candidates in a parameter grid.
    """
    clone = copy.deepcopy(clone_estimator(model))  # a clone may share objects with `model`
    pending, visited_ids = [clone], set()
    while pending:
        value = pending.pop()
        if id(value) in visited_ids or isinstance(value, type | ModuleType):
            continue
        visited_ids.add(id(value))
        if isinstance(value, np.ndarray):
            pending.extend(value.flat if value.dtype == object else ())
        elif isinstance(value, list | tuple):
            pending.extend(value)
        elif isinstance(value, dict):
            value.update({key: seed % MAX_SEED for key in value if _is_unset_seed(key, value[key])})
            pending.extend(value.values())
        elif hasattr(value, "__dict__"):
            pending.append(vars(value))
    return clone


def is_pygam(model: Any) -> bool:
    """Return whether `model` is a pygam model, without importing pygam."""
    return "pygam" in sys.modules and isinstance(model, sys.modules["pygam"].GAM)


def _is_unset_seed(name: Any, value: Any) -> bool:
    return value is None and str(name).endswith("random_state") and not str(name).startswith("_")


def _has_fitted_knots(term: Any) -> bool:
    """Return whether a fit computed the `edge_knots_` of `term`, which pygam does not record.

    The constructor sets the user's knots before `feature`, whereas a fit adds an array after it.
    """
    names = list(vars(term))
    is_array = isinstance(vars(term).get("edge_knots_"), np.ndarray)
    return is_array and names.index("edge_knots_") > names.index("feature")
