"""The rule of the additive-noise test."""

from typing import Any

from causaldir.core.sample import Sample
from causaldir.core.verdicts import ReasonCode
from causaldir.decision.assessment import RuleResult
from causaldir.decision.rules.base import Rule
from causaldir.independence.monte_carlo import describe_monte_carlo_error
from causaldir.methods.anm import AnmEvidence

_CODE_BY_INDEPENDENCE = {
    (True, False): ReasonCode.FORWARD_ONLY,
    (False, True): ReasonCode.REVERSE_ONLY,
    (True, True): ReasonCode.BOTH_INDEPENDENT,
    (False, False): ReasonCode.NEITHER_INDEPENDENT,
}


class IndependenceRule(Rule):
    """R's rule for the additive-noise test: exactly one direction has independent residuals."""

    name = "independence"
    is_permutation_test = True

    def evaluate_evidence(self, evidence: AnmEvidence, sample: Sample, seed: int) -> RuleResult:
        p_forward, p_reverse = evidence.p_forward, evidence.p_reverse
        if p_forward is None or p_reverse is None:
            keys = dict.fromkeys(("independent_forward", "independent_reverse", "p_association"))
            return RuleResult(ReasonCode.DETERMINISTIC, 1.0, keys)
        is_independent = p_forward > self.alpha, p_reverse > self.alpha
        keys = {"independent_forward": is_independent[0], "independent_reverse": is_independent[1]}
        code = _CODE_BY_INDEPENDENCE[is_independent]
        p_values = [p_forward, p_reverse]
        if evidence.linear_gaussian:
            code, p_values = ReasonCode.LINEAR_GAUSSIAN, []
        draw_count = evidence.settings["n_permutations"]
        notes = describe_monte_carlo_error("n_permutations", draw_count, self.alpha, *p_values)
        p_value = min(p_values) if p_values and any(is_independent) else 1.0
        return RuleResult(code, p_value, keys, notes=tuple(notes))

    def get_settings(self) -> dict[str, Any]:
        return {"alpha": self.alpha}
