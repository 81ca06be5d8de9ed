"""The likelihood ratio of two location-scale models (Immer et al. 2023), as a method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from causaldir.core.arrays import Floats
from causaldir.core.evidence import MIN_PVALUE, Evidence
from causaldir.core.levels import MAX_RATING_LEVELS
from causaldir.core.method import MethodMetadata
from causaldir.core.sample import Sample
from causaldir.core.sampling import Sampling
from causaldir.core.verdicts import ReasonCode
from causaldir.methods.location_scale.likelihood_ratio import compute_likelihood_ratios
from causaldir.methods.model_based import ModelBasedEvidence, ModelBasedMethod
from causaldir.regression.adjustment import Directions
from causaldir.regression.location_scale.marginals import ColumnModel


@dataclass(frozen=True, kw_only=True, eq=False)
class LocationScaleEvidence(ModelBasedEvidence):
    """Evidence whose score is the difference between the two costs."""

    def compute_pvalue(self) -> float:
        """Compute the two-sided p-value of the t test that the score is 0."""
        return max(float(2 * stdtr(self.df, -abs(self.score) / self.standard_error)), MIN_PVALUE)


@dataclass
class LocationScale(ModelBasedMethod):
    """Selects the direction of higher penalised likelihood. See `vignettes/location-scale.md`."""

    metadata = MethodMetadata(
        "Direction by location-scale likelihood",
        "a smooth centre and spread",
        "cost (nats per row)",
    )
    default_rule = "standard-error"
    column_type = ColumnModel

    def evaluate_pairs(
        self,
        pairs: Sequence[Directions[ColumnModel]],
        samples: Sequence[Sample],
        seeds: Sequence[int],
    ) -> list[LocationScaleEvidence]:
        ratios = compute_likelihood_ratios(pairs, [sample.sampling for sample in samples])
        return [
            LocationScaleEvidence(
                score=ratio.score,
                row_scores=ratio.row_scores,
                **self.build_fit_fields(ratio, sample, seed),
            )
            for ratio, sample, seed in zip(ratios, samples, seeds, strict=True)
        ]

    def find_caveats(
        self, evidence: Evidence, sample: Sample, reason_code: ReasonCode, check: bool
    ) -> list[str]:
        """Return a note if the inferred cause has as few values as a rating."""
        causes = {
            ReasonCode.SCORE_FORWARD: sample.predictor,
            ReasonCode.SCORE_REVERSE: sample.response,
        }
        if not (cause := causes.get(reason_code)) or cause.distinct_count > MAX_RATING_LEVELS:
            return []
        return [
            f"{cause.name!r} has only {cause.distinct_count} values. That is fine for a dose or a "
            "setting. If it is a rating, or classes cut from a finer quantity, distrust the "
            "arrow: such columns are often taken for the cause."
        ]

    def score_pairs(
        self, pairs: Sequence[Directions[ColumnModel]], samplings: list[Sampling]
    ) -> Floats:
        return np.array([ratio.score for ratio in compute_likelihood_ratios(pairs, samplings)])
