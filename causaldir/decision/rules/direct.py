"""The rules for methods that estimate their uncertainty without resampling."""

from scipy.special import stdtrit

from causaldir.core.verdicts import ReasonCode
from causaldir.decision.rules.base import ScoreRule, ScoreTestResult
from causaldir.methods.combined.method import CombinedEvidence
from causaldir.methods.combined.model import load_trained_model
from causaldir.methods.location_scale.method import LocationScaleEvidence


class StandardErrorRule(ScoreRule):
    """A two-sided t-test of the score, with the standard error that the method estimates."""

    name = "standard-error"
    insignificant_code = ReasonCode.WEAK_EVIDENCE

    def test_score(self, evidence: LocationScaleEvidence, seed: int) -> ScoreTestResult:
        p_value = evidence.compute_pvalue()
        critical_t = -float(stdtrit(evidence.df, self.alpha / 2))
        return ScoreTestResult(p_value <= self.alpha, p_value, critical_t * evidence.standard_error)


class ProbabilityRule(ScoreRule):
    """A threshold on the probability of the direction.

    The direction must be as probable as those that were 90% correct on real pairs.
    """

    name = "probability"
    insignificant_code = ReasonCode.WEAK_EVIDENCE
    is_calibrated = True

    def test_score(self, evidence: CombinedEvidence, seed: int) -> ScoreTestResult:
        p_value = evidence.compute_pvalue()
        min_probability = load_trained_model().get_min_probability(self.alpha)
        if min_probability is None:
            return ScoreTestResult(False, p_value, None)
        threshold = evidence.compute_score_threshold(min_probability)
        return ScoreTestResult(evidence.probability >= min_probability, p_value, threshold)
