"""Two parts of a composition, whose constant sum relates them whatever their causal order."""

from collections.abc import Iterator

from causaldir.core.verdicts import ReasonCode
from causaldir.diagnostics.finding import Finding, TestableFinding
from causaldir.preprocessing.prepare import PreparedPair


def check_composition(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Report a pair whose columns are parts of one composition. No direction is robust to that."""
    if composition := prepared.pair.composition:
        finding = Finding(
            ReasonCode.COMPOSITIONAL,
            composition.format_description(),
            "apart from the constant sum",
            "For a direction between parts, screen the amounts from before they were divided by "
            "their total.",
        )
        yield TestableFinding(finding, lambda direction, reanalyze: False)
