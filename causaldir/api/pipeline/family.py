"""The multiplicity adjustment of a family of analyses that share one configuration."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from causaldir.decision.analysis import AdjustedOutcome, Analysis, Outcome
from causaldir.decision.config import AnalysisConfig, MethodConfig
from causaldir.decision.decide import Decision, decide_direction
from causaldir.decision.multiplicity import adjust_decisions, compute_min_resamples, is_associated

Key = TypeVar("Key", bound=Hashable)
Rerun = Callable[[dict[Key, AnalysisConfig]], dict[Key, Outcome]]


def adjust_family(
    outcomes: dict[Key, Outcome],
    config: MethodConfig,
    p_adjust: str,
    rerun: Rerun[Key],
    is_calibrated: bool = False,
) -> dict[Key, AdjustedOutcome]:
    """Adjust the p-values of `outcomes`, and decide each again.

    `rerun` repeats the analyses that need more Monte Carlo draws. The adjusted p-values are those
    of the rows as given, so a finding changes none of them. An analysis that found no direction
    has none. `is_calibrated` is passed to `adjust_decisions`.
    """
    p_values: dict[Key, float] = {}
    if not config.rule.is_forced:
        if p_adjust != "none" and (configs := _find_reruns(outcomes, config, p_adjust)):
            outcomes = outcomes | rerun(configs)
        candidates = _get_candidates(outcomes)
        adjusted = adjust_decisions(list(candidates.values()), p_adjust, is_calibrated)
        p_values = {
            key: p_value
            for key, p_value in zip(candidates, adjusted, strict=True)
            if candidates[key].is_directed
        }
    return {
        key: _build_adjusted_outcome(outcome, p_values.get(key))
        for key, outcome in outcomes.items()
    }


def _build_adjusted_outcome(outcome: Outcome, p_adjusted: float | None) -> AdjustedOutcome:
    if not isinstance(outcome, Analysis):
        return AdjustedOutcome(outcome)
    return AdjustedOutcome(outcome, p_adjusted, decide_direction(outcome.assessment, p_adjusted))


def _get_candidates(outcomes: dict[Key, Outcome]) -> dict[Key, Decision]:
    """Return the decision of each analysis before any finding."""
    return {
        key: outcome.decision.withheld or outcome.decision
        for key, outcome in outcomes.items()
        if isinstance(outcome, Analysis)
    }


def _find_reruns(
    outcomes: dict[Key, Outcome], config: MethodConfig, p_adjust: str
) -> dict[Key, AnalysisConfig]:
    """Configure more draws for each direction whose Monte Carlo p-value is at its lower bound.

    It could not pass the adjustment otherwise. Only directions are rerun, so none is created.
    """
    candidates = _get_candidates(outcomes)
    if not (associated_count := sum(map(is_associated, candidates.values()))):
        return {}
    draw_count = compute_min_resamples(associated_count, p_adjust, config.rule.alpha)
    configs: dict[Key, AnalysisConfig] = {}
    for key, candidate in candidates.items():
        analysis = outcomes[key]
        if candidate.is_directed and candidate.p_value and isinstance(analysis, Analysis):
            row_count = analysis.preparation.row_count
            if rerun_config := config.with_resolution(draw_count, candidate.p_value, row_count):
                configs[key] = rerun_config
    return configs
