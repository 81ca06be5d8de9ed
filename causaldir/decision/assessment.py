"""The measurements that determine a verdict. Their size does not depend on the row count."""

from typing import Any, NamedTuple

from causaldir.core.arrays import Floats
from causaldir.core.sample import SampleStructure
from causaldir.core.verdicts import ReasonCode
from causaldir.decision.prior import PriorUpdate
from causaldir.diagnostics.finding import Finding


class RuleResult(NamedTuple):
    """The result of applying an abstention rule to a method's evidence."""

    reason_code: ReasonCode
    p_value: float | None
    result_keys: dict[str, Any]
    """The rule's other measurements, as keys of the public result."""
    resampled_scores: Floats | None = None
    """The scores of the resamples, before `Evidence.rescale_scores`."""
    notes: tuple[str, ...] = ()


class Sensitivity(NamedTuple):
    """A finding, and whether the outcome of the analysis is robust to it."""

    finding: Finding
    is_robust: bool | None
    """None if robustness was not tested, as when the analysis found no direction."""


class Assessment(NamedTuple):
    """The input of `decide_direction`."""

    unidentifiable_code: ReasonCode | None
    """The reason why the direction is not identifiable, or None if it is."""
    rule_result: RuleResult | None
    """None if no method ran: `tiers` gives the order, or the method does not accept the types."""
    p_association: float | None
    """The p-value for independence; within a period, if `time` is given."""
    structure: SampleStructure
    alpha: float
    is_forced: bool = False
    sensitivities: tuple[Sensitivity, ...] = ()
    prior_update: PriorUpdate | None = None
