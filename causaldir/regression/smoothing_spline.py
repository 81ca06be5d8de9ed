"""Smoothing splines (Wahba 1990), which the TRA paper and SLOPPY use.

In the two-dimensional arrays `x` and `y`, each row is a sample.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from causaldir.core.arrays import AffineTransform, Floats, Ints, scale_rows_to_unit_range
from causaldir.core.sample import Sample
from causaldir.core.variable import Variable
from causaldir.formula.pair import check_smoothable
from causaldir.regression.estimator import EstimatorFit
from causaldir.regression.model_interface import SelfTuningModel, check_response
from causaldir.regression.smoothing_spline_kernel import LANE_COUNT, fit_splines

# The degrees of freedom are about this factor times the sum of (roughness * gap^3)^(1/4).
_DF_FACTOR = 0.36
_MIN_DF, _MAX_DF = 0.4, 150  # the range of the grid, by that approximation
_NO_FOLD = -1  # as `held_out`, it selects all the rows
_KNOT_DECIMALS = 9  # knots that nearly tie would magnify rounding error, so they are merged
_TINY = 1e-300  # keeps the logarithm of a zero sum of squares finite


class SortedSamples(NamedTuple):
    """Samples sorted by x, with x rescaled to [0, 1] and y centred."""

    x: Floats
    y: Floats
    fold: Ints
    order: Ints

    @classmethod
    def from_arrays(cls, x: Floats, y: Floats, fold: Ints | int = 0) -> Self:
        """Sort each row of `x`, `y` and `fold` by `x`."""
        order = np.argsort(x, axis=1)
        return cls(
            np.take_along_axis(scale_rows_to_unit_range(x), order, axis=1),
            np.take_along_axis(y - y.mean(axis=1, keepdims=True), order, axis=1),
            np.take_along_axis(np.broadcast_to(fold, x.shape), order, axis=1).astype(np.int32),
            order,
        )

    def build_grid(self, size: int = LANE_COUNT) -> Floats:
        """Return `size` values of log roughness, from a nearly linear fit to about `_MAX_DF`."""
        gap_sums = (np.diff(self.x) ** 0.75).sum(axis=1, keepdims=True).clip(min=1e-9)
        df = np.geomspace(_MIN_DF, min(self.x.shape[1] / 2, _MAX_DF), size)
        return 4 * np.log(df / (_DF_FACTOR * gap_sums))

    def fit(
        self, log_roughness: Floats, held_out: Ints | int = _NO_FOLD
    ) -> tuple[Floats, Floats, Floats]:
        """Return the sums of squares, degrees of freedom and residuals from `fit_splines`."""
        rss, edf = np.empty((2, len(self.x), LANE_COUNT))
        residuals = np.empty(self.x.shape)
        roughness = np.exp(log_roughness) + np.zeros(LANE_COUNT)
        held_out = np.full(LANE_COUNT, held_out, np.int32)
        fit_splines(self.x, self.y, self.fold, held_out, roughness, rss, edf, residuals)
        return rss, edf, residuals

    def select_log_roughness(self, held_out: int = _NO_FOLD) -> Floats:
        """Minimise GCV, by a parabola through the best point of the grid and its two neighbours."""
        grid = self.build_grid()
        row_counts = (self.fold != held_out).sum(axis=1, keepdims=True)
        rss, edf, _ = self.fit(grid, held_out)
        log_gcv = np.log(rss + _TINY) - 2 * np.log((row_counts - edf).clip(min=1e-9))
        best = log_gcv.argmin(axis=1)[:, None].clip(1, LANE_COUNT - 2)
        left, center, right = np.take_along_axis(log_gcv, best + np.arange(-1, 2), axis=1).T
        curvature = (left - 2 * center + right).clip(min=1e-12)
        shift = ((left - right) / (2 * curvature)).clip(-1, 1)
        return grid[:, 0] + (best[:, 0] + shift) * (grid[:, 1] - grid[:, 0])

    def restore_order(self, values: Floats) -> Floats:
        """Return the sorted `values` in the original order of the samples."""
        restored = np.empty(values.shape)
        np.put_along_axis(restored, self.order, values, axis=1)
        return restored


class SmoothingSpline(SelfTuningModel):
    """A fitted spline, whose smoothness was selected by generalised cross-validation."""

    def __init__(self, x: Floats, y: Floats) -> None:
        self.fit(x, y)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit `y` on the single feature of `X`."""
        from scipy.interpolate import CubicSpline

        x = check_smoothable(Variable("X", self._check_features(X, 1)[:, 0])).values
        y = check_response(y, len(x))
        residuals, edf = SmoothingSplineRegressor().compute_residuals_and_edf(x[None], y[None])
        self.edf = float(edf[0])
        """The effective degrees of freedom, including the intercept."""
        self.statistics_ = {"edof": self.edf, "n_samples": len(x), "m_features": 1}
        positions = ((x - x.min()) / np.ptp(x)).round(_KNOT_DECIMALS)
        _, knot_rows = np.unique(positions, return_index=True)
        self._curve = CubicSpline(x[knot_rows], (y - residuals[0])[knot_rows], bc_type="natural")
        return self

    def predict(self, X: Any) -> Floats:
        """Evaluate the spline at the first column of `X`. It extrapolates linearly."""
        x = np.asarray(X, float).reshape(len(X), -1)[:, 0]
        clipped = x.clip(self._curve.x[0], self._curve.x[-1])
        return self._curve(clipped) + (x - clipped) * self._curve(clipped, 1)


class SmoothingSplineRegressor:
    """The regressor "smoothing-spline", which also has the interface of `SplineBatchRegressor`."""

    def fit(self, sample: Sample) -> EstimatorFit:
        """Fit all the rows, after the additive model has removed any covariates' terms."""
        return EstimatorFit(sample, SmoothingSpline)

    def make_batch_regressor(
        self, predictor: Floats, transforms: tuple[AffineTransform, AffineTransform]
    ) -> Self:
        """Return this regressor, because resamples share no state."""
        return self

    def compute_residuals(self, x: Floats, y: Floats, units: Ints, folds: int) -> Floats:
        """Compute the out-of-fold residuals, or the in-sample residuals if `folds` is 1."""
        if folds == 1:
            return self.compute_residuals_and_edf(x, y)[0]
        samples = SortedSamples.from_arrays(x, y, units % folds)
        residuals = np.empty(x.shape)
        for first_fold in range(0, folds, LANE_COUNT):
            log_roughness = np.zeros((len(x), LANE_COUNT))
            for fold in range(first_fold, min(first_fold + LANE_COUNT, folds)):
                log_roughness[:, fold - first_fold] = samples.select_log_roughness(fold)
            _, _, lane_residuals = samples.fit(log_roughness, first_fold + np.arange(LANE_COUNT))
            np.copyto(residuals, lane_residuals, where=samples.fold >= first_fold)
        return samples.restore_order(residuals)

    def compute_residuals_and_edf(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Compute the in-sample residuals, and each sample's edf including the intercept."""
        samples = SortedSamples.from_arrays(x, y)
        _, edf, residuals = samples.fit(samples.select_log_roughness()[:, None])
        return samples.restore_order(residuals), edf[:, 0]


def compute_rss_by_df(x: Floats, y: Floats, df: Floats) -> Floats:
    """Compute the residual sums of squares of the splines with `df` >= 2 degrees of freedom.

    They are interpolated along a grid of penalties, and are infinite beyond its end.
    """
    samples = SortedSamples.from_arrays(x, y)
    grid = samples.build_grid(2 * LANE_COUNT)
    grid[:, 0] = -np.inf  # the linear fit
    halves = [samples.fit(half)[:2] for half in np.hsplit(grid, 2)]
    grid_rss, grid_edf = np.concatenate(halves, axis=2)
    curves = zip(grid_edf, np.log(grid_rss + _TINY), strict=True)
    return np.exp([np.interp(df, edf, log_rss, right=np.inf) for edf, log_rss in curves])
