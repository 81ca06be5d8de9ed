"""The default method, which classifies the features of a pair as forward, reverse or neither."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.evidence import NOT_RESULT_KEY, Evidence
from causaldir.core.method import MethodMetadata
from causaldir.core.sample import Sample
from causaldir.core.sampling import Sampling
from causaldir.core.verdicts import ReasonCode
from causaldir.methods.combined.column_features import ColumnProfile
from causaldir.methods.combined.descriptions import describe_column, describe_curves
from causaldir.methods.combined.features import PairFeatures, extract_features
from causaldir.methods.combined.model import ReferenceClass, load_trained_model
from causaldir.methods.location_scale.likelihood_ratio import DirectionFit, get_column_models
from causaldir.methods.model_based import ModelBasedEvidence, ModelBasedMethod
from causaldir.regression.adjustment import Directions


@dataclass(frozen=True, kw_only=True, eq=False)
class CombinedEvidence(ModelBasedEvidence):
    """Evidence whose score is the log odds of forward against reverse."""

    probability_forward: float
    probability_reverse: float
    probability_neither: float
    score_fit: float
    score_columns: float
    spearman: float
    explained_forward: float
    explained_reverse: float
    shape_forward: str
    shape_reverse: str

    log_odds_neither: float = field(metadata=NOT_RESULT_KEY)
    simulated_weight: float = field(metadata=NOT_RESULT_KEY)
    """From 0 to 1, the degree to which the features resemble those of a simulation."""
    column_descriptions: tuple[list[str], ...] = field(metadata=NOT_RESULT_KEY)
    """The phrases of `describe_column` for x and for y."""
    reference_class: ReferenceClass = field(metadata=NOT_RESULT_KEY)

    @property
    def probability(self) -> float:
        """The probability of the more probable direction."""
        return max(self.probability_forward, self.probability_reverse)

    def compute_pvalue(self) -> float:
        """Compute the p-value of `probability` under the trained model's null distribution."""
        return load_trained_model().compute_pvalue(self.probability)

    def compute_score_threshold(self, probability: float) -> float:
        """Compute the absolute score at which the more probable direction has `probability`."""
        # With u = exp(score / 2), probability = u / (u + 1 / u + the odds of neither), which is a
        # quadratic equation in u.
        linear_term = probability * math.exp(self.log_odds_neither)
        discriminant = linear_term**2 + 4 * probability * (1 - probability)
        return 2 * math.log((linear_term + math.sqrt(discriminant)) / (2 * (1 - probability)))


@dataclass
class Combined(ModelBasedMethod):
    """Classifies features of the columns and of both fits. See `vignettes/combined.md`."""

    metadata = MethodMetadata(
        "Direction from combined evidence", "data like its labelled pairs", "cost (nats per row)"
    )
    default_rule = "probability"
    default_alpha = 0.05
    has_probabilities = True
    column_type = ColumnProfile

    def evaluate_pairs(
        self,
        pairs: Sequence[Directions[ColumnProfile]],
        samples: Sequence[Sample],
        seeds: Sequence[int],
    ) -> list[CombinedEvidence]:
        pair_features = extract_features(pairs, [sample.sampling for sample in samples])
        logits = load_trained_model().predict_logits([each.matrix for each in pair_features])
        probabilities = logits.compute_probabilities().T.tolist()
        shapes = describe_curves(np.concatenate([each.curves for each in pair_features]))

        evidence = []
        for i, (pair, features) in enumerate(zip(pairs, pair_features, strict=True)):
            forward_fit, reverse_fit = features.ratio.fits
            forward, reverse, neither = probabilities[i]
            cause = (pair.forward if forward > reverse else pair.reverse).predictor
            evidence.append(
                CombinedEvidence(
                    score=float(logits.score[i]),
                    probability_forward=forward,
                    probability_reverse=reverse,
                    probability_neither=neither,
                    score_fit=float(logits.score[i] - logits.column_score[i]),
                    score_columns=float(logits.column_score[i]),
                    spearman=features.spearman,
                    explained_forward=_compute_explained_fraction(pair, forward_fit),
                    explained_reverse=_compute_explained_fraction(pair.swapped, reverse_fit),
                    shape_forward=shapes[2 * i],
                    shape_reverse=shapes[2 * i + 1],
                    log_odds_neither=float(logits.log_odds_neither[i]),
                    simulated_weight=float(logits.simulated_weight[i]),
                    column_descriptions=tuple(map(describe_column, pair)),
                    reference_class=ReferenceClass.select_for_pair(
                        pair.is_adjusted, bool(cause.recording_features["designed"])
                    ),
                    **self.build_fit_fields(features.ratio, samples[i], seeds[i]),
                )
            )
        return evidence

    def find_caveats(
        self, evidence: Evidence, sample: Sample, reason_code: ReasonCode, check: bool
    ) -> list[str]:
        """Return the note on a cause with few values, unless they are laid out as by design."""
        assert isinstance(evidence, CombinedEvidence)
        if evidence.reference_class == ReferenceClass.DESIGNED:
            return []
        return super().find_caveats(evidence, sample, reason_code, check)

    def score_pairs(
        self, pairs: Sequence[Directions[ColumnProfile]], samplings: list[Sampling]
    ) -> Floats:
        matrices = [features.matrix for features in extract_features(pairs, samplings)]
        return load_trained_model().predict_logits(matrices).score


def extract_sample_features(samples: Sequence[Sample]) -> list[PairFeatures]:
    """Extract the features of equal-sized `samples`, for training. This needs no trained model."""
    pairs = [get_column_models(sample, ColumnProfile) for sample in samples]
    return extract_features(pairs, [sample.sampling for sample in samples])


def _compute_explained_fraction(pair: Directions[ColumnProfile], fit: DirectionFit) -> float:
    """Compute the partial R-squared of the forward `fit` of `pair`, given any covariates."""
    response_std, residual_std = (
        profile.levels.scale * profile.model.std
        for profile in (pair.forward.response, pair.residuals[1])
    )
    return max(1 - fit.unexplained_fraction * (response_std / residual_std) ** 2, 0.0)
