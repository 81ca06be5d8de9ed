"""TRA and TRA-s exactly as in the paper: one split, smoothing splines, and its TRA-s score."""

from dataclasses import dataclass, replace
from typing import Any

from causaldir.core.arrays import Floats
from causaldir.core.sample import Sample
from causaldir.methods.regressors import SMOOTHING_SPLINE
from causaldir.methods.scoring import SampleBatch
from causaldir.methods.tra.method import SmoothedTra, Tra, TraEvidence
from causaldir.regression.adjustment import Directions


@dataclass
class PublishedTra(Tra):
    """The paper's TRA: ties are not jittered, and copula draws take only observed values."""

    metadata = Tra.metadata._replace(title="Topological residual asymmetry (TRA), as published")
    is_standardized = False
    is_interpolated = False
    needs_identifiability = False
    allows_checks = False

    regressor: Any = SMOOTHING_SPLINE
    repeats: int = 1
    check_noise: bool = False

    def transform_columns(
        self, directions: Directions[Floats], uniforms: Floats
    ) -> Directions[Floats]:
        return directions

    def get_options(self) -> dict[str, Any]:
        return super().get_options() | {"published": True}


@dataclass
class PublishedSmoothedTra(PublishedTra, SmoothedTra):
    """The paper's TRA-s: the forward copula minus the binned reverse residuals, in raw units."""

    metadata = Tra.metadata._replace(
        title="Smoothed topological residual asymmetry (TRA-s), as published"
    )

    def compute_scores(self, forward: SampleBatch, reverse: SampleBatch) -> Floats:
        return self.compute_persistences(forward)[0] - self.compute_persistences(reverse)[1]

    def compute_evidence(self, sample: Sample, seed: int) -> TraEvidence:
        evidence = super().compute_evidence(sample, seed)
        assert evidence.paper_score is not None
        return replace(
            evidence,
            score=evidence.paper_score,
            statistic_forward=evidence.tp_forward,
            statistic_reverse=evidence.tp_forward - evidence.paper_score,
        )
