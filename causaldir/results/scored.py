"""The results of the methods that compute a score."""

from collections.abc import Iterable

from causaldir.core.arrays import Floats
from causaldir.core.verdicts import DIRECTIONS
from causaldir.results.descriptions import (
    CONFOUNDING_CAVEAT,
    LINEAR_GAUSSIAN_ADVICE,
    NO_RELATIONSHIP_CLAUSE,
    TOO_FEW_ROWS_REASON,
    describe_deterministic,
    describe_linear_gaussian,
    format_regression_settings,
    format_settings,
    uses_method_evidence,
)
from causaldir.results.formats.content import LabeledLine
from causaldir.results.formats.text import format_pvalue_clause
from causaldir.results.pair import PairResult
from causaldir.results.summary import Summary

_REGRESSION_KEYS = ("bs", "k_forward", "k_reverse", "regressor")
_UNDECIDED_CAVEAT = (
    "This does not mean that neither variable drives the other, and it neither shows nor rules "
    "out a hidden common cause."
)
_ADVICE_BY_CODE = {
    "weak_evidence": f"{_UNDECIDED_CAVEAT} Next: more rows, or known confounders in adjust=.",
    "unstable": f"{_UNDECIDED_CAVEAT} Next: more rows, or compare() to see the other methods.",
    "copula_null": (
        f'{_UNDECIDED_CAVEAT} This rule is cautious; abstain="stability" has more power.'
    ),
    "noise_not_additive": "Next: orient(), whose default method lets the noise's spread vary.",
    "linear_gaussian": LINEAR_GAUSSIAN_ADVICE,
    "no_association": "Next: hsic_test() can find forms of dependence that this check misses.",
}


class ScoredResult(PairResult):
    """The result of `orient` for every method except "anm". Its help page lists the keys."""

    score: float
    threshold: float | None
    p_association: float | None
    statistic_forward: float | None
    statistic_reverse: float | None
    abstain: str

    @property
    def resampled_scores(self) -> Floats | None:
        """The scores of the subsamples, or of the copula's draws, if the rule used any."""
        rule_result = self._analysis.assessment.rule_result
        scores = rule_result.resampled_scores if rule_result else None
        return None if scores is None else self._analysis.evidence.rescale_scores(scores)

    def set_notes(self, notes: Iterable[str]) -> None:
        """Store `notes`, except those of an abstention rule that could not affect the verdict."""
        assessment = self._analysis.assessment
        if assessment.unidentifiable_code and assessment.rule_result:
            notes = [note for note in notes if note not in assessment.rule_result.notes]
        super().set_notes(notes)

    def _build_summary(self, details: bool) -> Summary:
        facts, tables = self._build_facts(), []
        paragraphs = [self.reason, *self._get_advice(_ADVICE_BY_CODE)]
        if uses_method_evidence(self):
            facts += self._describe_score()
            tables.append(self._build_table())
            paragraphs += self._describe_evidence()
        elif self.reason_code == "linear_gaussian" and "spearman" in self:
            facts.append(("Spearman's correlation", f"{self['spearman']:z.2f}"))
        paragraphs += self._format_note_paragraphs()
        return Summary(self._get_title(), facts, tables, paragraphs, self._build_footer())

    def _describe_score(self) -> list[LabeledLine]:
        label = "same-period score" if self.same_period else "score"
        text = f"{self.score:#.3g}"
        if self.threshold is not None:
            text += f", threshold = {self.threshold:#.3g}"
        decision = self._analysis.decision.before_order or self._analysis.decision
        if decision.p_value is not None:
            text += f", {format_pvalue_clause(decision.p_value, 'p-value')}"
        return [(label, text), ("sign", f"positive favours {self.forward}")]

    def _format_reason(self) -> str:
        x, y = self.x, self.y
        p_clause = format_pvalue_clause(self.p_value)
        favored = self.forward if self.score > 0 else self.reverse
        if self.verdict != "undecided":
            if self.abstain == "never":
                return f"The score favours {favored}. The answer was forced, with no check at all."
            is_copula = self.abstain == "copula"
            baseline = "is common without a direction" if is_copula else "chance would explain"
            return (
                f"The data fit {favored} better than its opposite, by more than {baseline} "
                f"({p_clause})."
            )
        prefix = f"The score favours {favored}, but" if self.score else "The score is zero, and"
        condition = " once the covariates are allowed for" if self.adjust else ""
        return {
            "weak_evidence": f"{prefix} by no more than chance would explain ({p_clause}).",
            "unstable": f"{prefix} it varies too much from subsample to subsample ({p_clause}).",
            "copula_null": (
                f"{prefix} asymmetry this large is common in data with the same marginals and "
                f"correlation and no direction ({p_clause}), so its sign is not a verdict."
            ),
            "tied_score": f"{self.forward} and {self.reverse} fit exactly equally well.",
            "noise_not_additive": (
                f"{prefix} this method is often confidently wrong when the noise is not additive, "
                "as with a count, a rating, a share or a changing spread. The default method, "
                "which allows for those, does not bear the arrow out."
            ),
            "no_association": (
                f"No association was found between {x} and {y}{condition} "
                f"({self._format_association()}). {NO_RELATIONSHIP_CLAUSE}, and "
                "without one there is no direction to find."
            ),
            "linear_gaussian": describe_linear_gaussian(x, y),
            "deterministic": describe_deterministic(x, y),
            "too_few_values": "This method gives no answer when a column has under 5 values.",
            "too_few_rows": TOO_FEW_ROWS_REASON,
        }[self.reason_code]

    def _get_title(self) -> str:
        return self._analysis.metadata.title

    def _build_table(self) -> list[list[str]]:
        if self.statistic_forward is None:
            return []
        table = [["", self._analysis.metadata.statistic]]
        for direction in DIRECTIONS:
            table.append([self[direction], f"{self[f'statistic_{direction}']:#.4g}"])
        return table

    def _describe_evidence(self) -> list[str]:
        """Return the paragraphs on the evidence and the assumptions behind the verdict."""
        return [f"Assumes {self._analysis.metadata.assumption}. {CONFOUNDING_CAVEAT}"]

    def _build_footer(self) -> list[str]:
        method_keys = [
            key for key in self._analysis.evidence.settings if key not in _REGRESSION_KEYS
        ]
        rule = "never abstains" if self.abstain == "never" else f"{self.abstain} rule"
        if (scores := self.resampled_scores) is not None:
            rule = f"stability over {len(scores):,} subsamples"
            if self.abstain == "copula":
                rule = f"{len(scores):,} copula draws (rho = {self['rho']:.2f})"
        lines = [
            format_regression_settings(self),
            ", ".join(format_settings(self, *method_keys)),
            ", ".join([*format_settings(self, "alpha"), rule, *format_settings(self, "seed")]),
        ]
        return [line for line in lines if line]


class LikelihoodResult(ScoredResult):
    """The result of `orient` for the method "location-scale"."""

    edf_forward: float
    edf_reverse: float
    standard_error: float

    def _build_table(self) -> list[list[str]]:
        edf_column = ["edf", f"{self.edf_forward:.1f}", f"{self.edf_reverse:.1f}"]
        return [[*row, edf] for row, edf in zip(super()._build_table(), edf_column, strict=True)]
