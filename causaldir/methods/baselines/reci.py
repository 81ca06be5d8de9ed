"""Regression error based causal inference (Bloebaum et al. 2018, AISTATS)."""

from dataclasses import dataclass

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.method import MethodMetadata
from causaldir.core.sample import Sample
from causaldir.methods.scoring import RegressionMethod, SampleBatch

_FOLD_COUNT = 5


@dataclass
class Reci(RegressionMethod):
    """Selects the direction with the smaller squared error, on variables scaled to [0, 1].

    The authors try polynomials, logistic curves, support vectors and networks on one held-out
    set. This uses a P-spline and five-fold cross-validation.
    """

    metadata = MethodMetadata(
        "Regression error based causal inference (RECI)",
        "a low-noise monotone curve",
        "log squared error",
    )

    def compute_cost(self, batch: SampleBatch) -> Floats:
        residuals = batch.batch_regressor.compute_residuals(
            batch.predictor, batch.response, batch.units, folds=_FOLD_COUNT
        )
        response_range = np.ptp(batch.response, axis=1).clip(min=1e-100)
        return np.log(np.mean(residuals**2, axis=1) / response_range**2 + 1e-24)

    def count_training_rows(self, n: int) -> int:
        return (_FOLD_COUNT - 1) * n // _FOLD_COUNT

    def is_randomized(self, sample: Sample) -> bool:
        return True
