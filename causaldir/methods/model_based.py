"""What the methods that use the location-scale fits of both directions have in common."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.evidence import Evidence
from causaldir.core.levels import find_levels
from causaldir.core.sample import Sample
from causaldir.core.sampling import Sampling
from causaldir.methods.location_scale.likelihood_ratio import LikelihoodRatio, get_column_models
from causaldir.methods.location_scale.regressor import LocationScaleRegressor
from causaldir.methods.regressors import check_unused_smooth_settings
from causaldir.methods.scoring import SampleBatch, SampleRescorer, ScoreMethod
from causaldir.regression.adjustment import Direction, Directions

_MIN_DISTINCT_VALUES = 3  # which `ColumnModel` requires


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelBasedEvidence(Evidence):
    """Evidence whose statistics are the costs of two location-scale fits, in nats per row."""

    score: float
    edf_forward: float
    edf_reverse: float
    standard_error: float
    """The standard error of the difference between the statistics."""
    df: float
    """The degrees of freedom of the t distribution for that difference over `standard_error`."""


@dataclass
class ModelBasedMethod(ScoreMethod):
    """A method that models each column once, and then fits many pairs of columns in one call."""

    column_type: ClassVar[type[Any]]
    """The class that models one column. It is constructed from the column's `Levels`."""
    is_conditional = True
    is_standardized = False
    is_batched = True

    @abstractmethod
    def evaluate_pairs(
        self, pairs: Sequence[Directions[Any]], samples: Sequence[Sample], seeds: Sequence[int]
    ) -> Sequence[Evidence]:
        """Compute the evidence of equal-sized `samples`, whose column models are `pairs`."""

    @abstractmethod
    def score_pairs(self, pairs: Sequence[Directions[Any]], samplings: list[Sampling]) -> Floats:
        """Compute only the scores of equal-sized `pairs` of column models."""

    def compute_evidence(self, sample: Sample, seed: int) -> Evidence:
        return self.compute_evidence_batch([sample], [seed])[0]

    def compute_evidence_batch(
        self, samples: Sequence[Sample], seeds: Sequence[int]
    ) -> Sequence[Evidence]:
        evidence: dict[int, Evidence] = {}
        for row_count in {sample.n for sample in samples}:
            indices = [index for index, sample in enumerate(samples) if sample.n == row_count]
            group = [samples[index] for index in indices]
            pairs = [get_column_models(sample, self.column_type) for sample in group]
            group_evidence = self.evaluate_pairs(pairs, group, [seeds[index] for index in indices])
            evidence.update(zip(indices, group_evidence, strict=True))
        return [evidence[index] for index in range(len(samples))]

    def compute_scores(self, forward: SampleBatch, reverse: SampleBatch) -> Floats:
        """Compute the score of each sample, or 0 if one of its columns has too few values."""
        batches = Directions(Direction(*forward[:3]), Direction(*reverse[:3]), forward.is_adjusted)
        sample_count, n = forward.predictor.shape
        pairs = {}
        for index in range(sample_count):
            pair = batches.map_columns(itemgetter(index))
            columns = (*pair.forward, *pair.reverse)
            if all(len(np.unique(column)) >= _MIN_DISTINCT_VALUES for column in columns):
                pairs[index] = pair.map_columns(find_levels).map_columns(self.column_type)
        scores = np.zeros(sample_count)
        if pairs:
            scores[list(pairs)] = self.score_pairs(list(pairs.values()), [Sampling(n)] * len(pairs))
        return scores

    def build_fit_fields(self, ratio: LikelihoodRatio, sample: Sample, seed: int) -> dict[str, Any]:
        """Build the fields of `ModelBasedEvidence` from `ratio`, except for the score."""
        forward, reverse = ratio.fits
        return {
            "statistic_forward": float(forward.costs.mean()),
            "statistic_reverse": float(reverse.costs.mean()),
            "edf_forward": forward.best.edf,
            "edf_reverse": reverse.best.edf,
            "standard_error": ratio.standard_error,
            "df": math.sqrt(sample.n),  # heavy-tailed, as a few rows carry much of the variance
            "regressors": (LocationScaleRegressor(),) * 2,
            "rescorer": partial(PermutationRescorer, self, sample, seed),
            "notes": check_unused_smooth_settings(sample),
        }


class PermutationRescorer(SampleRescorer):
    """Simulates a sample by permuting each observed column, which preserves its ties and grid."""

    def __init__(self, method: ModelBasedMethod, sample: Sample, seed: int) -> None:
        super().__init__(method, sample, seed)
        self._score_pairs = method.score_pairs
        self._column_models = [method.column_type(find_levels(values)) for values in self.marginals]
        self._is_cache_filled = False

    def score_simulated(self, x: Floats, y: Floats) -> Floats:
        """Give the observed columns the ranks of `x` and `y`, and score each simulated sample."""
        sampling = Sampling(self.sampling.n)
        if not self._is_cache_filled:
            # Scoring once fills the columns' cached properties, which all permuted copies share.
            self._score_pairs([Directions.from_pair(*self._column_models)], [sampling])
            self._is_cache_filled = True
        x_models, y_models = (
            map(column.with_codes, np.sort(column.levels.codes)[normal_scores.argsort().argsort()])
            for column, normal_scores in zip(self._column_models, (x, y), strict=True)
        )
        pairs = list(map(Directions.from_pair, x_models, y_models))
        return self._score_pairs(pairs, [sampling] * len(pairs))
