"""The result of the additive-noise test."""

from causaldir.core.verdicts import DIRECTIONS
from causaldir.diagnostics.finding import Finding
from causaldir.independence.association import ASSOCIATION_ALPHA
from causaldir.results.descriptions import (
    LINEAR_GAUSSIAN_ADVICE,
    NO_RELATIONSHIP_CLAUSE,
    compute_min_pvalue,
    describe_deterministic,
    describe_linear_gaussian,
    format_permutation_settings,
    format_regression_settings,
)
from causaldir.results.formats.text import format_pvalue, format_pvalue_clause
from causaldir.results.pair import PairResult
from causaldir.results.summary import Summary

_ASSUMPTIONS = (
    "Assumes additive noise, no hidden common cause and no feedback. A large p-value means that "
    "no dependence was found, which is weaker than proof of independence."
)
_ADVICE_BY_CODE = {
    "forward_only": _ASSUMPTIONS,
    "reverse_only": _ASSUMPTIONS,
    "both_independent": (
        "This does not show that neither variable drives the other, and the larger p-value is "
        "not a direction. Next: if the two are related, more rows give this test more power, and "
        "orient() can weigh weaker evidence."
    ),
    "neither_independent": (
        "This does not mean that the two are unrelated, or that neither drives the other, and "
        "the larger p-value is not a direction. Usual causes are noise whose spread changes, a "
        "hidden common cause, and rounded or bounded values. Next: try orient(), which lets the "
        "spread change; transform a skewed variable, as in log(y) ~ x; or name known confounders "
        "in adjust=."
    ),
    "linear_gaussian": LINEAR_GAUSSIAN_ADVICE,
}


class AnmResult(PairResult):
    """The result of `direction_test`, whose help page lists the keys."""

    p_forward: float | None
    p_reverse: float | None
    statistic_forward: float | None
    statistic_reverse: float | None
    independent_forward: bool | None
    independent_reverse: bool | None
    p_association: float | None
    edf_forward: float | None
    edf_reverse: float | None
    curvature_forward: float
    curvature_reverse: float
    k_forward: int | None
    k_reverse: int | None
    asymmetry: float | None
    normality_p: dict[str, float]
    linear_gaussian: bool
    gaussian_alpha: float
    linear_tol: float
    n_permutations: int
    bs: str | None
    criterion: str | None
    regressor: str | None

    def _format_withholding_reason(self, finding: Finding) -> str:
        verdict = self.get(self.verdict, "undecided")
        unchecked = f"R would have said {verdict} ({self.reason_code}), as check=False does."
        if finding.invalidates_tests:
            return f"The permutation test may not be valid here. {unchecked}"
        return f"{unchecked} That is not confirmed {finding.alternative}."

    def _format_reason(self) -> str:
        x, y = self.x, self.y
        forward = f"{y} is fitted on {x} ({format_pvalue_clause(self.p_forward)})"
        reverse = f"{x} is fitted on {y} ({format_pvalue_clause(self.p_reverse)})"
        template = "Residuals look independent of the predictor when {}, but not when {}."
        if (self.p_association or 0) > ASSOCIATION_ALPHA:
            association = f"{NO_RELATIONSHIP_CLAUSE}, or"
        else:
            p_clause = format_pvalue_clause(self.p_association)
            association = f"The two are related ({p_clause}), but there is"
        return {
            "forward_only": f"{template.format(forward, reverse)} That supports {self.forward}.",
            "reverse_only": f"{template.format(reverse, forward)} That supports {self.reverse}.",
            "both_independent": (
                f"Residuals look independent of the predictor both when {forward} and when "
                f"{reverse}, so either direction fits. {association} too little data to tell the "
                "directions apart."
            ),
            "neither_independent": (
                f"Residuals depend on the predictor both when {forward} and when {reverse}, so "
                "a smooth curve plus independent noise fits in neither direction."
            ),
            "linear_gaussian": (
                f"{describe_linear_gaussian(x, y)} The tests of the residuals when {forward} and "
                f"when {reverse} therefore decide nothing."
            ),
            "deterministic": describe_deterministic(x, y),
        }[self.reason_code]

    def _build_summary(self, details: bool) -> Summary:
        header = ["", "edf", "curvature", "HSIC", "p-value", "residuals"]
        status = "detected" if self.linear_gaussian else "not detected"
        return Summary(
            self._analysis.metadata.title,
            self._build_facts(),
            [[header, *map(self._build_table_row, DIRECTIONS)]],
            [self.reason, *self._get_advice(_ADVICE_BY_CODE), *self._format_note_paragraphs()],
            [
                f"Linear-Gaussian case: {status}.  {format_regression_settings(self)}",
                format_permutation_settings(self),
            ],
        )

    def _build_table_row(self, direction: str) -> list[str]:
        edf, curvature = self[f"edf_{direction}"], self[f"curvature_{direction}"]
        cells = [self[direction], "-" if edf is None else f"{edf:.2f}", f"{curvature:.3f}"]
        p_value = self[f"p_{direction}"]
        if p_value is None:
            return [*cells, "-", "-", "not tested"]
        conclusion = "independent" if self[f"independent_{direction}"] else "dependent"
        if p_value == compute_min_pvalue(self):
            conclusion += " (p at floor)"
        statistic = self[f"statistic_{direction}"]
        return [*cells, f"{statistic:#.3g}", format_pvalue(p_value), conclusion]
