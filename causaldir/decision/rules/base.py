"""The base classes of the abstention rules, and the rule that never abstains."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from causaldir.core.arrays import Floats
from causaldir.core.evidence import Evidence
from causaldir.core.parallel import Workers
from causaldir.core.sample import Sample
from causaldir.core.verdicts import ReasonCode
from causaldir.decision.assessment import RuleResult


class ResamplingOptions(NamedTuple):
    """The user's settings for the rules that resample. Each rule takes those that it needs."""

    n_subsamples: int = 50
    n_bootstrap: int = 500
    workers: Workers = Workers()
    stops_early: bool = True
    is_adaptive: bool = False
    """Whether the numbers of splits and subsamples may increase, as the user set neither."""


@dataclass(frozen=True)
class Rule(ABC):
    """A test of whether a method's evidence supports a direction at the level `alpha`."""

    name: ClassVar[str]
    is_forced: ClassVar[bool] = False
    """Whether the rule never abstains, and disables the exclusions and diagnostics."""
    is_permutation_test: ClassVar[bool] = False
    """Whether the rule is R's test, which uses every row and assumes exchangeability."""
    is_calibrated: ClassVar[bool] = False
    """Whether the error rate of its directions holds among the many pairs of a screen."""

    alpha: float

    @classmethod
    def from_options(cls, alpha: float, options: ResamplingOptions) -> Self:
        """Create the rule with the level `alpha` and the `options` that it uses."""
        return cls(alpha)

    @abstractmethod
    def evaluate_evidence(self, evidence: Any, sample: Sample, seed: int) -> RuleResult:
        """Test `evidence` against "no direction"."""

    @property
    def draw_count(self) -> int:
        """The number of resamples whose score the rule computes."""
        return 0

    def check_cost(self, row_count: int) -> None:  # noqa: B027
        """Raise `ArgumentError` if the draws would take too long on `row_count` rows."""

    def get_settings(self) -> dict[str, Any]:
        """Return the settings as result keys, with None for a setting that has no effect."""
        return {
            "abstain": self.name,
            "alpha": self.alpha,
            "n_subsamples": None,
            "n_bootstrap": None,
        }

    def with_workers(self, workers: Workers) -> Self:
        """Return the rule with its draws on `workers`."""
        return self

    def with_resolution(self, draw_count: int, p_value: float, row_count: int) -> Self | None:
        """Return a copy with `draw_count` draws, if fewer draws leave `p_value` at its minimum."""
        return None

    def with_more_draws(self, result: RuleResult, factor: int) -> Self | None:
        """Return a copy that extends `result` to `factor` times its draws, if it is adaptive."""
        return None


class ForcedRule(Rule):
    """The rule that takes the sign of the score as the direction."""

    name = "never"
    is_forced = True

    def evaluate_evidence(self, evidence: Evidence, sample: Sample, seed: int) -> RuleResult:
        keys = {"threshold": None}
        if "check_noise" in evidence.settings:
            keys["check_noise"] = None
        code = evidence.abstention or _get_sign_code(evidence)
        return RuleResult(code, evidence.compute_pvalue(), keys)

    def get_settings(self) -> dict[str, Any]:
        return super().get_settings() | {"alpha": None, "check": None}


class ScoreTestResult(NamedTuple):
    """The result of testing a score against "no direction"."""

    is_significant: bool
    p_value: float
    threshold: float | None
    """The critical magnitude of the score, or None if no score could be significant."""
    scores: Floats | None = None
    result_keys: dict[str, float] | None = None
    notes: tuple[str, ...] = ()


class ScoreRule(Rule):
    """A rule that requires a statistically significant score for a direction."""

    insignificant_code: ClassVar[ReasonCode]

    @abstractmethod
    def test_score(self, evidence: Any, seed: int) -> ScoreTestResult:
        """Test whether the score of `evidence` is significant at the level `alpha`."""

    def evaluate_evidence(self, evidence: Evidence, sample: Sample, seed: int) -> RuleResult:
        test = self.test_score(evidence, seed)
        code = _get_sign_code(evidence) if test.is_significant else self.insignificant_code
        p_value = 1.0 if evidence.abstention else test.p_value
        keys = {"threshold": test.threshold, **(test.result_keys or {})}
        return RuleResult(evidence.abstention or code, p_value, keys, test.scores, test.notes)


def _get_sign_code(evidence: Evidence) -> ReasonCode:
    if not evidence.score:
        return ReasonCode.TIED_SCORE
    return ReasonCode.SCORE_FORWARD if evidence.score > 0 else ReasonCode.SCORE_REVERSE
