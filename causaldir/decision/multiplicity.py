"""The control of false directions across a family of analyses."""

import math
from collections.abc import Sequence

from causaldir.core.verdicts import ASSUMED_CODES
from causaldir.decision.decide import Decision
from causaldir.independence.association import ASSOCIATION_ALPHA

# The name of each adjustment in statsmodels, by its name in R.
P_ADJUST_METHODS = {
    "BH": "fdr_bh",
    "fdr": "fdr_bh",
    "BY": "fdr_by",
    "holm": "holm",
    "hochberg": "simes-hochberg",
    "hommel": "hommel",
    "bonferroni": "bonferroni",
    "none": None,
}


def adjust_pvalues(p_values: Sequence[float], p_adjust: str) -> list[float]:
    """Adjust `p_values` by the method `p_adjust`, as R's `p.adjust` does."""
    if P_ADJUST_METHODS[p_adjust] is None or not p_values:
        return list(p_values)

    from statsmodels.stats.multitest import multipletests

    return multipletests(p_values, method=P_ADJUST_METHODS[p_adjust])[1].tolist()


def adjust_decisions(
    decisions: Sequence[Decision], p_adjust: str, is_calibrated: bool
) -> list[float]:
    """Return for each of `decisions` the larger adjusted p-value of association and direction.

    The p-values of association are adjusted across all the pairs. An undecided pair enters with
    p = 1, so that the error rate holds among the directions. The p-values of direction are
    adjusted across the associated pairs, unless the method's error rate `is_calibrated`.
    """
    direction_pvalues = [decision.p_value or 1.0 for decision in decisions]
    if p_adjust == "none":
        return direction_pvalues
    if not is_calibrated:
        indices = [
            index
            for index, decision in enumerate(decisions)
            if is_associated(decision) and decision.reason_code not in ASSUMED_CODES
        ]
        adjusted = adjust_pvalues([direction_pvalues[index] for index in indices], p_adjust)
        for index, p_value in zip(indices, adjusted, strict=True):
            direction_pvalues[index] = p_value
    association_pvalues = [
        decision.p_association
        if decision.is_directed and decision.p_association is not None
        else 1.0
        for decision in decisions
    ]
    return list(map(max, direction_pvalues, adjust_pvalues(association_pvalues, p_adjust)))


def is_associated(decision: Decision) -> bool:
    """Return whether `decision` has a direction or a significant association."""
    p_value = decision.p_association
    return decision.is_directed or (p_value is not None and p_value <= ASSOCIATION_ALPHA)


def compute_min_resamples(test_count: int, p_adjust: str, alpha: float) -> int:
    """Compute the number of draws whose smallest p-value is half the strictest adjusted level."""
    max_adjustment_factor = test_count * (1 + math.log(test_count) if p_adjust == "BY" else 1)
    return math.ceil(2 * max_adjustment_factor / alpha)
