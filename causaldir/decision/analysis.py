"""The record of one analysis, from which its result is built."""

from typing import Any, NamedTuple

from causaldir.core.errors import CausaldirError
from causaldir.core.evidence import Evidence
from causaldir.core.method import MethodMetadata
from causaldir.decision.assessment import Assessment
from causaldir.decision.decide import Decision
from causaldir.preprocessing.prepare import Preparation


class Analysis(NamedTuple):
    """One method on one pair. It holds no columns, so thousands stay small."""

    method: str
    metadata: MethodMetadata
    preparation: Preparation
    evidence: Evidence
    assessment: Assessment
    decision: Decision
    settings: dict[str, Any]
    notes: tuple[str, ...]
    """The notes of the method and its abstention rule."""


Outcome = Analysis | CausaldirError


class AdjustedOutcome(NamedTuple):
    """An outcome within a family of analyses."""

    outcome: Outcome
    p_adjusted: float | None = None
    """The adjusted p-value, or None if the analysis failed, was forced or found no direction."""
    decision: Decision | None = None
    """The decision after the adjustment, or None if the analysis failed."""
