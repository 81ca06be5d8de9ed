"""The only module that sets a verdict."""

from dataclasses import dataclass, replace

from causaldir.core.evidence import MIN_PVALUE
from causaldir.core.sample import GrangerResult, KnownOrder
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.decision.assessment import Assessment
from causaldir.diagnostics.finding import Finding
from causaldir.independence.granger import convert_to_z_score

LAG_ALPHA_FRACTION = 0.2  # lagged models are misspecified, so their tests are anti-conservative
# The z-score of a lagged direction must exceed this multiple of the opposite one, plus the margin.
_MIN_Z_RATIO, _MIN_Z_MARGIN = 2, 0.5
_DIRECTIONS = (Verdict.FORWARD, Verdict.REVERSE)
_DIRECTION_BY_CODE = {
    ReasonCode.SCORE_FORWARD: Verdict.FORWARD,
    ReasonCode.FORWARD_ONLY: Verdict.FORWARD,
    ReasonCode.SCORE_REVERSE: Verdict.REVERSE,
    ReasonCode.REVERSE_ONLY: Verdict.REVERSE,
}
_UNTESTABLE_CODES = (ReasonCode.DETERMINISTIC, ReasonCode.TOO_FEW_ROWS)
_UNORIENTABLE_CODES = (*_UNTESTABLE_CODES, ReasonCode.NO_ASSOCIATION)


@dataclass(frozen=True, eq=False)
class Decision:
    """A verdict, with the earlier decisions that it supersedes."""

    verdict: Verdict
    reason_code: ReasonCode
    p_value: float | None
    p_association: float | None
    before_order: "Decision | None" = None
    """The method's own decision, if lagged values or a known order were then considered."""
    withheld: "Decision | None" = None
    """The decision that `finding` withheld."""
    finding: Finding | None = None

    @property
    def is_directed(self) -> bool:
        """Whether the verdict names a direction."""
        return self.verdict != Verdict.UNDECIDED


def decide_direction(assessment: Assessment, p_adjusted: float | None = None) -> Decision:
    """Decide a pair. `p_adjusted` is its p-value adjusted over a family of analyses, if any."""
    decision = _apply_identifiability(assessment) or _apply_rule(assessment)
    decision = _apply_prior(decision, assessment)
    decision = _apply_order_constraints(decision, assessment)
    decision = _apply_findings(decision, assessment)
    return _apply_multiplicity(decision, p_adjusted, assessment.alpha)


def _apply_identifiability(assessment: Assessment) -> Decision | None:
    if not (code := assessment.unidentifiable_code):
        return None
    p_value: float | None = 1.0
    if code == ReasonCode.LINEAR_GAUSSIAN and assessment.rule_result:  # its test is still valid
        p_value = assessment.rule_result.p_value
    return Decision(Verdict.UNDECIDED, code, p_value, assessment.p_association)


def _apply_rule(assessment: Assessment) -> Decision:
    if not (result := assessment.rule_result):
        return Decision(Verdict.UNDECIDED, ReasonCode.WEAK_EVIDENCE, 1.0, assessment.p_association)
    verdict = _DIRECTION_BY_CODE.get(result.reason_code, Verdict.UNDECIDED)
    return Decision(verdict, result.reason_code, result.p_value, assessment.p_association)


def _apply_prior(decision: Decision, assessment: Assessment) -> Decision:
    """Let the prior supply a direction for an associated pair, or remove that of the data."""
    update = assessment.prior_update
    if not update or decision.reason_code in _UNORIENTABLE_CODES:
        return decision
    if decision.is_directed and update.get_prior(decision.verdict) >= 0.5:
        return decision
    direction = update.direction
    if assessment.unidentifiable_code:
        update = update._replace(probability_directed=0.0)
    is_sufficient = assessment.is_forced or update.is_sufficient(direction)
    if is_sufficient and direction == decision.verdict:
        return decision
    p_value = assessment.p_association
    is_associated = p_value is None or p_value <= assessment.alpha
    if is_sufficient and is_associated and update.get_prior(direction) > 0.5:
        return Decision(direction, ReasonCode.PRIOR_KNOWLEDGE, p_value, p_value)
    return (
        _make_undecided(decision, ReasonCode.PRIOR_CONFLICT) if decision.is_directed else decision
    )


def _apply_order_constraints(decision: Decision, assessment: Assessment) -> Decision:
    structure = assessment.structure
    if structure.known_order and decision.reason_code not in _UNTESTABLE_CODES:
        return _apply_known_order(decision, assessment, structure.known_order)
    if structure.granger_results and not structure.known_order:
        return _apply_time_order(decision, assessment)
    return decision


def _apply_findings(decision: Decision, assessment: Assessment) -> Decision:
    """Withhold `decision` if it is not robust to a finding. Every number stays as it is."""
    for finding, is_robust in assessment.sensitivities:
        if is_robust is False:
            undecided = _make_undecided(decision, finding.reason_code)
            return replace(undecided, withheld=decision, finding=finding)
    return decision


def _apply_multiplicity(decision: Decision, p_adjusted: float | None, alpha: float) -> Decision:
    if decision.is_directed and p_adjusted is not None and p_adjusted > alpha:
        return _make_undecided(decision, ReasonCode.MULTIPLICITY)
    return decision


def _apply_known_order(decision: Decision, assessment: Assessment, order: KnownOrder) -> Decision:
    """Decide for the only possible direction, `order`, if the data show an association."""
    assert assessment.p_association is not None
    p_values = [assessment.p_association]
    if granger_results := assessment.structure.granger_results:
        p_values.append(granger_results[_DIRECTIONS.index(order.direction)].p_value)
    p_value = _combine_pvalues(p_values)
    if p_value > assessment.alpha and not assessment.is_forced:
        return Decision(Verdict.UNDECIDED, ReasonCode.NO_ASSOCIATION, p_value, p_value, decision)
    return Decision(order.direction, order.reason_code, p_value, p_value, decision)


def _apply_time_order(same_period: Decision, assessment: Assessment) -> Decision:
    """Combine the decision within a period with the tests of each variable's lagged values."""
    granger_results = assessment.structure.granger_results
    is_forced = assessment.is_forced
    lag_pvalues = [granger.p_value for granger in granger_results]
    decision = replace(same_period, before_order=same_period)
    if same_period.p_association is not None:
        p_association = _combine_pvalues([same_period.p_association, *lag_pvalues])
        decision = replace(decision, p_association=p_association)
    lag_alpha = LAG_ALPHA_FRACTION * assessment.alpha
    is_predictive = [p_value <= lag_alpha for p_value in lag_pvalues]
    if same_period.reason_code in _UNTESTABLE_CODES or not any(is_predictive):
        return decision
    if all(is_predictive):
        is_ambiguous = any(granger.is_explained_by_timing for granger in granger_results)
        code = ReasonCode.CONFLICTING_EVIDENCE if is_ambiguous else ReasonCode.FEEDBACK
        return decision if is_forced else replace(_make_undecided(decision, code), p_value=1.0)

    index = is_predictive.index(True)
    direction, granger = _DIRECTIONS[index], granger_results[index]
    is_confirmed = same_period.verdict == direction
    is_contradicted = same_period.is_directed and not is_confirmed
    is_unidirectional = _is_unidirectional(granger, granger_results[1 - index])
    is_reversed = granger.reversal is not None and granger.reversal.p_value <= lag_alpha
    is_robust = not (is_reversed or granger.is_explained_by_timing)
    if is_unidirectional and is_robust and (is_forced or not is_contradicted):
        if is_confirmed and not is_forced and (same_period.p_value or 1) < granger.p_value:
            return decision
        code = ReasonCode.TIME_ORDER
        return replace(decision, verdict=direction, reason_code=code, p_value=granger.p_value)
    if is_forced or is_confirmed:
        return decision
    return replace(_make_undecided(decision, ReasonCode.CONFLICTING_EVIDENCE), p_value=1.0)


def _is_unidirectional(granger: GrangerResult, opposite: GrangerResult) -> bool:
    """Require a wide margin, because with weak feedback only one test may reach its level."""
    min_z_score = _MIN_Z_RATIO * convert_to_z_score(opposite.p_value) + _MIN_Z_MARGIN
    return granger.is_time_asymmetric and convert_to_z_score(granger.p_value) > min_z_score


def _make_undecided(decision: Decision, reason_code: ReasonCode) -> Decision:
    return replace(decision, verdict=Verdict.UNDECIDED, reason_code=reason_code)


def _combine_pvalues(p_values: list[float]) -> float:
    """Test that any of several nulls is false, by Bonferroni's rule."""
    return min(max(len(p_values) * min(p_values), MIN_PVALUE), 1.0)
