"""The keys and the text that report the user's prior probability of a direction."""

from typing import Any

from causaldir.core.verdicts import OPPOSITE_VERDICTS, ReasonCode, Verdict
from causaldir.decision.prior import PriorUpdate
from causaldir.results.formats.content import LabeledLine
from causaldir.results.formats.text import format_probability

PRIOR_CODES = (ReasonCode.PRIOR_KNOWLEDGE, ReasonCode.PRIOR_CONFLICT)


def get_prior_keys(update: PriorUpdate | None) -> dict[str, float | None]:
    """Return the keys of a result whose method has probabilities. They are None with no prior."""
    return {
        "prior": update and update.prior,
        "posterior_forward": update and update.get_posterior(Verdict.FORWARD),
        "posterior_reverse": update and update.get_posterior(Verdict.REVERSE),
    }


def describe_prior(result: dict[str, Any], update: PriorUpdate | None) -> list[LabeledLine]:
    """Return the line of the prior and the posterior, for the direction that the prior favours."""
    if not update or result["reason_code"] == ReasonCode.NO_ASSOCIATION:
        return []
    direction = Verdict.FORWARD if update.prior >= 0.5 else Verdict.REVERSE
    text = (
        f"{update.get_prior(direction):.3g} for {result[direction]} against the reverse; "
        f"{format_probability(update.get_posterior(direction))} given the data"
    )
    return [("prior", text)]


def format_prior_reason(
    result: dict[str, Any], update: PriorUpdate, association_clause: str | None
) -> str:
    """Explain a verdict that the prior changed. `association_clause` is None if it was forced."""
    if result["reason_code"] == ReasonCode.PRIOR_CONFLICT:
        favored = "forward" if update.prior > 0.5 else "reverse"
        return (
            f"The data alone give {result[OPPOSITE_VERDICTS[favored]]}, but the prior favours "
            f"{result[favored]}. Together they leave neither direction probable enough."
        )
    association = f" The two are associated ({association_clause})." if association_clause else ""
    return (
        f"If the relation is causal, {result[result['verdict']]} rests on the prior: the data "
        f"alone do not give this direction.{association}"
    )
