"""The metrics of `evaluate`: the coverage, accuracy and risk of a method."""

import math
from typing import Any

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.verdicts import DIRECTIONS

METRIC_NAMES = ("pairs", "refused", "coverage", "accuracy", "accuracy_low", "accuracy_high", "risk")


def compute_metrics(verdicts: Any, true_directions: Any, weights: Floats) -> tuple[float, ...]:
    """Compute the metrics of `verdicts`, in the order of `METRIC_NAMES`.

    The accuracy has a Wilson interval, at the effective sample size that `weights` imply.
    """
    from statsmodels.stats.proportion import proportion_confint

    is_directed = np.isin(verdicts, DIRECTIONS)
    total_weight = weights.sum() or math.nan
    directed_weight = weights[is_directed].sum()
    error_weight = weights[is_directed & (verdicts != true_directions)].sum()
    accuracy = lower = upper = math.nan
    if directed_weight:
        accuracy = 1 - error_weight / directed_weight
        effective_size = directed_weight**2 / (weights[is_directed] ** 2).sum()
        lower, upper = proportion_confint(
            accuracy * effective_size, effective_size, method="wilson"
        )
    refused_count = int((verdicts == "refused").sum())
    coverage = directed_weight / total_weight
    risk = error_weight / total_weight
    return len(verdicts), refused_count, coverage, accuracy, lower, upper, risk
