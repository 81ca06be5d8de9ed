"""The options `k`, `bs` and `regressor`, and the regressors that they resolve to."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from causaldir.core.errors import ArgumentError
from causaldir.core.evidence import NOT_RESULT_KEY
from causaldir.core.messages import Caveat
from causaldir.core.sample import Sample
from causaldir.regression.estimator import Estimator
from causaldir.regression.frame_estimator import clone_with_seed
from causaldir.regression.settings import Smooth, SmoothSettings
from causaldir.regression.smoothing_spline import SmoothingSplineRegressor
from causaldir.regression.spline import SplineRegressor, make_default_regressors

SMOOTHING_SPLINE = "smoothing-spline"
UNSET_SETTINGS: dict[str, Any] = dict.fromkeys(("bs", "k_forward", "k_reverse", "regressor"))
"""The regression's keys of the result, in order. None marks a setting that does not apply."""


class RegressorPair(NamedTuple):
    """The regressor of each direction."""

    regressors: tuple[SplineRegressor | SmoothingSplineRegressor | Estimator, ...]
    settings: dict[str, Any]
    """The keys that they add to the result. Empty if the regressors only describe the data."""
    notes: tuple[str, ...] = ()

    @property
    def smooths(self) -> list[Smooth]:
        """The smooth terms of the regressors; empty unless they are `SplineRegressor`s."""
        return [each.smooth for each in self.regressors if isinstance(each, SplineRegressor)]


@dataclass
class RegressionOptions:
    """The basis dimension `k` and basis `bs` of a smooth, or a `regressor` that replaces it."""

    k: float | None = field(default=None, metadata=NOT_RESULT_KEY)
    bs: str | None = field(default=None, metadata=NOT_RESULT_KEY)
    regressor: Any = field(default=None, metadata=NOT_RESULT_KEY)

    def select_regressors(
        self,
        sample: Sample,
        seed: int,
        default: SmoothSettings,
        row_count: int | None = None,
        criterion: str = "REML",
    ) -> RegressorPair:
        """Resolve the options for `sample`, given the `row_count` that each fit is trained on."""
        notes: list[str] = []
        requested = default.apply_options(self.k, self.bs, sample.smooth_settings, notes)
        if self.regressor is None:
            forward, reverse = (
                requested.resolve_smooth(variable, notes, row_count, criterion)
                for variable in sample.variables
            )
            settings = {"bs": requested.bs, "k_forward": forward.k, "k_reverse": reverse.k}
            regressors = SplineRegressor(forward), SplineRegressor(reverse)
            return RegressorPair(regressors, UNSET_SETTINGS | settings, tuple(notes))
        if requested != default or criterion != "REML" or has_knots(sample):
            raise ArgumentError(
                "`regressor` replaces the smooth, so `k`, `bs`, `knots` and the smoothing "
                "criterion cannot apply. Omit them, and configure `regressor` itself."
            )
        if isinstance(self.regressor, str) and self.regressor == SMOOTHING_SPLINE:
            settings = UNSET_SETTINGS | {"regressor": SMOOTHING_SPLINE}
            return RegressorPair((SmoothingSplineRegressor(),) * 2, settings)
        estimator = Estimator(clone_with_seed(self.regressor, seed), seed)
        settings = UNSET_SETTINGS | {"regressor": self.regressor.__class__.__name__}
        return RegressorPair((estimator,) * 2, settings)


def select_descriptive_regressors(sample: Sample) -> RegressorPair:
    """Return mgcv's default smooths, which describe the data for a method without `k` or `bs`."""
    return RegressorPair(make_default_regressors(sample), {}, check_unused_smooth_settings(sample))


def check_unused_smooth_settings(sample: Sample) -> tuple[str, ...]:
    """Return a caveat if `sample` has smooth settings, for a method that ignores them."""
    if not (sample.smooth_settings or has_knots(sample)):
        return ()
    return (Caveat("This method has no k, bs or knots, so those given for x and y were unused."),)


def has_knots(sample: Sample) -> bool:
    """Return whether the user set `knots` for either variable of `sample`."""
    return any(variable.knots for variable in sample.variables)
