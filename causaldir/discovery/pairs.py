"""The evidence of the pair model on each link, and the row checks of each edge."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from scipy.special import logit

from causaldir.core.errors import CausaldirError, DataError
from causaldir.core.sample import Sample
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.decision.identifiability import check_identifiability
from causaldir.diagnostics.checks import iter_findings
from causaldir.diagnostics.finding import Finding
from causaldir.formula.pair import Pair
from causaldir.methods.combined.method import Combined, CombinedEvidence
from causaldir.preprocessing.prepare import prepare_pair

_MIN_PROBABILITY = 1e-4
_MIN_SUPPORT = 0.5  # the probability at which the pair model confirms or contradicts a direction
_SEED = 0  # the pair model draws no random numbers


class PairEvidence(NamedTuple):
    """What two columns show without the others."""

    unidentifiable_code: ReasonCode | None
    probabilities: tuple[float, float, float] | None = None
    """Of forward, reverse and neither. None if the pair model does not take the pair."""

    @property
    def logits(self) -> tuple[float, ...]:
        """The log odds of each of `probabilities`, or zeros."""
        probabilities = np.array(self.probabilities or [0.5] * 3)
        return tuple(logit(probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)))


class EdgeCheck(NamedTuple):
    """The findings of the row checks for one edge."""

    withholding: Finding | None = None
    """The first finding to which its direction is not robust."""
    invalidating: Finding | None = None
    """The first finding that the rows are not independent."""


def measure_pairs(pairs: Sequence[Pair]) -> list[PairEvidence]:
    """Apply the pair model to each of `pairs`."""
    evidence, samples = [], {}
    for index, pair in enumerate(pairs):
        try:
            sample = prepare_pair(pair, apply_exclusions=True).sample
            is_accepted = Combined().accepts_sample(sample)
            code = check_identifiability(sample) if is_accepted else ReasonCode.UNSUPPORTED_TYPE
        except DataError:
            code = ReasonCode.NOT_ANALYSED
        evidence.append(PairEvidence(code))
        if code in (None, ReasonCode.LINEAR_GAUSSIAN):
            samples[index] = sample
    measured = _compute_probabilities(list(samples.values()))
    for index, probabilities in zip(samples, measured, strict=True):
        evidence[index] = evidence[index]._replace(probabilities=probabilities)
    return evidence


def check_edge(pair: Pair, is_learnt: bool, rests_on_pair: bool) -> EdgeCheck:
    """Run the row checks on `pair`, and test a direction from x to y against each if `is_learnt`.

    The pair model must confirm the direction under the other reading of the data. But where the
    rows are independent and the direction rests on the whole graph, it need only not contradict it.
    """
    check = EdgeCheck()
    try:
        for finding, test in iter_findings(prepare_pair(pair, apply_exclusions=True)):
            if finding.invalidates_tests and not check.invalidating:
                check = check._replace(invalidating=finding)
            if not is_learnt:  # the findings that invalidate tests come first
                break
            needs_support = rests_on_pair or finding.invalidates_tests
            try:
                is_robust = test(Verdict.FORWARD, partial(_reanalyze_sample, needs_support))
            except CausaldirError:
                is_robust = not needs_support
            if is_robust is False:
                return check._replace(withholding=finding)
    except DataError:  # the two columns share too few rows, and the search used imputed values
        pass
    return check


def _compute_probabilities(samples: list[Sample]) -> list[tuple[float, float, float]]:
    batch = Combined().compute_evidence_batch(samples, [_SEED] * len(samples)) if samples else []
    return [
        (each.probability_forward, each.probability_reverse, each.probability_neither)
        for each in cast(list[CombinedEvidence], batch)
    ]


def _reanalyze_sample(needs_support: bool, sample: Sample) -> Verdict:
    forward = reverse = 0.0
    if Combined().accepts_sample(sample):
        ((forward, reverse, _),) = _compute_probabilities([sample])
    holds = forward >= _MIN_SUPPORT if needs_support else reverse < _MIN_SUPPORT
    return Verdict.FORWARD if holds else Verdict.UNDECIDED
