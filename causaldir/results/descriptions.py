"""Text that several results share: reasons, data descriptions, settings and findings."""

from collections.abc import Sequence
from typing import Any

from causaldir.core.messages import Caveat, format_count
from causaldir.core.variable import VariableType
from causaldir.core.verdicts import ReasonCode
from causaldir.decision.assessment import Sensitivity
from causaldir.diagnostics.finding import Finding
from causaldir.results.formats.content import LabeledLine
from causaldir.results.formats.text import format_pvalue
from causaldir.results.structure import describe_structure

CONFOUNDING_CAVEAT = "A hidden common cause can fool every method here."
LINEAR_GAUSSIAN_ADVICE = (
    "This does not mean that neither variable drives the other. More rows help only if they "
    "reveal curvature or non-normal noise; otherwise the direction must come from an experiment, "
    "the order in time, or subject knowledge."
)
NO_RELATIONSHIP_CLAUSE = "There may be no relationship at all"
TOO_FEW_ROWS_REASON = (
    "Too few rows or values would be left without those in the notes. If they are real "
    "measurements, pass check=False."
)
# The codes that a method's own evidence gives. Any other verdict was reached without it.
_METHOD_EVIDENCE_CODES = (
    ReasonCode.SCORE_FORWARD,
    ReasonCode.SCORE_REVERSE,
    ReasonCode.FORWARD_ONLY,
    ReasonCode.REVERSE_ONLY,
    ReasonCode.BOTH_INDEPENDENT,
    ReasonCode.NEITHER_INDEPENDENT,
    ReasonCode.WEAK_EVIDENCE,
    ReasonCode.UNSTABLE,
    ReasonCode.COPULA_NULL,
    ReasonCode.TIED_SCORE,
    ReasonCode.NOISE_NOT_ADDITIVE,
    ReasonCode.PRIOR_CONFLICT,
)


def uses_method_evidence(result: dict[str, Any]) -> bool:
    """Return whether the verdict of `result`, or the one it withholds, rests on the method."""
    return (result["withheld"] or result)["reason_code"] in _METHOD_EVIDENCE_CODES


def get_decisive_pvalue(result: dict[str, Any]) -> float | None:
    """Return the p-value of `result`, or None if no test of a direction decided its verdict."""
    candidate = result["withheld"] or result
    had_direction = candidate["verdict"] != "undecided"
    is_tested = had_direction or candidate["reason_code"] == ReasonCode.MULTIPLICITY
    return result["p_value"] if is_tested or uses_method_evidence(result) else None


def describe_deterministic(x: str, y: str) -> str:
    """Explain why a deterministic relation between `x` and `y` has no verdict."""
    return (
        f"One of {x} and {y} is an exact function of the other, or the two are in exactly the same "
        "order. So no noise is left to test, and it is the noise that shows a direction. Check "
        "whether one was computed from the other."
    )


def describe_linear_gaussian(x: str, y: str) -> str:
    """Explain why a linear-Gaussian relation between `x` and `y` has no verdict."""
    return (
        f"The relation of {x} and {y} looks linear, and both variables and their residuals look "
        "normal. Such data fit equally well in both directions."
    )


def describe_data(
    result: dict[str, Any], types: Sequence[str] = (), is_effect: bool = False
) -> list[LabeledLine]:
    """Describe the variables, row counts, row structure and covariates of `result`.

    `types` holds those of x and y. A count is named only in an effect, whose family it selects.
    """
    text = f"{result['x']} and {result['y']}, n = {result['n']:,}{format_unused_rows(result)}"
    unnamed_types = [VariableType.CONTINUOUS, *([] if is_effect else [VariableType.COUNT])]
    clauses = [
        f"{name} is {'a count' if variable_type == VariableType.COUNT else variable_type}"
        for name, variable_type in zip((result["x"], result["y"]), types, strict=False)
        if variable_type not in unnamed_types
    ]
    if clauses:
        text += f"; {', '.join(clauses)}"
    return [("data", text), *describe_structure(result, is_effect), *describe_covariates(result)]


def format_unused_rows(result: dict[str, Any]) -> str:
    """Count the rows that `result` lacks, in parentheses after a space. Return "" for none."""
    counts = []
    if result["n_dropped"]:
        counts.append(f"{format_count(result['n_dropped'], 'incomplete row')} dropped")
    if result.get("n_set_aside"):
        counts.append(f"{format_count(result['n_set_aside'], 'row')} set aside")
    return f" ({', '.join(counts)})" if counts else ""


def describe_covariates(result: dict[str, Any]) -> list[LabeledLine]:
    """Return the line that names the covariates of `result`, if it has any."""
    return [("adjusted for", result["adjust"])] if result.get("adjust") else []


def format_regression_settings(result: dict[str, Any]) -> str:
    """Describe the smooth or the regressor of `result`. Return "" if it used neither."""
    if result.get("regressor"):
        return f"Regressor: {result['regressor']}"
    if not result.get("bs"):
        return ""
    dimensions = " and ".join(dict.fromkeys(str(result[key]) for key in ("k_forward", "k_reverse")))
    return f'Smooth: bs = "{result["bs"]}", k = {dimensions}, {result.get("criterion", "REML")}'


def format_settings(result: dict[str, Any], *keys: str) -> list[str]:
    """Format each of `keys` as in "seed = 1", skipping those that are None in `result`."""
    return [f"{key} = {result[key]}" for key in keys if result[key] is not None]


def compute_min_pvalue(result: dict[str, Any]) -> float:
    """Compute the smallest p-value that the permutation test of `result` can give."""
    return 1 / (result["n_permutations"] + 1)


def format_permutation_settings(result: dict[str, Any]) -> str:
    """Format the last footer line of the summary of a permutation test."""
    min_pvalue = format_pvalue(compute_min_pvalue(result))
    return (
        f"alpha = {result['alpha']:g}, {result['n_permutations']:,} permutations "
        f"(smallest possible p = {min_pvalue}), seed = {result['seed']}"
    )


def build_unanalyzed_keys(error: object) -> dict[str, Any]:
    """Build the substitute for the result of a pair whose analysis failed with `error`."""
    keys = {"verdict": "undecided", "reason_code": "not_analysed", "reason": str(error)}
    return keys | {"score": None, "p_value": None, "n": None, "notes": [], "withheld": None}


def format_withholding_reason(direction: str, finding: Finding) -> str:
    """Explain why `direction`, as in "x -> y", was withheld."""
    return (
        f"The analysis as given favours {direction}, but that is withheld because it is not "
        f"confirmed {finding.alternative}. The numbers are those of the analysis as given."
    )


def format_finding_notes(sensitivities: Sequence[Sensitivity]) -> list[str]:
    """Return a note for each finding, or only the caveat of one that withholds the outcome."""
    notes: list[str] = []
    for finding, is_robust in sensitivities:
        if is_robust is None:
            consequence = "; p-values may be too small" if finding.invalidates_tests else ""
            notes.append(f"{finding.description}{consequence}.")
        elif is_robust:
            notes.append(f"{finding.description}. The direction also holds {finding.alternative}.")
        else:
            notes = [Caveat(f"{finding.description}. {finding.hint}")]
    return notes
