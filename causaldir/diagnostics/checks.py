"""All the checks, in order of precedence."""

from collections.abc import Iterator

from causaldir.diagnostics.compositions import check_composition
from causaldir.diagnostics.duplicates import check_duplicates
from causaldir.diagnostics.finding import TestableFinding
from causaldir.diagnostics.group_level import check_group_level
from causaldir.diagnostics.misspecification import check_covariate_terms
from causaldir.diagnostics.outliers import check_outliers
from causaldir.diagnostics.point_masses import check_placeholders, check_point_masses
from causaldir.diagnostics.serial_dependence import check_serial_dependence
from causaldir.diagnostics.tier_confounding import check_tier_confounding
from causaldir.preprocessing.prepare import PreparedPair

# Those that invalidate tests come first, since an analysis may stop at its first finding.
_CHECKS = (
    check_placeholders,
    check_duplicates,
    check_serial_dependence,
    check_group_level,
    check_composition,
    check_tier_confounding,
    check_covariate_terms,
    check_point_masses,
    check_outliers,
)


def iter_findings(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Run the checks lazily, and yield their findings."""
    for check in _CHECKS:
        yield from check(prepared)
