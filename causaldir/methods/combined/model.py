"""The trained model, which maps the features of a pair to the probabilities of three classes.

Two sets of boosted trees each predict a direction and the log odds of "neither". One is trained on
real pairs, and one mostly on simulated pairs. A third, a domain classifier, gives the log odds that
the features come from real data, which set the weights of the two. `benchmarks/train_combined.py`
writes the model file.
"""

import json
from bisect import bisect_left
from collections.abc import Sequence
from enum import StrEnum, auto
from functools import cache
from operator import neg
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from causaldir.core.arrays import Floats, Ints
from causaldir.core.errors import DataError
from causaldir.methods.pretrained import LEAF_VALUE_COUNT, read_model, sum_tree_outputs

OUTPUT_NAMES = (
    "real direction",
    "real neither",
    "simulated direction",
    "simulated neither",
    "domain",
)
_REAL_DIRECTION, _REAL_NEITHER, _SIMULATED_DIRECTION, _SIMULATED_NEITHER, _DOMAIN = range(5)
# The log odds of real data at which each set of trees has half its weight. The trees for simulated
# data are confident and often wrong on real pairs, so a pair between the two gets little of either.
_REAL_HALF_WEIGHT, _SIMULATED_HALF_WEIGHT = -3.0, -4.2


class ReferenceClass(StrEnum):
    """The held-out pairs whose error rate applies to a pair."""

    OPEN = auto()
    """Real pairs whose cause is not time and was not set by design."""
    DESIGNED = auto()
    """Real pairs in which the more probable cause looks like a time or a design."""
    ADJUSTED = auto()
    """Simulated pairs with covariates, clusters or time."""

    @classmethod
    def select_for_pair(cls, is_adjusted: bool, has_designed_cause: bool) -> "ReferenceClass":
        """Return the class of a pair."""
        if is_adjusted:
            return cls.ADJUSTED
        return cls.DESIGNED if has_designed_cause else cls.OPEN


class ErrorRate(NamedTuple):
    """The held-out pairs in one band of the more probable direction's probability."""

    min_probability: float
    pair_count: int
    error_count: int


class Logits(NamedTuple):
    """The prediction of the model. Each field has one value for each pair."""

    score: Floats
    """The log odds of forward against reverse."""
    column_score: Floats
    """The part of `score` that is due to the column features. The remainder is due to the fits."""
    log_odds_neither: Floats
    """The log odds of "neither" against the geometric mean of the two directions."""
    simulated_weight: Floats
    """The weight of the trees for simulated data, from 0 to 1."""

    def compute_probabilities(self) -> Floats:
        """Compute the probabilities of forward, reverse and neither, along the first axis."""
        return softmax(np.array([self.score / 2, -self.score / 2, self.log_odds_neither]), axis=0)


class Forest(NamedTuple):
    """The arrays of `sum_tree_outputs`, named as in the model file.

    A leaf holds its value, and the part of that value that is due to the column features.
    """

    nodes: Ints
    thresholds: Floats
    leaves: Floats
    trees: Ints

    def predict_outputs(self, features: Floats) -> Floats:
        """Sum the trees. The axes are the row of `features`, `OUTPUT_NAMES` and the leaf value."""
        if np.isnan(features).any():
            raise DataError(
                "A feature of the pair is NaN. Rescale its columns, or remove extremes."
            )
        outputs = np.zeros((len(features), len(OUTPUT_NAMES), LEAF_VALUE_COUNT))
        sum_tree_outputs(features, *self, outputs)
        return outputs


class CombinedModel(NamedTuple):
    """The trees, their calibration, and their performance on held-out pairs."""

    forest: Forest
    calibration: Floats
    null_distribution: Floats
    """Increasing probabilities, and the fraction of pairs without a direction that reach each."""
    metadata: dict[str, Any]
    """The feature names, the minimum probability, the error rates and the training's inputs."""

    def predict_logits(self, matrices: Sequence[Floats]) -> Logits:
        """Predict the logits of several pairs from the `PairFeatures.matrix` of each."""
        outputs = self.forest.predict_outputs(np.concatenate(matrices))
        outputs = outputs.reshape(len(matrices), 2, len(OUTPUT_NAMES), LEAF_VALUE_COUNT)
        return combine_outputs(np.moveaxis(outputs, 0, -1), self.calibration)

    def compute_pvalue(self, probability: float) -> float:
        """Compute the fraction of pairs without a direction that reach `probability` for one."""
        probabilities, pvalues = self.null_distribution
        return float(pvalues[np.searchsorted(probabilities, probability, "right") - 1])

    def get_min_probability(self, alpha: float) -> float | None:
        """Return the probability that a direction needs at level `alpha`; None if unattainable."""
        probabilities, pvalues = self.null_distribution
        index = bisect_left(pvalues, -alpha, key=neg)
        if index == len(pvalues):
            return None
        return max(float(probabilities[index]), self.metadata["min probability"])

    def get_error_rate(self, reference_class: ReferenceClass, probability: float) -> ErrorRate:
        """Return the band of `reference_class` that contains `probability`."""
        bands = [ErrorRate(*band) for band in self.metadata["error rates"][reference_class]]
        return max(band for band in bands if band.min_probability <= probability)


def combine_outputs(outputs: Floats, calibration: Floats) -> Logits:
    """Combine the `Forest` outputs for the two rows of `PairFeatures.matrix` into logits.

    `outputs` may have an additional last axis, for many pairs. `calibration` has a row for real
    data and a row for simulated data. Each holds the weight of its direction output, that of its
    "neither" output, and an intercept for "neither".
    """
    original, swapped = outputs
    antisymmetric = original - swapped
    symmetric = (original + swapped)[:, 0] / 2
    real_weight = expit(symmetric[_DOMAIN] - _REAL_HALF_WEIGHT)
    simulated_weight = expit(_SIMULATED_HALF_WEIGHT - symmetric[_DOMAIN])
    direction_weights, neither_weights, intercepts = calibration.T
    score, column_score = (
        real_weight * direction_weights[0] * antisymmetric[_REAL_DIRECTION]
        + simulated_weight * direction_weights[1] * antisymmetric[_SIMULATED_DIRECTION]
    )
    real_neither = neither_weights[0] * symmetric[_REAL_NEITHER] + intercepts[0]
    simulated_neither = neither_weights[1] * symmetric[_SIMULATED_NEITHER] + intercepts[1]
    log_odds_neither = (1 - simulated_weight) * real_neither + simulated_weight * simulated_neither
    return Logits(score, column_score, log_odds_neither, simulated_weight)


@cache
def load_trained_model() -> CombinedModel:
    """Load the model that ships with the package."""
    arrays = read_model("combined")
    forest = Forest(*(arrays[name] for name in Forest._fields))
    metadata = json.loads(bytes(arrays["metadata"]))
    return CombinedModel(forest, arrays["calibration"], arrays["null_distribution"], metadata)
