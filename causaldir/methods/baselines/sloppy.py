"""SLOPPY: regression error with a complexity penalty (Marx and Vreeken 2019, KDD)."""

import math
from dataclasses import dataclass, fields

import numpy as np

from causaldir.core.arrays import Floats, scale_rows_to_unit_range
from causaldir.core.evidence import Evidence
from causaldir.core.method import MethodMetadata
from causaldir.core.sample import Sample
from causaldir.core.validation import check_option
from causaldir.core.verdicts import ReasonCode
from causaldir.methods.regressors import (
    UNSET_SETTINGS,
    RegressorPair,
    has_knots,
    select_descriptive_regressors,
)
from causaldir.methods.scoring import RegressionMethod, SampleBatch
from causaldir.regression.smoothing_spline import compute_rss_by_df

_MIN_DISTINCT_VALUES = 5
_DF_GRID = np.arange(2.0, 101)


@dataclass(frozen=True, kw_only=True, eq=False)
class SloppyEvidence(Evidence):
    """Evidence whose statistics are in bits per row."""

    confidence: float
    """The authors' confidence: 1 minus the ratio of the smaller cost to the larger."""


@dataclass
class Sloppy(RegressionMethod):
    """Selects the direction with the smaller n log2(1 + RSS / n) + penalty, on variables in [0, 1].

    The cost is the minimum over the mean and the smoothing splines with 2, 3, ... degrees of
    freedom. A smooth or a `regressor` that the user sets replaces that search.
    """

    metadata = MethodMetadata(
        "Regularised regression error (SLOPPY)", "a simple, low-noise curve", "bits per row"
    )

    penalty: str = "bic"

    def __post_init__(self) -> None:
        self.penalty = check_option("penalty", self.penalty, ("aic", "bic"))

    def resolve_regressors(self, sample: Sample, seed: int) -> RegressorPair:
        has_options = any(option is not None for option in (self.k, self.bs, self.regressor))
        if has_options or sample.smooth_settings or has_knots(sample):
            return super().resolve_regressors(sample, seed)
        return select_descriptive_regressors(sample)

    def compute_cost(self, batch: SampleBatch) -> Floats:
        n = batch.predictor.shape[1]
        if batch.batch_regressor:
            residuals, edf = batch.batch_regressor.compute_residuals_and_edf(
                batch.predictor, batch.response
            )
            scaled = residuals / np.ptp(batch.response, axis=1, keepdims=True).clip(min=1e-100)
            mse = np.mean(scaled**2, axis=1, keepdims=True)
            df = edf[:, None]
        else:
            response = scale_rows_to_unit_range(batch.response)
            spline_mse = compute_rss_by_df(batch.predictor, response, _DF_GRID) / n
            mse = np.column_stack([response.var(axis=1), spline_mse])
            df = np.append(1, _DF_GRID)
        penalty_per_df = 2 if self.penalty == "aic" else math.log2(n)
        return (np.log2(1 + mse) + penalty_per_df * df / n).min(axis=1)

    def compute_evidence(self, sample: Sample, seed: int) -> SloppyEvidence:
        evidence = super().compute_evidence(sample, seed)
        values = {field.name: getattr(evidence, field.name) for field in fields(evidence)}
        values["settings"] = UNSET_SETTINGS | evidence.settings
        if min(variable.distinct_count for variable in sample.variables) < _MIN_DISTINCT_VALUES:
            values["abstention"] = ReasonCode.TOO_FEW_VALUES
        min_cost, max_cost = sorted([values["statistic_forward"], values["statistic_reverse"]])
        return SloppyEvidence(**values, confidence=1 - min_cost / max_cost)
