"""The update of the user's prior probability of a direction by the evidence."""

from typing import NamedTuple

from scipy.special import expit, logit

from causaldir.core.evidence import Evidence
from causaldir.core.verdicts import Verdict
from causaldir.methods.combined.method import CombinedEvidence
from causaldir.methods.combined.model import load_trained_model

_TOLERANCE = 1e-12  # so that a prior of 0.1 for one direction is one of 0.9 for the other


class PriorUpdate(NamedTuple):
    """The probability of the forward direction, given that one variable drives the other."""

    prior: float
    posterior: float
    probability_directed: float
    """The probability from the data that one variable drives the other; 0 if they cannot tell."""
    min_probability: float
    """The probability that a direction needs."""

    @property
    def direction(self) -> Verdict:
        """The direction with the larger posterior probability, or undecided for a tie."""
        if self.posterior == 0.5:
            return Verdict.UNDECIDED
        return Verdict.FORWARD if self.posterior > 0.5 else Verdict.REVERSE

    def get_prior(self, direction: Verdict) -> float:
        """Return the prior probability of `direction`."""
        return self.prior if direction == Verdict.FORWARD else 1 - self.prior

    def get_posterior(self, direction: Verdict) -> float:
        """Return the posterior probability of `direction`."""
        return self.posterior if direction == Verdict.FORWARD else 1 - self.posterior

    def is_sufficient(self, direction: Verdict) -> bool:
        """Return whether the posterior of `direction` reaches `min_probability`.

        It is first multiplied by `probability_directed`, unless the prior alone is sufficient. Such
        a prior states the direction that the relation has if it is causal, as tiers do.
        """
        min_probability = self.min_probability - _TOLERANCE
        factor = 1 if self.get_prior(direction) >= min_probability else self.probability_directed
        return factor * self.get_posterior(direction) >= min_probability


def update_prior(prior: float, evidence: Evidence, alpha: float) -> PriorUpdate:
    """Multiply the odds of `prior` by those of `evidence`, which are 1 if it has no score."""
    score, probability_directed = 0.0, 0.0
    if isinstance(evidence, CombinedEvidence):
        score, probability_directed = evidence.score, 1 - evidence.probability_neither
    min_probability = load_trained_model().get_min_probability(alpha) or 1.0
    posterior = float(expit(logit(prior) + score))
    return PriorUpdate(prior, posterior, probability_directed, min_probability)
