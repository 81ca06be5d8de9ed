"""The cross-check of a method that assumes additive noise against the default method.

`tra` abstains, and `direction_test` warns, on its result. Retraining the default can therefore
change TRA's verdicts, but not its score or any output of `direction_test` except that warning.
"""

from causaldir.core.levels import compute_balance
from causaldir.core.sample import Sample
from causaldir.core.verdicts import Verdict
from causaldir.diagnostics.scales import infer_discrete_scale
from causaldir.methods.combined.method import Combined, CombinedEvidence
from causaldir.methods.combined.model import load_trained_model

# With a lower limit, TRA gives a direction to many pairs from latent classes or selection.
_MIN_PROBABILITY = 0.4


def is_contradicted_by_default(sample: Sample, score: float, check_scale: bool) -> bool:
    """Return whether the default method is evidence against the direction of `score`.

    That holds if it prefers the opposite direction, or finds this one improbable. With
    `check_scale`, it also holds if it does not support a direction whose cause is a count, a rating
    or evenly spread like ranks. As an effect, such a column cannot have additive noise.
    """
    direction = Verdict.FORWARD if score > 0 else Verdict.REVERSE
    cause = sample.predictor if score > 0 else sample.response
    if check_scale and (
        cause.compute_from_levels(infer_discrete_scale)
        or cause.compute_from_levels(compute_balance)
    ):
        return not is_supported_by_default(sample, direction)
    is_opposite = sample.get_or_compute(_compute_default_evidence).score * score < 0
    return is_opposite or _get_default_probability(sample, direction) < _MIN_PROBABILITY


def is_supported_by_default(sample: Sample, direction: Verdict) -> bool:
    """Return whether the default method gives `direction` the probability that a verdict needs."""
    min_probability = load_trained_model().metadata["min probability"]
    return _get_default_probability(sample, direction) >= min_probability


def _get_default_probability(sample: Sample, direction: Verdict) -> float:
    evidence = sample.get_or_compute(_compute_default_evidence)
    is_forward = direction == Verdict.FORWARD
    return evidence.probability_forward if is_forward else evidence.probability_reverse


def _compute_default_evidence(sample: Sample) -> CombinedEvidence:
    evidence = Combined().compute_evidence(sample, 0)
    assert isinstance(evidence, CombinedEvidence)
    return evidence
