"""RESIT for two variables (Peters, Mooij, Janzing and Schoelkopf 2014, JMLR 15)."""

from dataclasses import dataclass

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.method import MethodMetadata
from causaldir.core.sample import Sample
from causaldir.independence.hsic.bandwidth import MAX_BANDWIDTH_ROWS
from causaldir.independence.hsic.statistic import compute_gaussian_hsic
from causaldir.methods.scoring import RegressionMethod, SampleBatch


@dataclass
class Resit(RegressionMethod):
    """Selects the direction whose residuals depend less on the predictor.

    The authors regress by a GAM or a Gaussian process and compare HSIC p-values. This uses a
    P-spline and compares the logs of the statistics, which differ even if both p-values are 0.
    """

    metadata = MethodMetadata(
        "Regression with subsequent independence test (RESIT)", "additive noise", "log HSIC"
    )
    is_conditional = True

    def compute_cost(self, batch: SampleBatch) -> Floats:
        residuals = batch.batch_regressor.compute_residuals(
            batch.predictor, batch.response, batch.units, folds=1
        )
        statistics = np.array(list(map(compute_gaussian_hsic, batch.predictor, residuals)))
        return np.log(statistics + 1e-12)

    def is_randomized(self, sample: Sample) -> bool:
        return sample.n > MAX_BANDWIDTH_ROWS or super().is_randomized(sample)
