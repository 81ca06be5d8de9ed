"""Conditional divergence based causal inference (Duong and Nguyen 2022, CLeaR)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from causaldir.core.arrays import Floats, Ints
from causaldir.core.method import MethodMetadata
from causaldir.core.validation import check_option
from causaldir.methods.scoring import CostMethod, SampleBatch

_MAX_Z = 3  # the bins extend this many standard deviations to either side
_BIN_COUNT = 4 * _MAX_Z + 1  # each is half a standard deviation wide
_MIN_BIN_SIZE = 13
_DIVERGENCES = {
    "total-variation": lambda p, q: np.abs(p - q).sum(axis=-1) / 2,
    "hellinger": lambda p, q: np.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum(axis=-1) / 2),
    "kullback-leibler": lambda p, q: rel_entr(p, q).sum(axis=-1),
    "chi-square": lambda p, q: ((p - q) ** 2 / q.clip(min=1e-300)).sum(axis=-1),
    "kolmogorov": lambda p, q: np.abs(np.cumsum(p - q, axis=-1)).max(axis=-1),
}


@dataclass
class Cdci(CostMethod):
    """Selects the direction in which the standardised response depends less on the predictor.

    The predictor is binned, and the response is standardised and binned within each of those bins.
    The cost is the mean divergence of these histograms from their mean. Small bins are excluded.
    """

    metadata = MethodMetadata(
        "Conditional divergence based causal inference (CDCI)",
        "noise of constant shape",
        "conditional divergence",
    )
    is_conditional = True

    divergence: str = "total-variation"

    def __post_init__(self) -> None:
        self.divergence = check_option("divergence", self.divergence, _DIVERGENCES)

    def compute_cost(self, batch: SampleBatch) -> Floats:
        sample_count, n = batch.predictor.shape
        sample_indices = np.arange(sample_count).repeat(n)
        predictor_bins = _assign_bins(batch.predictor.ravel(), sample_indices, pass_count=2)
        groups = _BIN_COUNT * sample_indices + predictor_bins
        response_bins = _assign_bins(batch.response.ravel(), groups, pass_count=1)
        cells = _BIN_COUNT * groups + response_bins
        counts = np.bincount(cells, minlength=sample_count * _BIN_COUNT**2)
        counts = counts.reshape(sample_count, _BIN_COUNT, _BIN_COUNT)

        bin_sizes = counts.sum(axis=2, keepdims=True)
        is_included = bin_sizes >= _MIN_BIN_SIZE
        histograms = np.where(is_included, counts, 0) / bin_sizes.clip(min=1)
        weights = is_included / is_included.sum(axis=1, keepdims=True).clip(min=1)
        mean_histogram = (weights * histograms).sum(axis=1, keepdims=True)
        divergences = _DIVERGENCES[self.divergence](histograms, mean_histogram)
        return (weights[..., 0] * divergences).sum(axis=1)


def _assign_bins(values: Floats, groups: Ints, pass_count: int) -> Ints:
    """Standardise `values` within `groups`, and return the bin index of each.

    A second pass standardises again, with the moments of only the values within `_MAX_Z`.
    """
    weights = np.ones(len(values))
    for _ in range(pass_count):
        sizes = np.bincount(groups, weights).clip(min=1)
        values = values - (np.bincount(groups, weights * values) / sizes)[groups]
        values /= np.sqrt(np.bincount(groups, weights * values**2) / sizes).clip(min=1e-10)[groups]
        weights = (np.abs(values) < _MAX_Z).astype(float)
    return np.rint(2 * values.clip(-_MAX_Z, _MAX_Z)).astype(np.intp) + 2 * _MAX_Z
