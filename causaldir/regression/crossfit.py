"""Smooths of many resamples at once, on one shared basis. Each row of `x` and `y` is a sample."""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.regression.banded import compute_gram_matrices, multiply_banded
from causaldir.regression.smooth_design import SmoothDesign

_QUANTILE_ITERATIONS = 8
# The perturbation that keeps the MM weights finite: a fraction of the mean absolute residual, plus
# a minimum for an exact fit.
_PERTURBATION_FRACTION, _MIN_PERTURBATION = 0.02, 1e-12
_MAX_GRAM_ENTRIES = 2**22  # in memory at once, which matters with a large basis or many folds


class SplineBatchRegressor(NamedTuple):
    """The regression y ~ s(x) by REML, for any number of samples."""

    design: SmoothDesign

    def compute_residuals(self, x: Floats, y: Floats, units: Ints, folds: int) -> Floats:
        """Compute the out-of-fold residuals, or the in-sample residuals if `folds` is 1."""
        return self._fit_folds(x, y, np.broadcast_to(units % folds, x.shape), folds)[0]

    def compute_residuals_and_edf(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Compute the in-sample residuals, and each sample's edf including the intercept."""
        return self._fit_folds(x, y, np.zeros(x.shape, np.int32), 1)

    def compute_quantile_residuals(self, x: Floats, y: Floats, levels: Floats) -> Floats:
        """Compute the residuals of quantile smooths at `levels`, shaped (levels, samples, rows).

        Each step of Hunter and Lange's (2000) MM algorithm is a weighted least-squares smooth.
        """
        sample_count, n = x.shape
        width = len(self.design.transform)
        matrix = self.design.basis.evaluate_basis(x.ravel())
        groups = np.arange(sample_count, dtype=np.int32).repeat(n)

        def fit_weighted(target: Floats, weights: Floats | None) -> Floats:
            grams = compute_gram_matrices(
                matrix, width, target.ravel(), weights, groups, sample_count
            )
            coefficients, _ = self.design.solve_reml(grams, np.full(sample_count, n))
            return multiply_banded(matrix, coefficients, groups).reshape(y.shape)

        initial_residuals = y - fit_weighted(y, None)
        mean_deviation = np.abs(initial_residuals).mean(axis=1, keepdims=True)
        perturbation = _PERTURBATION_FRACTION * mean_deviation + _MIN_PERTURBATION
        quantiles = np.quantile(initial_residuals, levels, axis=1, keepdims=True)
        quantile_residuals = initial_residuals - quantiles
        for residuals, level in zip(quantile_residuals, levels, strict=True):
            for _ in range(_QUANTILE_ITERATIONS):
                deviations = np.abs(residuals) + perturbation
                weights = 1 / deviations
                weights /= weights.mean(axis=1, keepdims=True)
                residuals[:] = y - fit_weighted(y + (2 * level - 1) * deviations, weights.ravel())
        return quantile_residuals

    def _fit_folds(
        self, x: Floats, y: Floats, fold: Ints, fold_count: int
    ) -> tuple[Floats, Floats]:
        """Return the residuals, and the edf of each sample's fit for each fold."""
        sample_count, n = x.shape
        width = len(self.design.transform)
        fit_count = sample_count * fold_count
        if sample_count > 1 and fit_count * width**2 > _MAX_GRAM_ENTRIES:
            fits = [
                self._fit_folds(x[[i]], y[[i]], fold[[i]], fold_count) for i in range(sample_count)
            ]
            residuals, edf = map(np.concatenate, zip(*fits, strict=True))
            return residuals, edf
        groups = (np.arange(sample_count, dtype=np.int32)[:, None] * fold_count + fold).ravel()
        matrix = self.design.basis.evaluate_basis(x.ravel())
        grams = compute_gram_matrices(matrix, width, y.ravel(), None, groups, fit_count)
        row_counts = np.bincount(groups, minlength=fit_count)
        if fold_count > 1:
            # Sum the other folds: subtracting from the total would lose precision to an outlier.
            training_grams = (1 - np.eye(fold_count)) @ grams.reshape(sample_count, fold_count, -1)
            grams = training_grams.reshape(grams.shape)
            row_counts = n - row_counts
        coefficients, edf = self.design.solve_reml(grams, row_counts.astype(float))
        return y - multiply_banded(matrix, coefficients, groups).reshape(y.shape), edf
