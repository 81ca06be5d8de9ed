"""The result of a pair on which no method ran, because of its `tiers` or its types."""

from causaldir.core.variable import Variable
from causaldir.diagnostics.hints import format_literal
from causaldir.results.descriptions import TOO_FEW_ROWS_REASON, format_settings
from causaldir.results.pair import PairResult
from causaldir.results.summary import Summary


class UnscoredResult(PairResult):
    """A result without a score, whose p-value is that of the association test."""

    p_association: float | None

    def _format_reason(self) -> str:
        if self.reason_code == "too_few_rows":
            return TOO_FEW_ROWS_REASON
        if self.reason_code == "no_association":
            return f"No association was found ({self._format_association()})."
        if self.reason_code != "unsupported_type":
            return ""
        variable = max(self._pair.x, self._pair.y, key=_rank_by_type)
        description = "is nominal" if variable.is_nominal else "has only two values"
        return (
            f"{self.x} and {self.y} are associated ({self._format_association()}). But "
            f"{variable.name} {description}, and with such a variable the data do not show a "
            f"direction. If you know the order, give it: {self._format_order_calls()}."
        )

    def _format_order_calls(self) -> str:
        """Format the calls that take x for the cause."""
        tiers = f"[[{format_literal(self.x)}], [{format_literal(self.y)}]]"
        return f"for {self.forward}, call orient_pairs(data, tiers={tiers}), or estimate_effect()"

    def _build_summary(self, details: bool) -> Summary:
        return Summary(
            self._analysis.metadata.title,
            self._build_facts(),
            [],
            [self.reason, *self._get_advice({}), *self._format_note_paragraphs()],
            format_settings(self, "alpha"),
        )


def _rank_by_type(variable: Variable) -> tuple[bool, int]:
    """Rank a nominal variable highest, and then one with fewer values."""
    return variable.is_nominal, -variable.distinct_count
