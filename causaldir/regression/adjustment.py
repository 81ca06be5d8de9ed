"""The predictor and response of each direction, adjusted for the covariates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from causaldir.core.arrays import Floats, compute_std, standardize_values
from causaldir.core.errors import DataError
from causaldir.core.sample import Covariates, Sample
from causaldir.core.sampling import make_generator
from causaldir.core.ties import compute_tie_jitter, find_canonical_order
from causaldir.core.variable import Variable
from causaldir.regression.covariate_model import CovariateModel
from causaldir.regression.settings import P_SPLINE
from causaldir.regression.spline import SplineFit

Column = TypeVar("Column")
Mapped = TypeVar("Mapped")
_MIN_RESIDUAL_FRACTION = 1e-7  # of the standard deviation; R's tolerance in `lm`
_MIN_DISTINCT_RESIDUALS = 3


class Direction(NamedTuple, Generic[Column]):
    """The columns from which a method evaluates one direction."""

    predictor: Column
    response: Column
    predictor_residual: Column
    """The residual of `predictor` on the covariates, or `predictor` itself if there are none."""


@dataclass(frozen=True)
class Directions(Generic[Column]):
    """The columns of both directions. Iteration yields `forward` and then `reverse`."""

    forward: Direction[Column]
    reverse: Direction[Column]
    is_adjusted: bool
    """Whether covariates or jitter make the responses and residuals differ from the predictors.

    If not, the two predictors are the only columns, and each is the other direction's response.
    """

    @staticmethod
    def from_pair(x: Mapped, y: Mapped) -> "Directions[Mapped]":
        """Create the unadjusted directions of the columns `x` and `y`."""
        return Directions(Direction(x, y, x), Direction(y, x, y), is_adjusted=False)

    def __iter__(self) -> Iterator[Direction[Column]]:
        return iter((self.forward, self.reverse))

    @property
    def residuals(self) -> tuple[Column, Column]:
        """The residuals of x and of y on the covariates."""
        return self.forward.predictor_residual, self.reverse.predictor_residual

    @property
    def swapped(self) -> "Directions[Column]":
        """The directions with x and y exchanged."""
        return Directions(self.reverse, self.forward, self.is_adjusted)

    def map_columns(self, function: Callable[[Column], Mapped]) -> "Directions[Mapped]":
        """Apply `function` once to each column: six of them if `is_adjusted`, and otherwise two."""
        if not self.is_adjusted:
            return Directions.from_pair(*map(function, self.residuals))
        forward, reverse = (Direction(*map(function, direction)) for direction in self)
        return Directions(forward, reverse, is_adjusted=True)


def get_marginal_directions(sample: Sample) -> Directions[Variable]:
    """Return the directions for a method that uses marginal distributions.

    Each variable is replaced by its residual on the covariates, in every role.
    """
    if not sample.covariates:
        return Directions.from_pair(*sample.variables)
    return Directions.from_pair(*sample.get_or_compute(_compute_jittered_residuals))


def get_conditional_directions(sample: Sample) -> Directions[Variable]:
    """Return the directions for a method that models the response given the predictor.

    The predictor is unchanged, since a function of x is not a function of the residual of x. The
    response is its partial residual in the additive model `response ~ s(predictor) + covariates`.
    """
    if not sample.covariates:
        return Directions.from_pair(*sample.variables)
    return sample.get_or_compute(_build_conditional_directions)


def get_covariate_residuals(sample: Sample) -> list[Variable]:
    """Return the residuals of x and of y on the covariates, or x and y if there are none."""
    if not sample.covariates:
        return list(sample.variables)
    return [_get_residual(variable, sample.covariates) for variable in sample.variables]


def fit_with_covariates(sample: Sample) -> SplineFit:
    """Fit `response ~ s(predictor) + covariates` to `sample`, which must have covariates."""
    assert sample.covariates
    residual_df = sample.n - CovariateModel.from_covariates(sample.covariates).coefficient_count
    return SplineFit(sample, P_SPLINE.resolve_smooth(sample.predictor, [], residual_df))


def compute_partial_residuals(sample: Sample) -> Floats:
    """Compute the response minus the covariate terms of `fit_with_covariates`, if there are any."""
    if not sample.covariates:
        return sample.response.values
    return fit_with_covariates(sample).partial_residuals


def add_jitter(directions: Directions[Floats], dx: Floats, dy: Floats) -> Directions[Floats]:
    """Add `dx` to x and `dy` to y, except where they are the predictor."""
    if not (dx.any() or dy.any()):
        return directions
    forward, reverse = directions
    return Directions(
        Direction(forward.predictor, forward.response + dy, forward.predictor_residual + dx),
        Direction(reverse.predictor, reverse.response + dx, reverse.predictor_residual + dy),
        is_adjusted=True,
    )


def _build_conditional_directions(sample: Sample) -> Directions[Variable]:
    dx, dy = sample.get_or_compute(_compute_jitter)
    responses = [
        Variable(oriented.response.name, compute_partial_residuals(oriented) + jitter)
        for oriented, jitter in zip(sample.orientations, (dy, dx), strict=True)
    ]
    residuals = sample.get_or_compute(_compute_jittered_residuals)
    forward, reverse = map(Direction, sample.variables, responses, residuals)
    return Directions(forward, reverse, is_adjusted=True)


def _compute_jittered_residuals(sample: Sample) -> list[Variable]:
    residuals = get_covariate_residuals(sample)
    return [
        Variable(residual.name, residual.values + jitter) if jitter.any() else residual
        for residual, jitter in zip(residuals, sample.get_or_compute(_compute_jitter), strict=True)
    ]


def _compute_jitter(sample: Sample) -> list[Floats]:
    """Compute offsets that distribute the tied values of x and y over their rounding intervals.

    Without them, subtracting the covariate terms would turn each tie into a narrow mode whose
    width favours one direction by accident.
    """
    if min(variable.distinct_count for variable in sample.variables) == sample.n:
        return [np.zeros(sample.n)] * 2
    # Give each column a positive skewness, so that the result does not depend on its sign.
    residuals = [
        standardize_values(variable.values) for variable in get_covariate_residuals(sample)
    ]
    signs = [1 if values**2 @ values >= 0 else -1 for values in residuals]
    right_skewed = [(sign * values).round(9) for sign, values in zip(signs, residuals, strict=True)]
    order, is_y_first = find_canonical_order(*right_skewed)
    draws = make_generator(0).uniform(-0.5, 0.5, (2, sample.n))
    uniforms = np.empty_like(draws)
    uniforms[:, order] = draws[::-1] if is_y_first else draws
    return [
        sign * compute_tie_jitter(sign * variable.values, uniform)
        for sign, variable, uniform in zip(signs, sample.variables, uniforms, strict=True)
    ]


def _get_residual(variable: Variable, covariates: Covariates) -> Variable:
    """Return the residual of `variable`, which is cached while both arguments exist."""
    cache = covariates.get_or_compute(_create_residual_cache)
    if (residual := cache.get(variable)) is not None:
        return residual
    model = CovariateModel.from_covariates(covariates)
    residual = Variable(variable.name, model.compute_residuals(variable.values))
    min_std = _MIN_RESIDUAL_FRACTION * compute_std(variable.values)
    if residual.distinct_count < _MIN_DISTINCT_RESIDUALS or compute_std(residual.values) < min_std:
        raise DataError(
            f"{variable.name!r} is collinear with the terms of `adjust` and any clusters, trend or "
            "lags, so its residuals are zero. Remove the term that it was computed from."
        )
    cache[variable] = residual
    return residual


def _create_residual_cache(_: Covariates) -> WeakKeyDictionary[Variable, Variable]:
    return WeakKeyDictionary()
