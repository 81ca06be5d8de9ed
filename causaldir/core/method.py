"""The interface of a method, which computes `Evidence` from a `Sample`.

To add a method, subclass `Method` or `methods.scoring.CostMethod`, and register the subclass in
`methods.registry`. Its dataclass fields are its options. Diagnostics, abstention rules and results
then apply to it without further code.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

from causaldir.core.evidence import NOT_RESULT_KEY, Evidence
from causaldir.core.sample import Sample
from causaldir.core.variable import VariableType
from causaldir.core.verdicts import ReasonCode


class MethodMetadata(NamedTuple):
    """The text that describes a method in a summary."""

    title: str
    assumption: str
    statistic: str
    """The name of the statistic that is reported for each direction."""


@dataclass
class Method(ABC):
    """An algorithm that compares the two causal directions of a pair."""

    metadata: ClassVar[MethodMetadata]
    accepted_types: ClassVar[frozenset[VariableType]] = frozenset(
        {VariableType.CONTINUOUS, VariableType.COUNT, VariableType.ORDINAL}
    )
    """A pair with any other type of variable gets only the test of association."""
    default_rule: ClassVar[str] = "stability"
    """The name of the default abstention rule, whose level is `default_alpha`."""
    default_alpha: ClassVar[float] = 0.10
    has_score: ClassVar[bool] = True
    """Whether it has a signed score, to which any abstention rule can apply."""
    has_probabilities: ClassVar[bool] = False
    """Whether its score is the calibrated log odds of the directions, which a prior can update."""
    needs_identifiability: ClassVar[bool] = True
    """Whether deterministic, independent and linear-Gaussian pairs must be detected first."""
    allows_checks: ClassVar[bool] = True
    """False for a reproduction of a paper: no exclusions, diagnostics or adaptive draws."""
    is_batched: ClassVar[bool] = False
    """Whether `compute_evidence_batch` is faster, in compiled code that threads can share."""

    @abstractmethod
    def compute_evidence(self, sample: Sample, seed: int) -> Evidence:
        """Compute the evidence for the direction of `sample`, with random draws from `seed`."""

    def compute_evidence_batch(
        self, samples: Sequence[Sample], seeds: Sequence[int]
    ) -> Sequence[Evidence]:
        """Compute the evidence of each of `samples`, with its seed."""
        return list(map(self.compute_evidence, samples, seeds))

    def accepts_sample(self, sample: Sample) -> bool:
        """Return whether it accepts the types that both variables have in the rows of `sample`."""
        return all(variable.observed_type in self.accepted_types for variable in sample.variables)

    def check_assumptions(
        self, evidence: Any, sample: Sample, reason_code: ReasonCode, check: bool
    ) -> ReasonCode | None:
        """Return a code to replace the rule's `reason_code`, if an assumption clearly fails."""
        return None

    def find_caveats(
        self, evidence: Any, sample: Sample, reason_code: ReasonCode, check: bool
    ) -> list[str]:
        """Return notes on how to read the rule's `reason_code` for this sample."""
        return []

    def extend_repeats(
        self,
        evidence: Any,
        sample: Sample,
        threshold: float,
        factor: int,
        draw_count: int,
        check: bool,
    ) -> Self | None:
        """Return a copy with `factor` times the random splits, if the score is near `threshold`.

        `draw_count` is the number of subsamples that the rule would then draw.
        """
        return None

    def with_resolution(self, draw_count: int, p_value: float, row_count: int) -> Self | None:
        """Return a copy with `draw_count` permutations, if `p_value` is the current minimum."""
        return None

    def is_randomized(self, sample: Sample) -> bool:
        """Return whether the evidence of `sample` depends on the seed."""
        return False

    def get_options(self) -> dict[str, Any]:
        """Return the options that become keys of the result unchanged."""
        names = (field.name for field in fields(self) if field.metadata != NOT_RESULT_KEY)
        return {name: getattr(self, name) for name in names}
